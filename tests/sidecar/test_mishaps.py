"""Whatever goes wrong in recording, traffic flows, a metric says so, and the log shows the gap."""

import os
import re
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest

from dgxlens.store.database import FILE_NAME
from tests.sidecar.running import Sidecar, wait_until
from tests.sidecar.traffic import ask, question


def wait_for_problem(sidecar, problem):
    series = f'dgxlens_recording_problem{{problem="{problem}"}}'
    metrics = wait_until(lambda: now if series in (now := sidecar.metrics()) else None, problem)
    assert metrics["dgxlens_recording_healthy"] == 0


def wait_for_health(sidecar):
    wait_until(lambda: sidecar.metrics()["dgxlens_recording_healthy"] == 1, "recording")


def agents(sidecar, count):
    return sorted(entry["agent"] for entry in sidecar.wait_for_log(count))


def gaps(sidecar):
    return [line for line in sidecar.command("log").stderr.decode().splitlines() if "gap" in line]


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk needs root, to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with suppress(OSError), (disk / "ballast").open("ab", buffering=0) as ballast:
        while ballast.write(bytes(4096)):
            pass


def test_a_disk_that_fills_up(model, small_disk):
    with Sidecar(model.url, small_disk / "data") as sidecar:
        ask(sidecar, "before")
        wait_until(lambda: sidecar.log() and not sidecar.metrics()["dgxlens_spool_bytes"])
        fill(small_disk)
        wait_for_problem(sidecar, "disk-full")
        for number in range(5):
            ask(sidecar, f"lost{number}", question("large", 500_000))
        assert sidecar.metrics()["dgxlens_dropped_exchanges_total"] == 5

        (small_disk / "ballast").unlink()
        wait_for_health(sidecar)
        ask(sidecar, "after")
        assert agents(sidecar, 2) == ["after", "before"]
        assert re.search(r"disk.*5 exchanges", " ".join(gaps(sidecar)))


def test_a_disk_that_is_full_from_the_start(model, small_disk, tmp_path):
    fill(small_disk)
    with Sidecar(model.url, small_disk / "data", env={"TMPDIR": str(tmp_path)}) as sidecar:
        ask(sidecar, "lost")
        wait_for_problem(sidecar, "disk-full")
        (small_disk / "ballast").unlink()
        wait_for_health(sidecar)
        ask(sidecar, "after")
        assert agents(sidecar, 1) == ["after"]
        assert re.search(r"disk.*1 exchange", " ".join(gaps(sidecar)))


def test_a_full_disk_is_read_and_erased_from_after_a_restart(model, small_disk):
    with Sidecar(model.url, small_disk / "data") as sidecar:
        ask(sidecar, "big", question("big", 600_000))
        ask(sidecar, "other")
        sidecar.wait_for_log(2)
        sidecar.stop()
    fill(small_disk)
    assert len(sidecar.log()) == 2
    with Sidecar(model.url, sidecar.data) as sidecar:
        assert sidecar.command("erase", "--agent", "big", "--yes").returncode == 0
        assert agents(sidecar, 1) == ["other"]


def test_a_read_only_disk_stops_neither_traffic_nor_reading(model, small_disk):
    with Sidecar(model.url, small_disk / "data") as sidecar:  # and is killed, as by a crash
        ask(sidecar, "before")
        sidecar.wait_for_log(1)
    remount = ["mount", "-o", "remount,ro,bind", small_disk]
    wait_until(lambda: not subprocess.run(remount, capture_output=True).returncode, "the remount")
    with Sidecar(model.url, sidecar.data) as sidecar:
        ask(sidecar, "unrecorded")
        wait_for_problem(sidecar, "disk-read-only")
        assert agents(sidecar, 1) == ["before"]


def test_a_generated_secret_that_a_crash_has_zeroed_is_made_anew(model, tmp_path):
    for name in ("fingerprint-key", "own-key", "read-token", "admin-token"):
        (tmp_path / name).write_bytes(bytes(49))
    with Sidecar(model.url, tmp_path) as sidecar:
        ask(sidecar, "served")
        wait_for_health(sidecar)


def test_a_recorder_that_is_stopped_until_the_spool_is_full(model, tmp_path):
    with Sidecar(model.url, tmp_path, "--max-spool", "1MB") as sidecar:
        wait_for_health(sidecar)
        os.kill(sidecar.pid("recorder"), signal.SIGSTOP)
        for number in range(20):
            ask(sidecar, f"n{number}", question("large", 200_000))
        wait_for_problem(sidecar, "spool-full")
        assert sidecar.metrics()["dgxlens_spool_bytes"] <= 1_000_000

        os.kill(sidecar.pid("recorder"), signal.SIGCONT)
        wait_until(lambda: sidecar.metrics().get("dgxlens_lost_exchanges_total"))
        wait_for_health(sidecar)
        ask(sidecar, "after")
        wait_until(lambda: sidecar.log("--agent", "after"))
        assert len(sidecar.log()) + sidecar.metrics()["dgxlens_lost_exchanges_total"] == 21
        assert "spool" in " ".join(gaps(sidecar))


def test_a_locked_store_loses_nothing(sidecar):
    ask(sidecar, "before")
    sidecar.wait_for_log(1)
    with closing(sqlite3.connect(sidecar.data / FILE_NAME, timeout=60)) as other:
        other.execute("BEGIN EXCLUSIVE")
        ask(sidecar, "during")
        wait_for_problem(sidecar, "store-locked")
    assert agents(sidecar, 2) == ["before", "during"]
    wait_for_health(sidecar)


def test_a_damaged_store(model, tmp_path):
    with Sidecar(model.url, tmp_path) as sidecar:
        ask(sidecar, "before")
        sidecar.stop()
    (tmp_path / FILE_NAME).write_bytes(b"rubbish " * 9999)
    with Sidecar(model.url, tmp_path) as sidecar:
        ask(sidecar, "after")
        wait_for_problem(sidecar, "store-damaged")
        assert agents(sidecar, 1) == ["after"]
        assert gaps(sidecar)
