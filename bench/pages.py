"""How long each list page takes with 10,000 exchanges in the log, and with 1,000,000.

    python -m bench.pages [--keep FOLDER] [--exchanges N]
    python -m bench.pages --conversations    a conversation of 2,000 turns, against one of 200

The logs are filled through the store's own writer and served by the admin port's own app, in this
process, so that a page can be given in CPU time. There are two ways to be large: the same traffic
for longer, and more traffic in the same time. It exits with 1 if any page takes more than twice as
long.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dgxlens.datadir import DataDir
from dgxlens.records import Exchange, Finding, Outcome, Usage
from dgxlens.records.incident import Incident, Signal, State
from dgxlens.store import Writer
from dgxlens.store.findings import pattern_name
from dgxlens.wire.conversations import Marks
from tests.recorder.wirelog import Wirelog
from tests.web.pages import scenes
from tests.web.pages.site import in_process
from tests.wire import traffic

SMALL, AGENTS, TURNS, ROUNDS, TARGET = 10_000, 7, 20, 21, 2
LONG, SHORT = 2000, 200  # turns
PAUSE = timedelta(seconds=2.5)  # a million exchanges then fill the 30 days that are kept
WRONG, FAILED = 0.02, 0.01
FINDINGS = [
    Finding(kind=kind, message=f"A finding of the kind {kind}.")
    for kind in ("tool-call-leaked", "reasoning-leaked", "truncated", "stalled", "stuck")
]
FIXED_KINDS = ("empty-answer", "token-flood", "unknown-tool")
PAGES = [
    "/",
    "/log",
    "/log?hide_own=false",
    "/log?agent=agent-3",
    "/log?outcome=failed",
    "/log?finding=any",
    "/log?finding=tool-call-leaked",
    f"/log?pattern={pattern_name(FINDINGS[0])}",
    "/log?model=retired",
    "/log?client=key-3&outcome=failed",
    "/log?since=30d",
    "/log?until=5h",
    "/log?grep=absent",
    "/log/tail",
    "/incidents",
]


def fill(data, size, span, now):
    """Agents take turns. Each has findings of every kind, which is the hard case for patterns."""
    if data.exists():
        return data
    data.mkdir()
    dice = random.Random(size)
    with closing(Writer(data)) as writer:
        for first in range(0, size, 10_000):
            with writer.transaction():
                writer.note_run("0123456789ab", now - span, now)
                for number in range(first, min(size, first + 10_000)):
                    exchange = _exchange(number, now - span * (1 - number / size), dice)
                    writer.add(exchange, b"{}", b"{}", Marks(None, None))
    return data


def _exchange(number, began, dice):
    luck, agent = dice.random(), number % AGENTS
    unlucky = Outcome.WRONG if luck < WRONG else Outcome.FAILED
    return Exchange(
        id=f"0123456789ab-{number}",
        started_at=began,
        client=f"key-{agent}",
        agent=f"agent-{agent}",
        conversation=f"{number // AGENTS // TURNS:011x}{agent}",
        path="/v1/chat/completions",
        model="gemma",
        status=200,
        outcome=unlucky if luck < WRONG + FAILED else Outcome.OK,
        usage=Usage(prompt=dice.randrange(50_000), completion=dice.randrange(500)),
        findings=(dice.choice(FINDINGS),) if luck < WRONG else (),
    )


def shelve_incidents(data, fixed_at):
    """At each reading, the whole month is searched for the return of their signals."""
    shelf = DataDir(data).incidents
    with shelf.locked():
        for number, kind in enumerate(FIXED_KINDS):
            fixed = Incident(
                id=f"inc-{number:06x}",
                title=kind,
                state=State.FIXED,
                signal=Signal(kind=kind),
                caught_by="wire log",
                began_at=fixed_at,
                detected_at=fixed_at,
                watched_from=fixed_at,
            )
            shelf[fixed.id].write(fixed)


def converse(data, turns, counted):
    """An agent's run through the real recorder. Without `counted`, the server gives no usage."""
    dice, history = random.Random(turns), [json.dumps(traffic.user("Do the task."))]
    with Wirelog(data) as wirelog:
        for turn in range(0 if wirelog.entries() else turns):
            said = scenes.calling(turn, dice.randbytes(30).hex())
            asked = f'{{"model": "gemma", "messages": [{", ".join(history)}]}}'.encode()
            reply = scenes.counting(said, len(asked) // 4) if counted else traffic.events(said)
            wirelog.send(asked, reply, agent="coder")
            wirelog.record()
            history += map(json.dumps, [said, scenes.result(turn, dice.randbytes(100).hex())])
        return in_process(data), f"/conversations/{wirelog.entries()[-1].conversation}"


def conversations(folder):
    print(f"| A conversation's page | {LONG:,} turns | {SHORT} turns | Ratio |\n|---|---|---|---|")
    worst = 0
    for counted in (True, False):
        runs = [converse(folder / f"{turns}-{counted}", turns, counted) for turns in (LONG, SHORT)]
        for name, turn in (("first", 1), ("last", LONG)):
            long, short = medians([(client, f"{page}?turn={turn}") for client, page in runs])
            what = f"Its {name} 20 turns, {'with' if counted else 'without'} token counts"
            print(f"| {what} | {long:.1f} ms | {short:.1f} ms | {long / short:.2f} x |", flush=True)
            worst = max(worst, long / short)
    return int(worst > TARGET)


def medians(visits):
    times = defaultdict(list)
    for _ in range(ROUNDS):
        for client, page in visits:  # in turn, so that all meet the same noise
            began = time.process_time()
            client.get(page).raise_for_status()
            times[client].append(time.process_time() - began)
    return [1000 * statistics.median(each) for each in times.values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--exchanges", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="fill once, and use again")
    parser.add_argument("--conversations", action="store_true", help="time their page instead")
    args, now, worst = parser.parse_args(), datetime.now(UTC), 0
    with ExitStack() as stack:
        folder = args.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=True)
        if args.conversations:
            return conversations(folder)
        month = args.exchanges * PAUSE
        logs = [
            fill(folder / "large", args.exchanges, month, now),
            fill(folder / "shorter", SMALL, SMALL * PAUSE, now),
            fill(folder / "quieter", SMALL, month, now),
        ]
        for data in logs:
            shelve_incidents(data, now - month)
        clients = [in_process(data) for data in logs]
        print(f"| Page | {args.exchanges:,} | {SMALL:,}, same rate | {SMALL:,}, same month |")
        print("|---|---|---|---|")
        for page in PAGES:
            large, *small = medians([(client, page) for client in clients])
            cells = " | ".join(f"{each:.1f} ms, {large / each:.2f} x" for each in small)
            print(f"| `{page}` | {large:.1f} ms | {cells} |", flush=True)
            worst = max(worst, large / min(small))
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
