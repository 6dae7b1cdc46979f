"""What the wire log costs in disk, query time and the recorder's CPU.

    python -m bench.store [disk] [query] [search] [trace] [cpu] [--runs FILE]

Each figure is checked as well as timed: a body that does not come back exactly stops the run.
"""

import argparse
import gzip
import json
import resource
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections import defaultdict
from contextlib import closing, redirect_stdout
from datetime import UTC, datetime, timedelta
from itertools import cycle, islice
from pathlib import Path

import httpx

from dgxlens.records import Exchange, Query
from dgxlens.store import Log, Order, Writer
from dgxlens.wire.conversations import Marks
from tests.recorder.upstream import serving
from tests.recorder.wirelog import Wirelog
from tests.sidecar.running import Sidecar, wait_until
from tests.wire import traffic

AGENTS, TURNS, SEARCHED = 7, 20, 100_000
PAUSE = timedelta(seconds=2.5)  # a million exchanges then fill the 30 days that are kept


def disk(args, folder):
    runs = [json.loads(line) for line in args.runs.read_text().splitlines()]
    for streamed in (True, False):
        turns = list(_turns(runs, streamed))
        data = folder / f"disk-{streamed}"
        with redirect_stdout(sys.stderr):  # the sidecar's own output
            size = _replay(turns, data)
        bodies = [(request, b"".join(reply) if streamed else reply) for _, request, reply in turns]
        conversations = _verify(data, bodies, [run for run, _, _ in turns])
        wire = sum(len(request) + len(reply) for request, reply in bodies)
        zipped = sum(len(gzip.compress(request + reply)) for request, reply in bodies)
        print(
            f"disk, {'streamed' if streamed else 'not streamed'}: {len(turns)} exchanges,"
            f" {wire:,} bytes of bodies in {size:,}: {wire / size:.1f} x smaller (target 12;"
            f" gzip of each exchange {wire / zipped:.1f});"
            f" {conversations} of {len(runs)} runs are exactly one conversation"
        )


def _turns(runs, streamed):
    for run in runs:
        for index, message in enumerate(run["messages"]):
            if message["role"] == "assistant":
                request = traffic.request(*run["messages"][:index], stream=streamed)
                write = traffic.events if streamed else traffic.whole
                yield run["id"], request, write(message, f"chatcmpl-{secrets.token_hex(8)}")


def _replay(turns, data):
    """The size of all files in the data folder, with the sidecar still running."""
    replies = (reply for _, _, reply in turns)
    with serving(lambda _: next(replies)) as upstream, Sidecar(upstream, data) as sidecar:
        with httpx.Client(headers={"Content-Type": "application/json"}) as client:
            for _, request, _ in turns:
                client.post(sidecar.url + traffic.CHAT, content=request).raise_for_status()
        sidecar.wait_for_log(len(turns))
        wait_until(lambda: sidecar.metrics()["dgxlens_spool_bytes"] == 0, "the spool to empty")
        time.sleep(3)
        return sum(file.stat().st_size for file in data.rglob("*") if file.is_file())


def _verify(data, bodies, runs):
    with Log(data) as log:
        entries = log.page(Query(), Order.OLDEST, len(bodies) + 1).exchanges
        stored = [(log.body(each.id, "request"), log.body(each.id, "response")) for each in entries]
    assert stored == bodies, "the log does not hold the bytes that were sent"
    by_run, by_conversation = defaultdict(list), defaultdict(list)
    for run, entry in zip(runs, entries, strict=True):
        by_run[run].append(entry.id)
        by_conversation[entry.conversation].append(entry.id)
    return sum(ids in by_conversation.values() for ids in by_run.values())


def query(args, folder):
    now = datetime.now(UTC)
    stores = {size: _fill(folder / f"query-{size}", size, now) for size in (10_000, args.exchanges)}

    def last_hour(log, size, round):
        asked = Query(agent=f"agent-{round % AGENTS}", since=now - timedelta(hours=1))
        log.coverage(asked.since, None)
        assert len(log.page(asked, Order.NEWEST, 1000).exchanges) > 200

    def one_exchange(log, size, round):
        assert log.exchange(f"0123456789ab-{round * 2_654_435_761 % size}").reply

    for question in (last_hour, one_exchange):
        times = defaultdict(list)
        for round in range(301):
            for size, data in stores.items():  # in turn, so that both meet the same noise
                began = time.perf_counter()
                with Log(data) as log:
                    question(log, size, round)
                times[size].append(time.perf_counter() - began)
        small, large = (1000 * statistics.median(each) for each in times.values())
        print(
            f"query, {question.__name__.replace('_', ' ')}: {small:.2f} ms among 10,000,"
            f" {large:.2f} ms among {args.exchanges:,}: {large / small:.2f} x (target 2)"
        )


