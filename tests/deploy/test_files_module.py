"""The `dgxlens_files` module, run as Ansible runs it."""

import json
import subprocess
import sys
from pathlib import Path

MODULE = Path(__file__).parents[2] / "roles/_common/library/dgxlens_files.py"


def files(check=False, **options):
    arguments = {**options, "_ansible_check_mode": check, "_ansible_diff": True}
    given = json.dumps({"ANSIBLE_MODULE_ARGS": arguments}, default=str)
    done = subprocess.run([sys.executable, MODULE], input=given, capture_output=True, text=True)
    return json.loads(done.stdout)


def test_a_dry_run_writes_nothing_a_second_run_changes_nothing_and_no_secret_is_shown(tmp_path):
    etc = tmp_path / "etc"
    wanted = {
        "folders": [{"path": etc}],
        "secrets": [{"path": etc / "key", "content": "sesame"}],
        "files": [{"path": etc / "config", "content": "a: 1"}],
    }
    assert files(check=True, **wanted)["changed"]
    assert not etc.exists()
    first = files(**wanted)
    assert "a: 1" in str(first)
    assert "sesame" not in str(first)
    assert ((etc / "key").read_text(), (etc / "key").stat().st_mode & 0o777) == ("sesame\n", 0o600)
    assert not files(**wanted)["changed"]


def test_a_generated_secret_is_kept_however_it_was_saved_until_it_is_rotated(tmp_path):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfmine\r\n")
    assert files(generate=[{"path": tmp_path / "key"}])["generated"] == {"key": "mine"}
    rotated = files(generate=[{"path": tmp_path / "key", "anew": True}])["generated"]["key"]
    assert (len(rotated), (tmp_path / "key").read_text()) == (48, f"{rotated}\n")


def test_a_rebuilt_host_takes_the_controllers_copy_and_any_difference_is_told(tmp_path):
    def generate(copy, **more):
        done = files(generate=[{"path": tmp_path / "key", "copy": copy, **more}])
        assert "sesame" not in str(done["notes"])
        return done["generated"]["key"], " ".join(done["notes"])

    key, note = generate("sesame")
    assert (key, "restored from the controller's copy" in note) == ("sesame", True)
    assert generate("sesame") == ("sesame", "")
    key, note = generate("stale")
    assert (key, "replaced the controller's copy" in note) == ("sesame", True)
    key, note = generate("sesame", anew=True)
    assert (len(key), note) == (48, "")


def test_a_file_that_fails_its_check_never_goes_live_and_nothing_is_pruned(tmp_path):
    for name in ("live.yml", "stale.yml"):
        (tmp_path / name).write_text("good\n")

    def write(content):
        file = {"path": tmp_path / "live.yml", "content": content, "validate": "grep -q good %s"}
        return files(files=[file], prune=[f"{tmp_path}/*.yml"])

    assert "the old one stays" in write("bad")["msg"]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["good\n"] * 2
    write("good again")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["good again\n"]
