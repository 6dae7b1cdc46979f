import base64
import gzip
import json

from tests.recorder.wirelog import ANSWER, HELLO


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
