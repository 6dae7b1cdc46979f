import errno
import fcntl
import os
import shutil
import threading
import time
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgxlens import spool
from dgxlens.spool import Capture, Ending, Gap, Loss, Reader, Start, Writer
from tests.sidecar.running import wait_until


@pytest.fixture(autouse=True)
def a_segment_for_each_tick(monkeypatch):
    monkeypatch.setattr("dgxlens.spool.writer.SEGMENT_SECONDS", 0)


@pytest.fixture
def writer(tmp_path):
    writer = Writer(tmp_path, max_size=100_000)
    yield writer
    if not writer.status.stopped:
        writer.close()


def begin(writer, request=b"question"):
    headers = [("Content-Length", str(len(request)))]
    start = Start(started_at=time.time(), address="::1", method="POST", target="/", headers=headers)
    tap = writer.begin(start)
    tap.request_piece(request)
    return tap


def finish(tap, response=b"answer"):
    tap.reply(200, [])
    tap.response_piece(response)
    tap.end(Ending.COMPLETE)


def die(writer):
    """What a kill leaves: the lock is gone, and nothing more is written."""
    fcntl.flock(writer._run_file, fcntl.LOCK_UN)
    writer.status.stopped = True


def segments(data):
    return sorted((data / "spool").glob("*.segment"))


def on_disk(data):
    return b"".join(path.read_bytes() for path in segments(data))


def summary(items):
    return [(i.first, i.exchanges, i.reason) if isinstance(i, Gap) else i.number for i in items]


STEPS = ["begin", "request", "response", "end", "tick", "read", "release", "purge", "new reader"]


@settings(max_examples=50)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 3), st.binary()), min_size=20))
def test_any_interleaving_gives_each_exchange_whole_and_once(tmp_path_factory, steps):
    data = tmp_path_factory.mktemp("spool")
    writer, reader = Writer(data), Reader(data)
    taps, written, uncommitted, committed = [], {}, [], []
    for step, choice, content in steps:
        number, tap = taps[choice % len(taps)] if taps else (0, None)
        if step == "begin" or (tap is None and step in STEPS[:4]):
            taps.append((len(written) + 1, begin(writer, content)))
            written[len(written) + 1] = [content, b""]
        elif step == "request":
            tap.request_piece(content)
            written[number][0] += content
        elif step == "response":
            tap.response_piece(content)
            written[number][1] += content
        elif step == "end":
            tap.end(Ending.COMPLETE)
            taps.remove((number, tap))
        elif step == "tick":
            writer.tick()
        elif step == "read":
            uncommitted += islice(reader.read(), choice + 1)
        elif step == "new reader":
            reader, uncommitted = Reader(data), []
        else:
            committed, uncommitted = committed + uncommitted, []
            reader.release(purge=step == "purge")
    writer.close()
    committed += [*uncommitted, *reader.read()]
    assert sorted((c.number, [c.request, c.response]) for c in committed) == list(written.items())
    assert reader.release()
    assert os.listdir(data / "spool") == []


def test_a_dead_relays_open_exchanges_come_as_far_as_they_got(writer, tmp_path):
    tap, reader = begin(writer), Reader(tmp_path)
    tap.response_piece(b"half an ans")
    writer.tick()
    assert list(reader.read()) == []
    die(writer)
    [capture] = reader.read()
    assert (capture.ending, capture.response) == (Ending.RELAY_STOPPED, b"half an ans")
    assert (capture.request, capture.request_loss) == (b"question", None)


def test_a_kill_at_any_byte_of_a_write_leaves_only_true_prefixes(writer, tmp_path):
    finish(begin(writer))
    die(writer)
    [segment] = segments(tmp_path)
    content = segment.read_bytes()
    for size in range(len(content)):
        segment.write_bytes(content[:size])
        for capture in Reader(tmp_path).read():
            assert capture.ending == Ending.RELAY_STOPPED
            assert (capture.request, capture.request_loss) in [
                (b"", Loss.UNFINISHED),
                (b"question", None),
            ]
            assert capture.response in (b"", b"answer")


def test_no_flipped_bit_passes_for_the_truth(writer, tmp_path):
    finish(begin(writer))
    writer.close()
    [segment] = segments(tmp_path)
    content = segment.read_bytes()
    for index in range(len(content)):
        segment.write_bytes(content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :])
        [item] = Reader(tmp_path).read()
        assert item.reason == "damaged" if isinstance(item, Gap) else item.ending != Ending.COMPLETE


def test_a_lost_segment_is_a_gap_and_leaves_no_hole_in_a_body(writer, tmp_path):
    long, endless = begin(writer), begin(writer)
    for piece in b"one", b"two", b"six":
        finish(begin(writer))
        long.response_piece(piece)
        if piece == b"two":
            finish(endless)
        writer.tick()
    long.end(Ending.COMPLETE)
    writer.tick()
    segments(tmp_path)[1].unlink()
    items = list(Reader(tmp_path).read())
    assert summary(items) == [3, (4, 1, "damaged"), 5, 1, 2]
    assert (items[3].response, items[3].response_loss) == (b"one", Loss.DROPPED)
    assert items[4].ending == Ending.RELAY_STOPPED


