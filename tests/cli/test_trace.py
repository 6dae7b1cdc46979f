import re
import textwrap

import pytest
from msgspec.structs import replace

from dgxlens import spool
from dgxlens.cli import trace
from tests.detect.stuck.runs import answer, call, together
from tests.web.admin import TOKEN, admin_port
from tests.wire import dialects, traffic

MEMORY = "Ada's disk is /data & nearly full"
RECALL = (
    "<relevant-memories>\n1. [fact] Ada&#39;s disk is /data &amp; nearly full\n</relevant-memories>"
)
LOOK, *SEEN = together(("exec", "97% used", {"command": "df"}), ("exec", "née", {"command": "id"}))
TURNS = [
    [replace(LOOK, reasoning="Look before acting."), *reversed(SEEN)],
    answer("It is nearly full.", "Clear it."),
    call("exec", "", command="rm -r /data/tmp"),
]


def send(
    wirelog, api="chat", turns=TURNS, task=f"{RECALL}\nHow is the disk?", agent="ops", **options
):
    return [
        wirelog.send(*bodies, target=dialects.PATHS[api], agent=agent)
        for bodies in dialects.bodies(api, turns, task, **options)
    ]


def texts(passages):
    return [passage["text"] for passage in passages]


@pytest.mark.parametrize("api", dialects.PATHS)
def test_a_conversation_reads_the_same_in_every_api(local, wirelog, api):
    ids = send(wirelog, api)
    first, second, third = local("trace", ids[1], "--format", "json").records
    assert [turn["id"] for turn in (first, second, third)] == ids
    assert [passage["role"] for passage in first["came"]] == ["system", "user"]
    assert first["reasoning"] == "Look before acting."
    assert [each["result"] for each in first["calls"]] == [
        {"size": 8, "text": "97% used"},
        {"size": 4, "text": "née"},
    ]
    assert (texts(second["came"]), texts(third["came"])) == (["née", "97% used"], ["Clear it."])
    assert second["left"] == third["left"] == []
    assert third["calls"][0]["result"] is None
    assert (
        third["memories"]
        == first["memories_came"]
        == [{"source": "openclaw-recall", "text": MEMORY}]
    )
    assert third["memories_came"] == []


def test_the_text_tells_the_story(local, wirelog):
    rows = [" ".join(row.split()) for row in local("trace", send(wirelog)[0]).out.splitlines()]
    assert re.fullmatch(r"Conversation \w{12} ops on spark, 3 turns", rows[0])
    story = [
        f"+ memory {MEMORY} (openclaw-recall)",
        "reasoning Look before acting.",
        'call exec {"command": "df"}',
        "result 8 bytes: 97% used",
        "+ tool 8 bytes",
        "content It is nearly full.",
        "+ user 9 bytes: Clear it.",
        "result none in the log",
    ]
    assert [row for row in rows if row in story] == story


def test_trimmed_messages_and_their_memories_leave(local, wirelog):
    turns = [call("memory_recall", f"1. [fact] {MEMORY}", query="disk"), *TURNS[1:]]
    ids = send(wirelog, turns=turns, task="Hello", keep=1)
    last = local("trace", ids[0], "--format", "json").records[-1]
    assert [passage["role"] for passage in last["left"]] == ["assistant", "tool"]
    assert (last["memories"], texts(last["memories_left"])) == ([], [MEMORY])
    assert local("trace", "--memory", "nearly full", "--format", "json").ids == [ids[1]]


def test_tools_that_come_and_go_are_shown(local, wirelog):
    history = [traffic.user("Hi"), traffic.assistant("Hello to you."), traffic.user("More")]
    name = wirelog.send(traffic.request(history[0], tools=[traffic.EXEC]))
    wirelog.send(traffic.request(*history))
    first, second = local("trace", name, "--format", "json").records
    assert first["tools_came"] == second["tools_left"] == ["exec"]


def test_a_retry_is_compared_with_the_turn_that_it_continues(local, wirelog):
    opening, (request, response), _ = dialects.bodies("chat", TURNS)
    name = wirelog.send(*opening)
    wirelog.send(request, b'{"error": "down"}', status=502, ending=spool.Ending.NO_REPLY)
    wirelog.send(request, response)
    _, failed, retry = local("trace", name, "--format", "json").records
    assert (failed["error"], retry["after"], retry["came"]) == ("down", 1, failed["came"])
    assert re.search(r"continues +turn 1", local("trace", name).out)


