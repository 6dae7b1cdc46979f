"""`python -m dgxlens.recorder`, which `dgxlens proxy` starts and keeps alive."""

import argparse
import gc
import logging
import os
import signal
import threading
import time
from pathlib import Path

from dgxlens.datadir.recorder_lock import RecorderLock
from dgxlens.detect.context import STALL_SECONDS
from dgxlens.recorder.loop import POLL_SECONDS, Recorder
from dgxlens.recorder.retention import Retention


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m dgxlens.recorder", description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--retention-days", type=float, default=Retention.days)
    parser.add_argument("--max-size", type=int, default=Retention.max_size, help="in bytes")
    parser.add_argument("--stall-timeout", type=float, default=STALL_SECONDS, help="in seconds")
    parser.add_argument("--once", action="store_true", help="take in the spool, then exit")
    args = parser.parse_args()
    logging.basicConfig(format="recorder: %(message)s")
    os.umask(0o077)
    gc.freeze()  # what was imported never dies, so the collector need not visit it again

    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    try:
        lock = RecorderLock(args.data)
    except OSError as error:
        logging.error("cannot use the data folder: %s", error)
        return 2
    while not lock.acquire():  # in a redeploy, until the old recorder has left
        if stop.is_set():
            return 0
        time.sleep(POLL_SECONDS)
    retention = Retention(args.retention_days, args.max_size)
    recorder = Recorder(args.data, retention, lock, args.stall_timeout)
    recorder.run(lambda: args.once or stop.is_set())
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
