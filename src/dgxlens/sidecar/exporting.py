"""The process that exports traces, which `dgxlens proxy` starts and keeps alive.

SIGTERM ends it at once. What was on its way then is sent again by the next.
"""

import argparse
import logging
import os
import time
from datetime import datetime
from pathlib import Path

from dgxlens.datadir import DataDir
from dgxlens.errors import UserError
from dgxlens.otlp.exporter import Exporter
from dgxlens.otlp.receiver import Receiver
from dgxlens.sidecar.files import read_headers


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m dgxlens.sidecar.exporting", description=__doc__
    )
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--url", required=True)
    parser.add_argument("--headers-file", type=Path)
    parser.add_argument("--content", action="store_true")
    parser.add_argument("--since", type=datetime.fromisoformat, required=True)
    args = parser.parse_args()
    logging.basicConfig(format="otlp: %(message)s")
    os.umask(0o077)
    try:
        receiver = Receiver(args.url, read_headers(args.headers_file) if args.headers_file else {})
        with DataDir(args.data).bookmark.locked():
            exporter = Exporter(args.data, receiver, args.since, content=args.content)
            while True:
                time.sleep(exporter.round())
    except (UserError, OSError) as error:
        logging.error("%s", error)
        return 2


if __name__ == "__main__":
    raise SystemExit(main())
