"""`export`, `backup` and `erase`."""

import base64
import gzip
import json
import shutil
import threading

from dgxlens.store.backup_files import add_files
from tests.recorder.wirelog import ANSWER, HELLO, Wirelog


def test_json_lines_hold_the_decoded_exchange_and_its_exact_bytes(wirelog, local):
    wirelog.send(agent="a")
    wirelog.send(agent="b")
    wirelog.send(response=b"\xff\x00", agent="a")
    text, binary = local("export", "--agent", "a").records
    assert text["request"]["messages"][0]["content"] == "Hello"
    assert text["request_body"]["text"].encode() == HELLO
    assert binary["response_body"]["encoding"] == "base64"
    assert base64.b64decode(binary["response_body"]["text"]) == b"\xff\x00"


def test_har_holds_bodies_without_their_content_encoding(wirelog, local):
    assert json.loads(local("export", "--format", "har").out)["log"]["entries"] == []
    wirelog.send(target="/v1/chat/completions?a=b")
    wirelog.send(response=gzip.compress(ANSWER), reply_headers={"Content-Encoding": "gzip"})
    plain, zipped = json.loads(local("export", "--format", "har").out)["log"]["entries"]
    assert plain["request"]["url"] == "http://127.0.0.1:8000/v1/chat/completions?a=b"
    assert plain["request"]["queryString"] == [{"name": "a", "value": "b"}]
    assert plain["request"]["postData"]["text"].encode() == HELLO
    assert zipped["response"]["content"]["text"].encode() == ANSWER
    assert sum(plain["timings"].values()) == plain["time"]


def test_a_copy_is_private_and_never_replaces_a_file(wirelog, local, tmp_path):
    wirelog.send()
    for name, words in {"export": ["export", "-o"], "backup": ["backup"]}.items():
        file = tmp_path / name
        assert local(*words, file).status == 0
        assert file.stat().st_mode & 0o077 == 0
        written = file.read_bytes()
        assert local(*words, file).status == 2
        assert file.read_bytes() == written


def test_a_backup_under_load_is_one_moment_of_the_log(wirelog, dgxlens, tmp_path):
    sent, stop = [wirelog.recorded().id], threading.Event()

    def traffic():
        wirelog.restart_recorder()  # SQLite ties a connection to the thread that opened it
        while not stop.is_set():
            sent.extend(name for name, _, _ in wirelog.converse(f"Job {len(sent)}", 3))
            wirelog.record()
        wirelog.recorder.close()

    wirelog.recorder.close()
    load = threading.Thread(target=traffic)
    load.start()
    backups = [tmp_path / f"{number}.sqlite" for number in range(5)]
    try:
        statuses = [dgxlens("backup", file, "--data", wirelog.data).status for file in backups]
    finally:
        stop.set()
        load.join()
    assert statuses == [0] * 5
    for file in backups:
        saved = dgxlens("log", "--format=json", "--limit=0", "--data", file).ids
        assert saved == sent[: max(1, len(saved))]
        assert dgxlens("log", "--check", "--data", file).status == 0


def test_erasing_asks_first(wirelog, local):
    kept, doomed = wirelog.send(agent="a"), wirelog.send(agent="b")
    wirelog.stop()
    assert "would erase 1 exchange for good" in local("erase", "--agent", "b").err
    assert wirelog.ids() == [kept, doomed]
    assert "erased 1 exchange" in local("erase", "--agent", "b", "--yes").out
    assert "records were erased (1 exchange)" in local("log").err
    assert wirelog.ids() == [kept]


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
