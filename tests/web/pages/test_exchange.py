import gzip
import json
import os
import subprocess

import pytest

from dgxlens.spool import Ending
from tests.recorder.upstream import serving
from tests.web.pages.site import in_process
from tests.wire import traffic

TABS = ("", "/changes", "/stream", "/wire", "/text/response")
SMALL = 120_000  # bytes of a page


def test_evidence_is_marked_where_it_stands_in_a_long_reply(wirelog, look):
    filler = "".join(f"Line {number} of {number * 7919 % 1000}.\n" for number in range(3000))
    reply = traffic.whole(f"{filler}before {traffic.LEAK}")
    name = wirelog.send(traffic.request(traffic.user("Go"), tools=[traffic.EXEC]), reply)

    page = look(f"/exchanges/{name}")

    assert ("token", "<|tool_call>") in page.marks
    assert "Line 2999 of" in page.text
    assert "Line 1500 of" not in page.text
    assert "Line 1500 of" in look(page.link("more characters")).text


def test_a_cause_that_two_findings_share_is_given_once(site, visit):
    text = visit(f"/exchanges/{site.ids.leak}").text

    assert text.count("Likely cause") == 1
    assert "It has the cause and the fix of tool-call-leaked" in text


def test_changes_are_the_new_result_and_the_new_setting(site, visit):
    text = visit(f"/exchanges/{site.ids.leak}/changes").text

    assert "+ temperature 0.2" in text
    assert "/dev/nvme0" in text
    assert "You look after a server" not in text


def test_the_stream_shows_each_chunk_with_its_line_ends(site, visit):
    sent = traffic.events(traffic.LEAK)

    page = visit(f"/exchanges/{site.ids.leak}/stream")

    assert len(page.ids("chunk-")) == len(sent)
    for chunk in sent:
        assert chunk.decode().replace("\n", r"\n") in page.text


def test_a_large_chunk_is_cut_and_leads_to_its_rest(wirelog, look):
    name = wirelog.send(response=["é".encode() * 40_000, b"x" * 1500 + b"rest" + b"y" * 60_000])

    page = look(f"/exchanges/{name}/stream")

    assert "rest" not in page.text
    assert "xrest" in look(page.links[-1]).text


@pytest.mark.slow
def test_five_megabytes_make_small_pages_that_lead_to_all_of_it(site, visit):
    address = f"/exchanges/{site.ids.large}"
    assert all(visit(address + tab).size < SMALL for tab in TABS)

    start = visit(visit(address).link("more characters"))
    end = visit(start.link("Last"))
    found = visit(visit(f"{address}?find=needle").link("message 3 content"))

    assert max(start.size, end.size, found.size) < SMALL
    assert "0098999 GET" in end.text
    assert found.marks == [("found", "needle")]
    assert visit(f"{address}/wire").link("as a script") == f"{address}/download/curl"


def test_a_thousand_messages_show_the_last_and_lead_to_the_first(site, visit):
    page = visit(f"/exchanges/{site.ids.long}")

    assert page.ids("message-")[-1] == "999"
    assert page.size < SMALL
    assert visit(page.link("First")).ids("message-")[0] == "1"
    assert ("found", "Next 123") in visit(f"{page.url.path}?find=next+123").marks
    assert "is in no message" in visit(f"{page.url.path}?find=absent").text


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        ({"bodies": False}, "does not hold the whole request"),
        ({"request": b"{"}, "request could not be decoded"),
        ({"status": None, "response": b"", "ending": Ending.CLIENT_LEFT}, "No response began"),
        ({"response": traffic.events("Half")[:2]}, "No finish_reason came"),
        ({"request": b"", "method": "GET", "target": "/v1/models"}, "response is no dialogue"),
        ({"request": rb'{"messages":[{"role":"user","content":"a\ud800"}]}'}, "Hello to you"),
    ],
)
def test_what_the_log_lacks_is_said_and_breaks_no_tab(wirelog, look, sent, words):
    name = wirelog.send(**sent)

    assert words in "".join(look(f"/exchanges/{name}{tab}").text for tab in TABS)


