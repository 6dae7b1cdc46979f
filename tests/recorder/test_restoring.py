import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from msgspec.structs import replace

from dgxlens.cli import main
from dgxlens.datadir import DataDir
from dgxlens.records import Mute, Query
from dgxlens.records.heartbeat import JobHistory
from dgxlens.records.incident import Incident
from dgxlens.records.replay import PinEntry
from dgxlens.records.verdict import Result, Verdict, VerdictHistory
from dgxlens.store import Order
from tests.cli.stage import Upstream
from tests.recorder.wirelog import Wirelog
from tests.sidecar.running import Sidecar
from tests.wire.traffic import EXEC, LEAK, events, request

NOW = datetime.now(UTC)
MUTE = Mute(kind="stalled", agent="ops", reason="known", until=NOW + timedelta(1))
VERDICT = Verdict(result=Result.PASS, summary="fine", started_at=NOW)


def dgxlens(*words):
    return main(list(map(str, words)))


def contents(path):
    with DataDir(path) as data:
        return {
            "log": data.log.page(Query(), Order.OLDEST, 100).exchanges,
            "patterns": [(each.name, each.count) for each in data.log.patterns(Query())],
            "folders": [
                each.read_all() for each in (data.incidents, data.pins, data.holds, data.jobs)
            ],
            "files": (data.mutes.read(), data.verdicts.read()),
            "actions": data.audit.latest(by="ada"),
        }


@pytest.fixture
def lived_in(tmp_path):
    with Wirelog(tmp_path / "old") as wirelog:
        wirelog.converse("Hi", 2)
        leak = wirelog.send(request(tools=[EXEC]), events(LEAK))
    data = DataDir(wirelog.data)
    data.pins["leak"].write(PinEntry(name="leak", exchange=leak, pinned_at=NOW))
    data.hold("pin-leak", [leak])
    data.incidents["inc-1"].write(
        Incident(id="inc-1", title="t", caught_by="c", began_at=NOW, detected_at=NOW)
    )
    data.mutes.write([MUTE])
    data.verdicts.write(VerdictHistory(verdicts=(VERDICT,), last_pass=NOW))
    data.jobs["night.job"].write(JobHistory(beat=NOW))
    with data.audit.around("ada", None, "PUT /mutes", ""):
        (data.path / "admin-token").write_text("a-token-stays-home")
    return data.path


@pytest.mark.parametrize("flags", [(), ("--no-bodies",)])
def test_a_new_folder_gets_everything_back(lived_in, tmp_path, flags):
    file, new = tmp_path / "wire.sqlite", tmp_path / "new"
    assert dgxlens("backup", file, *flags, "--data", lived_in) == 0
    assert dgxlens("restore", file, "--data", new) == 0
    assert contents(new) == contents(lived_in)
    assert b"a-token-stays-home" not in file.read_bytes()
    with Wirelog(new) as wirelog, wirelog.log() as log:
        first, _, pinned = map(log.exchange, wirelog.ids())
        assert (first.request is None, bool(first.request_body.omitted)) == (bool(flags),) * 2
        assert pinned.reply
        assert not log.check().damage
        assert wirelog.recorded().reply


def test_what_is_newer_stays_and_what_is_missing_or_damaged_comes_back(lived_in, tmp_path):
    dgxlens("backup", file := tmp_path / "wire.sqlite", "--data", lived_in)
    data, later = DataDir(lived_in), replace(VERDICT, started_at=NOW + timedelta(hours=1))
    data.mutes.write([other := replace(MUTE, agent="other")])
    data.verdicts.write(VerdictHistory(verdicts=(later,)))
    data.jobs["night.job"].write(JobHistory(declared_at=NOW))
    data.incidents["inc-1"].update(lambda incident: replace(incident, title="since"))
    data.pins["leak"].path.write_text("{")
    (lived_in / "log.sqlite").write_bytes(b"junk" * 2000)
    assert dgxlens("restore", file, "--data", lived_in) == 0
    assert data.mutes.read() == [MUTE, other]
    assert data.verdicts.read() == VerdictHistory(verdicts=(later, VERDICT), last_pass=NOW)
    assert data.jobs["night.job"].read().beat == NOW
    assert (data.incidents["inc-1"].read().title, data.pins["leak"].read().name) == (
        "since",
        "leak",
    )
    assert [action.result for action in data.audit.latest()] == ["done"] * 3


