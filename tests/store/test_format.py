"""`samples/vN.sqlite` was written by format N, from the real captures. It is never replaced.

To add the sample of a new format: `python -m tests.store.test_format`.
"""

import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from dgxlens.records import Query
from dgxlens.store import Log, Order, StoreError, Writer, database
from dgxlens.store.schema import MIGRATIONS, VERSION
from tests.recorder.wirelog import Wirelog
from tests.wire.traffic import captures

SAMPLES = Path(__file__).with_name("samples")
DEPLOYMENT = {"release": "0.19.0", "model": "google/gemma-4-26B-A4B-it"}


def write_sample():
    with tempfile.TemporaryDirectory() as data, Wirelog(Path(data)) as wirelog:
        for name, (path, status, request, response) in captures().items():
            chunks = response.splitlines(keepends=True)
            fields = {"target": path, "status": status, "deployment": DEPLOYMENT}
            wirelog.send(request, chunks, agent="coder", headers={"X-Capture": name}, **fields)
        with wirelog.log() as log:
            log.back_up(SAMPLES / f"v{VERSION}.sqlite")


def restored(version, folder):
    folder.mkdir()
    return Path(shutil.copy(SAMPLES / f"v{version}.sqlite", folder / "log.sqlite"))


def assert_holds_the_captures(path):
    with Log(path) as log:
        entries = log.page(Query(agent="coder"), Order.OLDEST, 100).exchanges
        assert len(entries) >= 27
        for entry in entries:
            exchange = log.exchange(entry.id)
            *_, request, response = captures()[dict(exchange.request_headers)["X-Capture"]]
            assert log.body(entry.id, "request") == request
            assert log.body(entry.id, "response") == response
            assert sum(size for _, size in exchange.chunks) == len(response)
            assert exchange.deployment.release == "0.19.0"
        assert entries[0].findings[0].kind == "tool-call-leaked"


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_store_of_every_format_is_read_and_recorded_into(tmp_path, version):
    assert_holds_the_captures(restored(version, tmp_path / "data"))
    with Wirelog(tmp_path / "data") as wirelog:
        assert wirelog.recorded().reply
    assert_holds_the_captures(tmp_path / "data")


def test_only_the_recorder_migrates_a_store(tmp_path, monkeypatch):
    path = restored(VERSION, tmp_path / "data")
    before = path.read_bytes()
    monkeypatch.setattr(database, "MIGRATIONS", (*MIGRATIONS, "CREATE TABLE traces (id)"))
    monkeypatch.setattr(database, "VERSION", VERSION + 1)
    assert_holds_the_captures(path)
    assert path.read_bytes() == before
    Writer(path.parent).close()
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT count(*) FROM traces").fetchone() == (0,)


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    path = restored(VERSION, tmp_path / "data")
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {VERSION + 1}")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="Upgrade dgxlens"):
        Log(path)
    with Wirelog(path.parent) as wirelog:
        wirelog.send()
        wirelog.record()
        assert wirelog.lock.state.problem == "store-too-new"
    assert path.read_bytes() == before


def test_the_files_are_their_owners_alone(wirelog):
    wirelog.recorded()
    files = [wirelog.data, *wirelog.data.rglob("*")]
    assert wirelog.data / "log.sqlite-wal" in files
    assert [file for file in files if file.stat().st_mode & 0o077] == []


if __name__ == "__main__":
    write_sample()