def _fill(data, size, now):
    """Through the store's own writer: agents that take turns, in conversations that grow."""
    data.mkdir()
    said = [traffic.user(f"Step {turn}: how full is disk {turn}?") for turn in range(TURNS)]
    requests = [traffic.request(*said[: turn + 1]) for turn in range(TURNS)]
    with closing(Writer(data)) as writer:
        for first in range(0, size, 10_000):
            with writer.transaction():
                for number in range(first, min(size, first + 10_000)):
                    job, turn = divmod(number // AGENTS, TURNS)
                    exchange = Exchange(
                        id=f"0123456789ab-{number}",
                        started_at=now - (size - number) * PAUSE,
                        agent=f"agent-{number % AGENTS}",
                        conversation=f"{job:011x}{number % AGENTS}",
                        parent=f"0123456789ab-{number - AGENTS}" if turn else None,
                        path=traffic.CHAT,
                        status=200,
                    )
                    marks = Marks(secrets.randbits(47), secrets.randbits(47))
                    writer.add(exchange, requests[turn], traffic.whole(f"{number} GB"), marks)
    return data


def search(args, folder):
    """The public runs over and over, with a rare phrase in one. It needs ripgrep."""
    runs = [json.loads(line) for line in args.runs.read_text().splitlines()]
    turns, phrase = list(_turns(runs, streamed=False)), "the okapi has left its paddock"
    (data := folder / "data").mkdir()
    export, before = folder / "export.jsonl", None
    with closing(Writer(data)) as writer, writer.transaction(), export.open("wb") as lines:
        for number, (run, request, reply) in enumerate(islice(cycle(turns), SEARCHED)):
            reply = traffic.whole(phrase) if number == SEARCHED // 2 else reply
            parent = f"0123456789ab-{number - 1}" if run == before else None
            exchange = Exchange(id=f"0123456789ab-{number}", parent=parent, path=traffic.CHAT)
            writer.add(exchange, request, reply, Marks())
            lines.write(b'{"request": %s, "response": %s}\n' % (request, reply))
            before = run

    def ours():
        with Log(data) as log:
            page = log.page(Query(grep=phrase), Order.NEWEST, 100)
            assert (len(page.exchanges), page.next) == (1, None)

    def ripgrep():
        assert subprocess.check_output(["rg", "-ciF", phrase, export]) == b"1\n"

    indexed, scanned = (min(timeit.repeat(each, number=1)) for each in (ours, ripgrep))
    print(
        f"search, {SEARCHED:,} turns: {indexed * 1e3:.0f} ms, and ripgrep {scanned * 1e3:.0f} ms"
        f" over {export.stat().st_size / 1e9:.1f} GB: {scanned / indexed:.1f} x (target 10)"
    )


def trace(_, folder):
    seconds = []
    for turns in (200, 2000):
        with Wirelog(folder / f"trace-{turns}") as wirelog:
            history = [traffic.user("Do the task.")]
            for turn in range(turns):
                last = wirelog.send(traffic.request(*history), traffic.whole(f"Step {turn}"))
                history += [traffic.assistant(f"Step {turn}"), traffic.user(secrets.token_hex(200))]
                if turn % 50 == 0:
                    wirelog.record()
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "dgxlens", "trace", last, "--data", wirelog.data]
        assert f"Turn {turns}" in subprocess.run(command, capture_output=True, text=True).stdout
        seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    print(
        f"trace: {seconds[0]:.2f} s of CPU for 200 turns, {seconds[1]:.2f} s for 2,000:"
        f" {seconds[1] / seconds[0]:.1f} x (target 15)"
    )


def cpu(args, folder):
    """The recorder alone, detectors included. The relay's benchmark has both beside nginx."""
    reply = traffic.events(" ".join(secrets.token_hex(3) for _ in range(200)))
    for kilobytes in (0, 200):
        history = [traffic.user(secrets.token_hex(250)) for _ in range(2 * kilobytes)]
        with Wirelog(folder / f"cpu-{kilobytes}") as wirelog:
            wirelog.recorded(response=reply)
            spent = 0
            for turn in range(20):
                history += [traffic.assistant(f"Reply {turn}"), traffic.user(f"Go on with {turn}")]
                for agent in range(16):
                    wirelog.send(traffic.request(*history), reply, agent=f"agent-{agent}")
                began = time.process_time()
                wirelog.record()
                spent += time.process_time() - began
            assert len(wirelog.ids()) == 321
        print(
            f"cpu, {kilobytes} KB of history and {len(reply)} events: {spent / 320 * 1e3:.2f} ms an"
            f" exchange, {spent / 320 / len(reply) * 1e6:.1f} microseconds an event"
        )


def main():
    rows = {row.__name__: row for row in (disk, query, search, trace, cpu)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(rows)}")
    parser.add_argument("--runs", type=Path, default=Path("../shared/data/agent-runs.jsonl"))
    parser.add_argument("--exchanges", type=int, default=1_000_000)
    args = parser.parse_args()
    if not rows.keys() >= set(args.rows):
        parser.error(f"the rows are {', '.join(rows)}")
    for name in args.rows or rows:
        with tempfile.TemporaryDirectory(prefix="store-bench-") as folder:
            rows[name](args, Path(folder))


if __name__ == "__main__":
    main()
