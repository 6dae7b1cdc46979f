"""Nothing of the three APIs is dropped, glued or mislabelled on its way to the page."""

import json

import pytest

from tests.recorder.wirelog import ANSWER
from tests.web.pages import scenes
from tests.wire import dialects, traffic
from tests.wire.traffic import event, user

TEXTS = ("Oslo is 3", "5 is the hour")
RAN = [
    {"type": "mcp_call", "name": "drop_table", "arguments": "{}", "output": "dropped"},
    {"type": "web_search_call", "action": {"query": "weather in Oslo"}},
    {"type": "code_interpreter_call", "code": "print(6 * 7)"},
]


def picture(letter):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{letter * 4000}"}}


def responses_stream(items):
    for index, item in enumerate(items):
        yield event({"type": "response.output_item.added", "output_index": index, "item": {}})
        for part in item.get("content", ()):
            for piece in part["text"].partition(" "):
                yield event({"type": "response.output_text.delta", "delta": piece})
        yield event({"type": "response.output_item.done", "output_index": index, "item": item})
    yield event({"type": "response.completed", "response": {"status": "completed"}})


def messages_stream(blocks):
    for index, block in enumerate(blocks):
        yield event({"type": "content_block_start", "index": index, "content_block": block})
        yield event({"type": "content_block_stop", "index": index})
    yield event({"type": "message_delta", "delta": {"stop_reason": "end_turn"}})
    yield event({"type": "message_stop"})


@pytest.fixture
def shown(wirelog, look):
    def page(api, request, response=ANSWER):
        name = wirelog.send(json.dumps(request).encode(), response, target=f"/v1/{api}")
        return look(f"/exchanges/{name}")

    return page


@pytest.mark.parametrize("streamed", [False, True])
def test_responses_keeps_texts_apart_and_shows_what_the_server_ran(shown, wirelog, streamed):
    items = [*RAN, *({"type": "message", "content": [{"text": text}]} for text in TEXTS)]
    whole = json.dumps({"status": "completed", "output": items}).encode()

    page = shown("responses", {"input": "Hi"}, responses_stream(items) if streamed else whole)

    assert "\n".join(TEXTS) in page.words
    for words in ("mcp_call", "drop_table", "weather in Oslo", "print(6 * 7)"):
        assert words in page.text
        assert wirelog.ids(grep=words)
    assert not page.ids("finding-")


@pytest.mark.parametrize("streamed", [False, True])
def test_messages_keeps_blocks_apart(shown, streamed):
    blocks = [{"type": "thinking", "thinking": text} for text in ("One", "Two")]
    blocks += [{"type": "text", "text": text} for text in TEXTS]
    blocks += [{"type": "server_tool_use", "name": "web_search", "input": {"query": "fjords"}}]
    whole = json.dumps({"content": blocks}).encode()

    page = shown("messages", {"messages": []}, messages_stream(blocks) if streamed else whole)

    assert {"One\nTwo", "\n".join([*TEXTS, "[server_tool_use]"])} <= set(page.words)
    assert "fjords" in page.text


DOCUMENT = {"type": "document", "source": {"type": "text", "data": "Clause 9"}}
LEGACY = {"role": "assistant", "function_call": {"name": "lookup", "arguments": '{"q":1}'}}


@pytest.mark.parametrize(
    ("api", "request_", "words"),
    [
        ("messages", dialects.SEPARATE["messages"], "error Result of b {} done"),
        ("responses", dialects.SEPARATE["responses"], "Oslo is 3 5 is the hour"),
        ("responses", {"input": RAN}, "drop_table"),
        ("responses", {"input": "And?", "previous_response_id": "r"}, "the server keeps the"),
        ("messages", {"messages": [user([DOCUMENT])]}, "Clause 9"),
        ("chat/completions", {"messages": [user("Hi") | {"name": "ana"}]}, "userana"),
        ("chat/completions", {"messages": [LEGACY, {"role": "function"}]}, 'of lookup {"q":1}'),
        ("chat/completions", {"messages": [scenes.result(7, "Late")]}, "not in this request"),
        ("completions", {"prompt": [5, 6]}, "[token ids] [5,6]"),
        ("completions", {"prompt": [[5], [6]]}, "[token ids] [6]"),
    ],
)
def test_each_part_of_a_request_is_shown(shown, api, request_, words):
    assert words in shown(api, request_).text


def test_a_result_stands_with_its_own_call_when_an_id_comes_again(shown):
    history = [user("Tidy up"), scenes.calling(0, "cat a"), scenes.result(0, "Contents")]
    history += [scenes.calling(0, "rm a"), scenes.result(0, "Gone")]

    page = shown("chat/completions", {"messages": history})

    assert 'Result of exec {"command": "cat a"} Contents' in page.text
    assert 'Result of exec {"command": "rm a"} Gone' in page.text
    assert page.link("cat a").removeprefix("#message-") in page.ids("message-")


def changes_between(wirelog, look, *requests):
    names = [wirelog.send(each, headers={"x-session-id": "1"}) for each in requests]
    return look(f"/exchanges/{names[-1]}/changes").text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([user([picture("A")])], [user([picture("B")])]),
        ([user("if a:\n  b")], [user("if a:\n\n  b")]),
        ([user("one\ntwo")], [user("two\none")]),
        ([user("one"), user("two")], [user("two"), user("one")]),
    ],
)
def test_changes_denies_no_change(wirelog, look, before, after):
    before, after = traffic.request(*before), traffic.request(*after)

    assert "nothing new" not in changes_between(wirelog, look, before, after)
    assert "nothing new" in changes_between(wirelog, look, after)


def test_changes_names_a_tool_whose_schema_changed(wirelog, look):
    tools = [[{"name": "exec", "parameters": {"type": each}}] for each in ("object", "string")]

    text = changes_between(wirelog, look, *(traffic.request(user("Go"), tools=t) for t in tools))

    assert "~ 1 tool, with another description or other parameters exec" in text


def test_parallel_results_stand_under_their_calls_and_nowhere_else(wirelog, look):
    calls = [scenes.calling(number, f"cat {number}")["tool_calls"][0] for number in range(8)]
    said = {"role": "assistant", "tool_calls": calls}
    results = [scenes.result(number, f"File {number}") for number in reversed(range(8))]
    wirelog.send(traffic.request(user("Read")), traffic.whole(said))
    name = wirelog.send(traffic.request(user("Read"), said, *results))

    text = look(f"/conversations/{name}").text

    assert "earlier message" not in text
    assert all(f'"cat {number}"}} → 6 B File {number}' in text for number in range(8))