def test_a_running_sidecar_is_restored_through_its_admin_port(tmp_path, monkeypatch):
    monkeypatch.setattr("dgxlens.cli.restore.PIECE_BYTES", 50_000)
    with Upstream() as upstream, Sidecar(upstream.url, tmp_path / "data") as sidecar:

        def ask(count):
            assert httpx.get(f"{sidecar.url}/v1/models", trust_env=False).is_success
            return sidecar.wait_for_log(count)[-1]

        monkeypatch.setenv("DGXLENS_TOKEN", sidecar.admin_token)
        saved = ask(1)
        assert dgxlens("backup", tmp_path / "wire.sqlite", "--url", sidecar.admin_url) == 0
        lost = ask(2)
        assert dgxlens("restore", tmp_path / "wire.sqlite", "--url", sidecar.admin_url) == 0
        after = ask(2)
        assert [each["id"] for each in sidecar.log()] == [saved["id"], after["id"]]
        with DataDir(sidecar.data) as data:
            [gap] = data.coverage(None, None).gaps
    assert gap.reason == "restored"
    assert gap.since <= datetime.fromisoformat(lost["started_at"]) <= gap.until
    [replaced] = sidecar.data.glob("replaced-*.sqlite")
    assert len(contents_of(replaced)) == 2


def contents_of(store):
    with DataDir(store) as data:
        return data.log.page(Query(), Order.OLDEST, 100).exchanges


@pytest.mark.parametrize("version", [1, 2])
def test_a_backup_of_an_earlier_release_restores(tmp_path, request, version):
    sample = request.config.rootpath / f"tests/store/samples/v{version}.sqlite"
    shutil.copy(sample, file := tmp_path / "wire.sqlite")
    assert dgxlens("restore", file, "--data", tmp_path / "new") == 0
    assert contents_of(tmp_path / "new") == contents_of(file) != ()


def foreign(file):
    file.unlink()
    with closing(sqlite3.connect(file)) as db:
        db.execute("CREATE TABLE other (a)")


@pytest.mark.parametrize(
    "spoil",
    [
        foreign,
        lambda file: file.write_bytes(b""),
        lambda file: file.write_text("some notes"),
        lambda file: file.write_bytes(file.read_bytes()[:50_000]),
        lambda file: file.write_bytes(file.read_bytes()[:-8192] + bytes(8192)),
        lambda file: file.unlink(),
    ],
)
def test_a_file_that_is_no_sound_backup_changes_nothing(lived_in, tmp_path, spoil, capsys):
    dgxlens("backup", file := tmp_path / "wire.sqlite", "--data", lived_in)
    spoil(file)
    before = contents(lived_in)
    assert dgxlens("restore", file, "--data", lived_in) == 2
    assert "backup" in capsys.readouterr().err.splitlines()[-1]
    assert contents(lived_in) == before
    assert [store.name for store in lived_in.rglob("*.sqlite")] == ["log.sqlite"]


def test_a_folder_keeps_the_latest_backups_of_each_kind(lived_in, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    stay = ["mine.sqlite", "no-bodies-20200101T000000Z.sqlite", "whole-20200102T000000Z.sqlite"]
    for name in [*stay, "whole-20200101T000000Z.sqlite"]:
        (folder / name).touch()
    assert dgxlens("backup", folder, "--keep", 2, "--data", lived_in) == 0
    *others, new = sorted(folder.iterdir())
    assert ([each.name for each in others], len(contents_of(new))) == (stay, 3)
