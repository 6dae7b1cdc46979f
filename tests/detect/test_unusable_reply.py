import json

import pytest

from dgxlens.detect import findings_in
from dgxlens.records import Body, Exchange, Outcome
from dgxlens.wire import decode
from tests.detect.exchanges import kinds_of

CHAT = "/v1/chat/completions"
ASKED = {"messages": [{"role": "user", "content": "Hello."}], "input": "Hello."}


def answered(response, path=CHAT, request=ASKED, omitted=None, status=200, **details):
    body = Body(size=len(response), omitted=omitted)
    sent = Exchange(path=path, status=status, response_body=body, **details)
    return decode(sent, json.dumps(request).encode(), response.encode())


def ending_with(reason):
    return json.dumps({"choices": [{"message": {"content": "It is"}, "finish_reason": reason}]})


def encoded(name):
    return (("content-encoding", name),)


@pytest.mark.parametrize("path", [CHAT, "/v1/messages", "/v1/responses", "/invocations"])
@pytest.mark.parametrize(
    ("response", "fault"),
    [
        ("", "has no body"),
        ("<html>oops", "cannot be read"),
        ('{"choices": [{"mess', "cannot be read"),
        ("null", "cannot be read"),
        ("{}", "holds no answer"),
        ('{"choices": []}', "holds no answer"),
    ],
)
def test_a_200_that_is_no_reply_is_found_in_each_api(path, response, fault):
    (finding,) = findings_in(answered(response, path))
    assert (finding.kind, finding.message) == ("unusable-reply", f"The reply {fault}.")


@pytest.mark.parametrize(
    "exchange",
    [
        answered(ending_with("abort")),
        answered(ending_with("error")),
        answered(ending_with("stop"), response_headers=encoded("gzip")),
        answered("<html>oops", request=ASKED | {"stream": True}),
        answered("data: oops\n\n" * 2000),
    ],
)
def test_an_aborted_or_garbled_reply_is_unusable(exchange):
    assert kinds_of(exchange) == ["unusable-reply"]


def test_an_empty_stream_is_only_broken():
    assert kinds_of(answered("", request=ASKED | {"stream": True})) == ["stream-broken"]


@pytest.mark.parametrize(
    "exchange",
    [
        answered(ending_with("stop")),
        answered(ending_with(None)),
        answered("", omitted="bodies are off"),
        answered('{"choices": [{"mess', omitted="too large"),
        answered('{"choices": [{"mess', outcome=Outcome.ABANDONED),
        answered(json.dumps({"choices": [{}] * 20_000})),
        answered("?", response_headers=encoded("compress")),
        answered("<html>oops", status=502),
        answered("", "/health"),
        answered('{"data": []}', "/invocations", {"input": "Hello."}),
        answered('{"status": "queued"}', "/v1/responses", ASKED | {"background": True}),
    ],
)
def test_a_body_that_is_out_of_sight_or_needs_no_answer_is_fine(exchange):
    assert findings_in(exchange) == []