def test_a_compressed_reply_can_be_read(wirelog, look):
    headers = {"Content-Encoding": "gzip"}
    name = wirelog.send(response=gzip.compress(traffic.whole("Unpacked")), reply_headers=headers)

    assert "Unpacked" in look(look(f"/exchanges/{name}/stream").link("Read it whole")).text


def test_each_capture_of_real_vllm_can_be_read(wirelog, look):
    for name, (path, status, request, response) in traffic.captures().items():
        exchange = wirelog.recorded(request, response, target=path, status=status)

        page = look(f"/exchanges/{exchange.id}")

        assert len(page.ids("finding-")) == len(exchange.findings), name
        for choice in exchange.reply.choices:
            words = [*choice.reasoning.split()[:3], *(call.name for call in choice.calls)]
            assert all(word in page.text for word in words), name


def test_credentials_of_the_server_are_not_shown(wirelog, look):
    name = wirelog.send(deployment={"arguments": ["gemma", "--api-key", "hunter2-hunter2"]})

    text = look(f"/exchanges/{name}/wire").text

    assert "--api-key" in text
    assert "hunter2" not in text


def test_a_replay_goes_to_the_upstream_whatever_the_form_says(site, visit):
    form = {"against": site.url, "url": site.url}

    result = site.client.post(f"/exchanges/{site.ids.leak}/replay", data=form)

    tried = visit(str(result.url)).link("Try 1")
    logged = json.loads(site.client.get(f"/api/v1{tried}").content)
    assert logged["reply"]["choices"][0]["content"] == traffic.LEAK
    visit(f"/exchanges/{site.ids.leak}/replays/gone", 404)


@pytest.mark.parametrize("rest", ["?message=x", "/stream?chunk=-1", "/text/request?at=1e3"])
def test_a_part_is_asked_for_by_a_whole_number(site, visit, rest):
    assert "whole number" in visit(f"/exchanges/{site.ids.leak}{rest}", 400).text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_copy_as_curl_sends_the_very_bytes(wirelog, look, pack):
    words = "token = get_token()\nsecret='hunter2hunter2' it's 100%s \\n $HOME `id` 東京 \u202e"
    sent = pack(json.dumps({"messages": [traffic.user(words)]}, ensure_ascii=False).encode())
    name = wirelog.send(sent, headers={"Content-Encoding": "gzip"} if pack is not bytes else {})
    page, received = look(f"/exchanges/{name}/wire"), []
    script = in_process(wirelog.data).get(f"/exchanges/{name}/download/curl").text

    with serving(lambda body: received.append(body) or traffic.whole("Fine")) as server:
        given = {"SERVER": server, "PATH": os.environ["PATH"]}
        subprocess.run(["sh"], input=script.encode(), env=given, check=True, capture_output=True)

    assert received == [sent]
    assert " ".join(script.split()) in page.text
    assert "stands as REDACTED in: messages.0.content " in page.text
    assert "token = get_token()\\nsecret='REDACTED'" in page.text


def test_the_form_for_publishing_says_when_it_changed_nothing(site, visit):
    assert "no value changed" in visit(f"/exchanges/{site.ids.leak}/wire").text


@pytest.mark.parametrize(("tool", "offered"), [(traffic.EXEC, True), ({"type": "mcp"}, False)])
def test_replay_is_offered_only_where_it_can_be_done(wirelog, look, tool, offered):
    text = look(f"/exchanges/{wirelog.send(traffic.request(tools=[tool]))}").text

    assert ("Replay 5 times" in text, "cannot be replayed" in text) == (offered, not offered)


def test_a_masked_secret_is_said_and_only_asking_for_it_gives_it(wirelog, look):
    key = "ghp_" + "aB3dE6gH9jK2" * 3
    address = f"/exchanges/{wirelog.send(traffic.request(traffic.user(f'Use {key}')))}"

    text, operator = look(f"{address}/wire").text, in_process(wirelog.data)

    assert "1 secret in its bodies" in text
    assert "but for the secrets that are masked" in text
    assert key not in text + operator.get(f"{address}/download/curl").text
    assert key in operator.post(f"{address}/download/curl").text
