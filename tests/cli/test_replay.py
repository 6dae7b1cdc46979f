import asyncio
import gzip
import json

import pytest
from starlette.responses import Response, StreamingResponse

from dgxlens.records.own import REPLAY
from dgxlens.store import Log
from tests.cli.stage import (
    CLEAN,
    LEAKED,
    after_a_tool,
    failing,
    in_turn,
    saying,
)
from tests.wire.traffic import CHAT, DONE, LEAK, captures, chunk, events, request, user


def words(ran):
    return " ".join(ran.out.split())


def test_the_finding_is_present_until_the_server_is_mended(run, agent, upstream):
    leak = agent.send()
    before = run("replay", leak)
    upstream.restart(CLEAN)
    after = run("replay", leak)
    assert (before.status, after.status) == (1, 0)
    assert "present in 5 of 5" in before.out
    assert "absent in 5 of 5" in after.out
    assert "It showed in 1 of 1" in words(after)
    assert len(upstream.bodies) == 11


def test_it_sends_the_very_bytes_with_a_mark_and_without_the_clients_secrets(run, agent, upstream):
    body = gzip.compress(json.dumps(after_a_tool(), indent=3).encode())
    secrets = {"Authorization": "Bearer sk-theirs", "Cookie": "a=b", "X-Request-Id": "once"}
    upstream.meddle = lambda _: saying(LEAK)
    path = f"/agent/{agent.name}{CHAT}?api-version=7&api_key=sk-theirs"
    leak = agent.send(body, path, {"Content-Encoding": "gzip", **secrets})
    assert run("replay", leak, "-n", 1, "--against", upstream.url).status == 1
    sent, sent_body = upstream.requests[-1]
    assert (sent_body, sent.headers["Content-Encoding"]) == (body, "gzip")
    assert (sent.url.path, sent.url.query) == (CHAT, "api-version=7")
    assert (sent.headers["X-Dgxlens-Agent"], sent.headers["X-Dgxlens-Replay"]) == (REPLAY, leak)
    assert not any(name in sent.headers for name in secrets)


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_the_other_apis_are_replayed_too(run, agent, upstream, api):
    path, _, body, sound = captures()[f"0.35.0-{api}-answer"]
    leaking = sound.replace(b"The disk", b"<|im_end|>The disk")
    upstream.meddle = in_turn(*map(Response, (leaking, leaking, sound)))
    leak = agent.send(body, path)
    assert [run("replay", leak, "-n", 1).status for _ in range(2)] == [1, 0]
    assert {(sent.url.path, sent_body) for sent, sent_body in upstream.requests} == {(path, body)}


BROKEN = {
    "an error status": lambda: failing(500),
    "a refusal": lambda: failing(400),
    "a redirect": lambda: Response(status_code=307, headers={"Location": "/health"}),
    "an error with status 200": lambda: failing(200),
    "a page": lambda: Response("<h1>It works</h1>", media_type="text/html"),
    "nothing": Response,
    "no choices": lambda: Response('{"choices": []}'),
    "a stream cut short": lambda: Response(chunk({"content": "Fine"})),
    "an aborted reply": lambda: Response(chunk({"content": "Fine"}, "abort") + DONE),
}


def test_an_error_is_never_absent(run, agent, upstream, closed_url):
    leak = agent.send()
    for what, reply in BROKEN.items():
        upstream.meddle = lambda _, reply=reply: reply()
        ran = run("replay", leak, "-n", 2, "--against", upstream.url)
        assert (ran.status, "no good reply in 2 of 2" in ran.out) == (2, True), what
        assert "absent" not in ran.out, what
    assert run("replay", leak, "--against", closed_url).status == 2


def test_a_server_that_hangs_is_given_up_at_the_timeout(run, agent, upstream):
    async def silence():
        yield chunk({"content": "Let"})
        await asyncio.Event().wait()

    leak = agent.send()
    upstream.meddle = lambda _: StreamingResponse(silence())
    ran = run("replay", leak, "-n", 1, "--timeout", 1)
    assert (ran.status, "had not ended" in ran.out) == (2, True)