def test_what_the_log_cannot_tell_is_said(local, wirelog):
    *_, last = dialects.bodies("stored responses", TURNS)
    assert (
        "only the server has it" in local("trace", wirelog.send(*last, target="/v1/responses")).out
    )
    unkept = wirelog.send(bodies=False, headers={"X-Session-Id": "s"})
    assert "the context: bodies-off" in local("trace", unkept).out


def test_filters_choose_turns_without_changing_them(local, wirelog):
    send(wirelog, turns=[call("search", "No results.", query="tides")] * 7)
    conversation = wirelog.entries()[0].conversation
    whole = local("trace", conversation, "--format", "json").records
    assert (
        local("trace", conversation, "--finding", "stuck", "--format", "json").records == whole[5:]
    )


def test_one_query_finds_the_turns_and_agents_that_had_a_memory(local, wirelog):
    had = [name for api in dialects.PATHS for name in send(wirelog, api, agent=api)]
    send(wirelog, task=f"Is it true that {MEMORY}?", agent="asker")
    send(wirelog, task=RECALL.replace("full", "empty"), agent="other")
    asked = "trace", "--memory", "ADA'S disk is /data &  nearly full"
    assert local(*asked, "--format", "json").ids == had
    assert local(*asked, "--agent", "messages", "--format", "json").ids == had[3:6]
    ran = local("trace", "--memory", MEMORY)
    assert re.findall(r"  (.+): 3 turns in 1 conversation", ran.out) == list(dialects.PATHS)
    assert "3 other turns had this text in context, but not as a memory" in ran.err
    assert "the log covers" in ran.err


def test_a_memory_that_nobody_had_is_said_to_be_absent(local, wirelog):
    send(wirelog)
    wirelog.send(bodies=False)
    for text in ("elephants", "象"):
        ran = local("trace", "--memory", text)
        assert (ran.status, ran.out) == (0, "")
        assert "no turn had such a memory" in ran.err
        assert "1 exchange could not be searched" in ran.err


def test_the_admin_port_gives_the_same_answers(local, dgxlens, wirelog, monkeypatch):
    name = send(wirelog)[0]
    monkeypatch.setenv("DGXLENS_TOKEN", TOKEN)
    with admin_port(wirelog.data) as url:
        for words in ([name], ["--memory", "nearly full"]):
            assert local("trace", *words).out == dgxlens("trace", *words, "--url", url).out != ""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_patterns_of_the_docs_work_however_they_are_saved(
    local, wirelog, tmp_path, monkeypatch, encoding
):
    example = textwrap.dedent(re.search(r"(?s)\n    \[\[memory.*?\n(?=\S)", trace.__doc__)[0])
    file = tmp_path / "memories.toml"
    file.write_text(example, encoding, newline="\r\n")
    ids = send(wirelog, task="<notes>\n- Likes tea\n</notes>")
    assert local("trace", "--memory", "tea", "--format", "json").ids == []
    monkeypatch.setenv("DGXLENS_MEMORY_PATTERNS", str(file))
    assert local("trace", "--memory", "tea", "--format", "json").ids == ids


def test_nothing_that_was_said_can_drive_the_terminal(local, wirelog):
    hostile = "\x1b[2J\u202e tea"
    turns = [call(hostile, hostile, a=hostile), answer(hostile, hostile)]
    name = send(wirelog, turns=turns, task=f"User Memories:\n- {hostile}")[0]
    for words in ([name], [name, "--full"], ["--memory", "tea"]):
        out = local("trace", *words).out
        assert "\\x1b[2J" in out
        assert not {"\x1b", "\u202e"} & set(out)


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["yesterday"], "is not an id"),
        (["abc-1"], "no exchange has the id"),
        (["0" * 12], "the log has no conversation"),
        (["--memory", " "], "is blank"),
        (["--memory", "x", "--memory-patterns", "absent.toml"], "cannot use the memory patterns"),
    ],
)
def test_what_cannot_be_traced_is_explained(local, words, says):
    ran = local("trace", *words)
    assert (ran.status, ran.out) == (2, "")
    assert says in ran.err
