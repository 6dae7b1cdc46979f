import json
import shutil

import pytest

from dgxlens.store.backup_files import add_files
from tests.recorder.wirelog import Wirelog


def test_a_restore_brings_back_the_incidents_and_pins_that_are_gone(wirelog, local, tmp_path):
    sent, backup, anew = wirelog.send(), tmp_path / "backup.sqlite", tmp_path / "anew"
    files = [
        "holds/pin-leak.json",
        "incidents/inc-1.json",
        "incidents/inc-2.json",
        "pins/leak.json",
    ]
    saved = json.dumps({"exchanges": [sent]})
    for path in (wirelog.data / name for name in files):
        path.parent.mkdir(exist_ok=True)
        path.write_text(saved)
    assert "it holds 2 incidents and 1 pin" in local("backup", backup).err
    add_files(backup, {"pins/../stray.json": b"{}"})

    (anew / "incidents").mkdir(parents=True)
    (anew / files[2]).write_text('{"cut off')
    shutil.copy(backup, anew / "log.sqlite")
    with Wirelog(anew) as restored:
        restored.record()
        assert [(anew / name).read_text() for name in files] == [saved] * 4
        (anew / files[3]).unlink()
        restored.restart_recorder()
        restored.record()
        assert restored.ids() == [sent]
    assert not (anew / files[3]).exists()
    assert not (anew / "stray.json").exists()


@pytest.mark.parametrize("flags", [[], ["--no-bodies"]])
def test_it_warns_of_a_backup_without_bodies(wirelog, local, dgxlens, tmp_path, flags):
    wirelog.send()
    local("backup", tmp_path / "backup.sqlite", *flags)
    ran = dgxlens("restore", tmp_path / "backup.sqlite", "--data", tmp_path / "anew")
    assert (ran.status, "has no bodies" in ran.err) == (0, bool(flags))
