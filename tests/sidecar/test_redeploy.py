"""SIGTERM and SIGHUP."""

import os
import shutil
import signal
import stat
from pathlib import Path

import dgxlens
from tests.sidecar.running import Sidecar, wait_until
from tests.sidecar.traffic import Load, answer, ask, connect, logged, question, send


def test_sigterm_lets_an_open_stream_finish_and_records_it(sidecar, model):
    model.go.clear()
    reply = send(connect(sidecar.port), "open", question("open"))
    os.killpg(sidecar.process.pid, signal.SIGTERM)  # to all the processes, as systemd sends it
    wait_until(lambda: not sidecar.pids("recorder"))
    model.go.set()
    assert reply.read() == answer("open")
    assert sidecar.process.wait(60) == 0
    assert [(entry["agent"], entry["outcome"]) for entry in sidecar.log()] == [("open", "ok")]
    assert list((sidecar.data / "spool").iterdir()) == []
    modes = {stat.S_IMODE(path.stat().st_mode) for path in [sidecar.data, *sidecar.data.rglob("*")]}
    assert modes == {0o600, 0o700}


def test_a_second_ctrl_c_cuts_it(sidecar, model):
    model.go.clear()
    reply = send(connect(sidecar.port), "open", question("open"))
    os.killpg(sidecar.process.pid, signal.SIGINT)
    wait_until(lambda: "Ctrl-C" in sidecar.output)
    os.killpg(sidecar.process.pid, signal.SIGINT)
    assert sidecar.process.wait(60) == 0
    assert [entry["outcome"] for entry in sidecar.log()] == ["interrupted"]
    assert "Traceback" not in sidecar.output
    reply.close()


def test_redeploys_under_load_fail_no_request(sidecar):
    first_relay = sidecar.pid("relay")
    with Load(sidecar.port) as load:
        for _ in range(2):
            wait_until(lambda before=len(load.whole): len(load.whole) > before + 20)  # noqa: B008
            sidecar.redeploy()
        wait_until(lambda: first_relay not in sidecar.pids("relay"))
    assert sidecar.stop() == 0
    assert (load.errors, load.whole) == ([], load.sent.keys())
    outcomes = sorted((entry.agent, entry.outcome) for entry, _, _ in logged(sidecar))
    assert outcomes == [(tag, "ok") for tag in sorted(load.sent)]


def test_a_redeploy_takes_new_code_flags_and_keys_while_the_old_relay_drains(model, tmp_path):
    for release in "old", "new":
        shutil.copytree(Path(dgxlens.__file__).parent, tmp_path / release / "dgxlens")
    with (tmp_path / "new/dgxlens/__init__.py").open("a") as source:
        source.write('__version__ = "99"\n')
    code, keys, flags = tmp_path / "code", tmp_path / "keys", tmp_path / "flags"
    code.symlink_to("old")
    keys.write_text("ada old-key\n")
    flags.write_text(f"--keys={keys}\n--host-name=before\n")
    with Sidecar(
        model.url, tmp_path / "data", f"@{flags}", env={"PYTHONPATH": str(code)}
    ) as sidecar:
        model.go.clear()
        old = send(connect(sidecar.port), "old", question("old"), Authorization="Bearer old-key")

        code.unlink()
        code.symlink_to("new")
        keys.write_text("ada new-key\n")
        flags.write_text(f"--keys={keys}\n--host-name=after\n")
        sidecar.redeploy()
        wait_until(lambda: 'dgxlens_build_info{version="99"}' in sidecar.metrics())
        assert len(sidecar.pids("relay")) == 2
        assert send(connect(sidecar.port), "x", b"", Authorization="Bearer old-key").status == 401

        model.go.set()
        assert old.read() == answer("old")
        ask(sidecar, "new", Authorization="Bearer new-key")
        entries = sidecar.wait_for_log(2, "--outcome", "ok")
        assert {entry["agent"]: entry["host"] for entry in entries} == {
            "old": "before",
            "new": "after",
        }


def test_a_redeploy_that_would_fail_leaves_the_sidecar_as_it_was(model, tmp_path):
    flags = tmp_path / "flags"
    flags.write_text("")
    with Sidecar(model.url, tmp_path / "data", f"@{flags}") as sidecar:
        relay = sidecar.pid("relay")
        faults = {
            "--keys=/nowhere": "cannot read",
            f"--admin={model.server_port}": "cannot listen",
        }
        for count, (flag, complaint) in enumerate(faults.items(), 1):
            flags.write_text(flag)
            sidecar.process.send_signal(signal.SIGHUP)
            wait_until(lambda n=count: sidecar.output.count("not redeployed") == n)
            assert complaint in sidecar.output
        ask(sidecar, "still")
        assert sidecar.pids("relay") == [relay]
