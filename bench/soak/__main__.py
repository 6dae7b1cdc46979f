"""`python -m bench.soak`. It exits 1 if an exchange is lost or a process grows. Linux only."""

import argparse
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from bench.soak import agents, processes, readers
from dgxlens.sidecar.supervisor import MODULES
from dgxlens.store import Log
from tests.otlp.collector import ACCEPTED, Collector, exchange_of
from tests.recorder.upstream import serving
from tests.sidecar.running import Sidecar, wait_until
from tests.sidecar.traffic import logged

SAMPLES = 180
OUTAGE = range(75, 87)  # the samples during which the receiver of traces is down
CATCH_UP_SECONDS = 600


class CountingCollector(Collector):
    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def keep(self, spans):
        self.counts.update(filter(None, map(exchange_of, spans)))


def main():
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--pause", type=float, default=1.5, help="an agent's, between two turns")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the sidecar is stopped too
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(agents.reply_to) as upstream,
        CountingCollector() as collector,
    ):
        keys = Path(folder, "keys")
        keys.write_text(f"gateway {agents.KEY}\n")
        flags = "--keys", keys, "--otlp-url", collector.url, "--otlp-content"
        with Sidecar(upstream, Path(folder, "data"), *flags) as sidecar:
            ledger, followed, samples = _soak(sidecar, collector, args)
            faults = [*_losses(sidecar, ledger, followed, collector), *_report(samples)]
    print("\n".join(f"FAILED: {fault}" for fault in faults) or "Flat, and nothing was lost.")
    return int(bool(faults))


def _soak(sidecar, collector, args):
    """A process that is restarted ends the soak, as its id is then gone."""
    pids = {"supervisor": sidecar.process.pid, **{role: sidecar.pid(role) for role in MODULES}}
    ledger, followed, samples = agents.Ledger(), set(), {role: [] for role in pids}
    talked_out, read_out = threading.Event(), threading.Event()
    with ThreadPoolExecutor(len(agents.NAMES) + 1) as pool:
        talking = [
            pool.submit(agents.converse, name, sidecar.port, ledger, args.pause, talked_out)
            for name in agents.NAMES
        ]
        everyone = [*talking, pool.submit(readers.browse, sidecar, followed, read_out)]
        try:
            began = time.monotonic()
            for number in range(1, SAMPLES + 1):
                answer = (503, {}, b"") if number in OUTAGE else ACCEPTED
                collector.answer = lambda body, answer=answer: answer
                due = began + number * args.minutes * 60 / SAMPLES
                for failed in wait(everyone, due - time.monotonic(), FIRST_EXCEPTION).done:
                    failed.result()
                for role, pid in pids.items():
                    samples[role].append(processes.sample(pid))
                if number % (SAMPLES // 30) == 0:
                    sizes = (f"{role} {each[-1].megabytes:.0f}" for role, each in samples.items())
                    print(f"{len(ledger.sent):,} exchanges; MB:", *sizes, file=sys.stderr)
            talked_out.set()
            wait(talking)
            with suppress(AssertionError):  # the counts will say what is missing
                sent = len(ledger.sent)
                wait_until(lambda: len(collector.counts) >= sent, seconds=CATCH_UP_SECONDS)
        finally:
            talked_out.set()
            read_out.set()
    for each in everyone:
        each.result()
    return ledger, followed, samples


def _losses(sidecar, ledger, followed, collector):
    unmatched, ids, leaks = dict(ledger.sent), Counter(), 0
    for entry, request, response in logged(sidecar):
        ids[entry.id] += 1
        name, answer = unmatched.get(agents.digest(request), (None, None))
        if entry.agent == name and answer in (None, agents.digest(response)):
            del unmatched[agents.digest(request)]
            leaks += bool(answer) and "tool-call-leaked" in {each.kind for each in entry.findings}
    with Log(sidecar.data) as log:
        gaps = log.coverage(None, None).gaps
    sent = len(ledger.sent)
    counts = {
        "exchanges in the log": (ids.total(), sent),
        "with their agent and exact bodies": (sent - len(unmatched), sent),
        "counted in the metrics": (int(sidecar.recorded()), sent),
        "seen by the follower": (len(followed & ids.keys()), sent),
        "received once as a span": (sum(collector.counts[name] == 1 for name in ids), sent),
        "leaks found": (leaks, ledger.leaks),
        "gaps": (len(gaps), 0),
    }
    for what, (found, expected) in counts.items():
        print(f"{what}: {found:,}" + f" of {expected:,}" * bool(expected))
        if found != expected:
            yield f"{what}: {found:,}, and not {expected:,}"


def _report(samples):
    print("\n| Process | MB in each third | Open files | CPU seconds |\n|---|---|---|---|")
    for role, taken in samples.items():
        sizes, files, cpu_seconds = zip(*processes.thirds(taken), strict=True)
        cells = (", ".join(f"{n:.0f}" for n in each) for each in (sizes, files))
        print(f"| {role} | {' | '.join(cells)} | {cpu_seconds[-1]:.0f} |")
        yield from (f"the {role}'s {fault}" for fault in processes.growth(taken))


if __name__ == "__main__":
    raise SystemExit(main())