def test_a_full_spool_drops_counts_and_recovers(writer, tmp_path):
    cut = begin(writer)
    finish(begin(writer, bytes(99_000)))
    finish(cut, bytes(5000))
    before = time.time()
    for _ in range(3):
        finish(begin(writer))
    after = time.time()
    writer.tick()
    health = spool.health(tmp_path)
    assert (health.problem, health.status.dropped) == ("spool-full", 4)

    reader = Reader(tmp_path)
    assert summary(reader.read()) == [2]
    reader.release()
    writer.tick()
    finish(begin(writer))
    items = list(reader.read())
    assert summary(items) == [1, (3, 3, "spool-full"), 6]
    assert (items[0].ending, items[0].response_loss) == (Ending.COMPLETE, Loss.DROPPED)
    assert before <= items[1].since <= items[1].until <= after
    assert spool.health(tmp_path).problem is None


def test_drops_just_before_a_kill_are_a_gap_too(writer, tmp_path):
    finish(begin(writer, bytes(200_000)))
    finish(begin(writer))
    die(writer)
    assert summary(Reader(tmp_path).read()) == [(2, 1, "spool-full"), 1]


def test_a_reboot_is_a_gap_and_a_kill_is_not(writer, tmp_path, monkeypatch):
    die(writer)
    assert summary(Reader(tmp_path).read()) == []
    monkeypatch.setattr("dgxlens.spool.runs.boot_id", lambda: "another")
    assert summary(Reader(tmp_path).read()) == [(1, None, "power-cut")]


def test_each_tick_takes_what_was_written_to_the_disk(writer, tmp_path, monkeypatch):
    synced = {}

    def fsync(descriptor):
        file = os.fstat(descriptor)
        synced[file.st_ino] = file.st_size

    monkeypatch.setattr(os, "fsync", fsync)
    monkeypatch.setattr("dgxlens.spool.writer.SEGMENT_SECONDS", 1000)
    tap = begin(writer)
    for piece in b"one", b"two":
        tap.response_piece(piece)
        writer.tick()
        wait_until(lambda: not writer._syncer.busy)
        [segment] = segments(tmp_path)
        assert piece in segment.read_bytes()[: synced[segment.stat().st_ino]]
    assert segment.parent.stat().st_ino in synced


def test_a_purge_removes_what_shares_a_segment_with_an_open_exchange(writer, tmp_path):
    long, reader = begin(writer, b"long" * 1000), Reader(tmp_path)
    finish(begin(writer, b"secret"))
    assert summary(reader.read()) == [2]
    assert not reader.release(purge=True)  # the relay may still append to it
    writer.tick()
    assert list(reader.read()) == []
    assert reader.release(purge=True)
    assert b"secret" not in on_disk(tmp_path)
    finish(long)
    assert [capture.request for capture in reader.read()] == [b"long" * 1000]


def test_recording_goes_on_after_someone_removes_the_folder(writer, tmp_path):
    finish(begin(writer))
    shutil.rmtree(tmp_path / "spool")
    writer.tick()
    finish(begin(writer))
    assert summary(Reader(tmp_path).read()) == [(1, 1, "damaged"), 2]


def test_a_failure_lasts_until_a_write_succeeds(writer, tmp_path, monkeypatch):
    def failing(*_):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(os, "writev", failing)
        finish(begin(writer))
        writer.tick()
        assert spool.health(tmp_path).problem == "write-failed"
    writer.tick()
    finish(begin(writer))
    assert summary(Reader(tmp_path).read()) == [(1, 1, "write-failed"), 2]


def test_a_disk_that_hangs_is_left_alone(writer, tmp_path, monkeypatch):
    answering = threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: answering.wait(60))
    monkeypatch.setattr("dgxlens.spool.syncer.STALLED_SECONDS", 0)
    finish(begin(writer))
    for _ in range(2):
        writer.tick()
    problem = spool.health(tmp_path).problem
    answering.set()
    assert problem == "disk-stalled"


def test_two_relays_may_write_at_once(writer, tmp_path):
    newer = Writer(tmp_path)
    for each in writer, newer:
        finish(begin(each))
    captures = [item for item in Reader(tmp_path).read() if isinstance(item, Capture)]
    assert [capture.run for capture in captures] == [writer.status.run, newer.status.run]
    assert spool.health(tmp_path).status.run == newer.status.run
    newer.close()
    writer.close()
    assert spool.health(tmp_path).problem == "no-relay"


def test_a_body_in_too_many_pieces_is_cut(writer, tmp_path, monkeypatch):
    monkeypatch.setattr("dgxlens.spool.tap.MAX_PIECES", 3)
    tap = begin(writer, b"a")
    for piece in b"b", b"c", b"d", b"e":
        tap.request_piece(piece)
    finish(tap)
    [capture] = Reader(tmp_path).read()
    assert (capture.request, capture.request_loss) == (b"abc", Loss.TOO_LARGE)