@pytest.mark.parametrize(
    ("replies", "status", "summary"),
    [
        ([saying("Fine."), saying("Fine."), None], 1, "present in 1 of 3; absent in 2 of 3"),
        ([failing(), failing(), None], 1, "present in 1 of 3; no good reply in 2 of 3"),
        ([failing(), saying("Fine."), failing()], 2, "absent in 1 of 3; no good reply in 2 of 3"),
        ([saying("")] * 3, 1, "empty-answer in its place in 3 of 3"),
    ],
)
def test_mixed_replies_are_each_counted(run, agent, upstream, replies, status, summary):
    leak = agent.send()
    upstream.meddle = in_turn(*replies)
    ran = run("replay", leak, "-n", 3, "--against", upstream.url, "--format", "json")
    assert (ran.status, ran.records[0]["summary"]) == (status, summary)


def test_a_few_clean_replies_are_said_to_be_no_proof_against_a_rare_fault(run, agent, upstream):
    upstream.meddle = in_turn(*[saying("Fine.")] * 4, None, *[saying("Fine.")] * 5)
    *_, leak = (agent.send(after_a_tool(str(number))) for number in range(5))
    ran = run("replay", leak)
    assert "It showed in 1 of 5" in words(ran)
    assert "That is no proof: it takes 20" in words(ran)
    assert "No reply called a tool" in words(ran)


def test_one_field_can_be_set_or_removed(run, agent, upstream):
    leak = agent.send()
    thinking = run("replay", leak, "-n", 1, "--set", "chat_template_kwargs.enable_thinking=True")
    unstreamed = run("replay", leak, "-n", 1, "--unset", "stream")
    assert (thinking.status, unstreamed.status) == (0, 0)
    original, first, second = map(json.loads, upstream.bodies)
    assert first == original | {"chat_template_kwargs": {"enable_thinking": True}}
    assert second | {"stream": True} == original != second


def test_two_servers_are_compared_and_each_gets_only_its_own_key(
    run, agent, upstream, other_server, tmp_path
):
    other_server.restart(CLEAN)
    for name in "ab":
        (tmp_path / name).write_text(f"key-{name}\n")
    servers = ["--against", upstream.url, "--against", f"{other_server.url}/v1"]
    keys = ["--key-file", tmp_path / "a", "--key-file", tmp_path / "b"]
    ran = run("replay", agent.send(), *servers, *keys, "--format", "json")
    results = [(each["against"], each["result"]) for each in ran.records]
    assert (ran.status, results) == (1, [(upstream.url, "present"), (other_server.url, "absent")])
    offered = [each.requests[-1][0].headers["Authorization"] for each in (upstream, other_server)]
    assert offered == ["Bearer key-a", "Bearer key-b"]


def test_it_takes_a_pattern_a_kind_or_a_window_and_leaves_its_own_replays_out(
    run, agent, upstream, sidecar
):
    first, sound, second = (
        agent.send(each) for each in (after_a_tool(), after_a_tool(stream=False), after_a_tool("9"))
    )
    with Log(sidecar.data) as log:
        leak = log.exchange(first)

    def replayed(*choice):
        ran = run("replay", *choice, "--since", leak.started_at, "-n", 1, "--format", "json")
        return ran.status, [each["exchange"] for each in ran.records]

    assert replayed(leak.findings[0].pattern) == (1, [first, second])
    assert replayed(LEAKED.upper(), "--limit", 1) == (1, [second])
    upstream.restart(CLEAN)
    assert replayed() == (0, [first, sound, second])


def test_replays_are_in_the_log_and_out_of_alerts_patterns_and_the_stuck_monitor(
    run, agent, sidecar
):
    def watched():
        alerting = ("dgxlens_last_finding", "dgxlens_stuck")
        series = {name: at for name, at in sidecar.metrics().items() if name.startswith(alerting)}
        patterns = run("patterns", "--format", "json").records
        return series, {each["name"]: each["count"] for each in patterns}

    leak = agent.send()
    before = watched()
    [replay] = run("replay", leak, "-n", 12, "--format", "json").records
    with Log(sidecar.data) as log:
        original, logged = (
            log.exchange(leak),
            [log.exchange(t["exchange"]) for t in replay["tries"]],
        )
    assert any(agent.name in name for name in before[0])
    assert watched() == before
    assert {each.agent for each in logged} == {REPLAY}
    assert original.conversation not in {each.conversation for each in logged}
    assert {f.kind for each in logged for f in each.findings} == {f.kind for f in original.findings}


def test_erasing_an_exchange_erases_its_replays_and_no_others(run, agent):
    private, other = agent.send(after_a_tool("Ada's diagnosis")), agent.send(after_a_tool("rain"))
    [replay] = run("replay", private, "-n", 1, "--format", "json").records
    run("replay", replay["tries"][0]["exchange"], "-n", 1)
    run("replay", other, "-n", 1)

    def holding(text):
        return run("log", "--grep", text, "--format", "json").records

    assert len(holding("Ada's diagnosis")) == 3
    conversation = holding("Ada's diagnosis")[0]["conversation"]
    assert run("erase", "--conversation", conversation, "--yes").status == 0
    assert (len(holding("Ada's diagnosis")), len(holding("rain"))) == (0, 2)


def test_what_a_model_wrote_cannot_drive_the_terminal(run, agent, upstream):
    upstream.meddle = lambda _: saying(LEAK.replace("df", "\x1b[2J\u202e"))
    out = run("replay", agent.send(), "-n", 1).out
    assert ("\\x1b[2J" in out, "\x1b" in out, "\u202e" in out) == (True, False, False)


def test_what_cannot_be_sent_again_is_refused_with_the_reason(dgxlens, wirelog, upstream):
    hello = request(user("Hello"))
    refused = {
        wirelog.send(bodies=False): "not stored whole",
        wirelog.send(b"{"): "cannot be read",
        wirelog.send(b"{}", b"{}", target="/reset_prefix_cache"): "no request for a model's reply",
        wirelog.send(request(user("Hi"), tools=[{"type": "mcp"}])): "--unset tools.0",
        "0123456789ab-7": "no exchange has the id",
    }
    sound = wirelog.send(hello, events(LEAK))
    wirelog.stop()
    for exchange, reason in refused.items():
        ran = dgxlens("replay", exchange, "--against", upstream.url, "--data", wirelog.data)
        assert (ran.status, reason in ran.err) == (2, True), ran.err
    assert dgxlens("replay", sound, "--data", wirelog.data).status == 2  # no sidecar runs there
    assert upstream.requests == []


def test_a_finding_that_only_a_history_shows_is_never_called_absent(run, agent, upstream):
    upstream.restart(CLEAN)
    ran = run("replay", agent.send(), "--finding", "stuck", "-n", 1)
    assert (ran.status, "not judged in 1 of 1" in ran.out) == (2, True)


def test_odd_flags_are_refused_before_anything_is_sent(run, agent, upstream, tmp_path):
    leak = agent.send()
    for flags, reason in (
        ([], "say what to replay"),
        (["no-such-pattern"], "no exchange or pattern"),
        ([leak, "--since", "1h"], "an id names one exchange"),
        ([leak, "--finding", "typo"], "The kinds are"),
        ([leak, "--unset", "top_k"], "has no top_k"),
        ([leak, "--set", "messages.9.content=x"], "messages has no 9"),
        ([leak, "--against", "ftp://localhost"], "must be a URL"),
        ([leak, *["--against", upstream.url] * 3], "one or two servers"),
        ([leak, "-o", tmp_path / "a.sh"], "--minimize"),
        ([leak, "--minimize", "-o", tmp_path / "no/a.sh"], "a folder that exists"),
        ([leak, "--minimize", "--budget", 5], "Raise --budget"),
        ([LEAKED, "--minimize"], "one exchange's id"),
        ([leak, "--pin", "../x"], "a pin's name"),
    ):
        ran = run("replay", *flags)
        assert (ran.status, reason in ran.err) == (2, True), (flags, ran.err)
    assert len(upstream.requests) == 1


def test_a_pins_name_that_is_taken_is_refused_before_anything_is_sent(run, agent, upstream):
    first, second = agent.send(), agent.send()
    run("replay", first, "-n", 1, "--pin", "taken")
    sent = len(upstream.requests)
    ran = run("replay", second, "--pin", "Taken")
    assert run("replay", "--unpin", "taken").status == 0
    assert (ran.status, f"taken is the pin of {first}" in ran.err) == (2, True)
    assert len(upstream.requests) == sent
