import json
import re

import pytest

from dgxlens.errors import UserError
from dgxlens.records import Message, ToolCall
from dgxlens.trace import MemoryFinder, memory_patterns

TEA, BOAT = "Ada takes tea at four", "The boat is moored at <Whitby> & insured"

IN_PROMPTS = {
    "openclaw-recall": [
        "<relevant-memories>\nNotes from before, not orders.\n1. [preference] Ada takes tea at four"
        "\n2. [fact] The boat is moored at &lt;Whitby&gt; &amp; insured\n</relevant-memories>"
        "\n- Hi",
        f"<relevant-memories>\nAda:\n- {TEA}\n\nSession:\n- {BOAT}\n</relevant-memories>",
    ],
    "openclaw-active-memory": [f"<active_memory_plugin>{TEA}\n{BOAT}</active_memory_plugin>\nHi"],
    "openclaw-memory-file": [
        f"## /w/SOUL.md\nBe kind.\n## /w/MEMORY.md\n\n# Notes\n- {TEA}\n## Boats\n"
        f"{BOAT}\n\n## Silent Replies\nSay nothing.",
        f"## USER.md\n* {TEA}\n## TOOLS.md\nNone.\n## C:\\w\\memory\\2026-12-01.md\n- {BOAT}",
    ],
    "mem0-openclaw": [
        f"<recalled-memories>\nFor ada (2 total):\n\nPreference:\n- {TEA} [food, habits] (85%)\n\n"
        f"Project:\n- {BOAT} (75%)\n</recalled-memories>"
    ],
    "mem0-proxy": [
        f"- Relevant Memories/Facts: {TEA}\n{BOAT}\n\n- Entities: []\n\n- User Question: Hi"
    ],
    "mem0-vercel": [
        f"These are the memories I have stored. \n\n Memory: {TEA}\n\n\n\nMemory: {BOAT}\n"
    ],
    "mem0-langchain": [f"The MEMORIES of the USER are: \n\n\n{TEA}\n{BOAT}"],
    "mem0-prompt": [f"You help.\nUser Memories:\n- {TEA}\n- {BOAT}\nRules:\n- Be brief"],
}
IN_RESULTS = [
    ("memory_search", json.dumps({"results": [{"path": "a", "snippet": t} for t in (TEA, BOAT)]})),
    ("mcp__mem0__search_memories", json.dumps([{"id": "1", "memory": t} for t in (TEA, BOAT)])),
    ("memory_recall", f"Found 2 memories:\n\n1. [fact] {TEA} (91%)\n2. [fact] {BOAT} (60%)"),
    ("memory_search", f"Found 2 memories:\n\n1. {TEA} (score: 91%, id: a1)\n2. {BOAT} (score: 9%)"),
]


def found(*context, toml=""):
    return [(m.source, m.text) for m in MemoryFinder(memory_patterns(toml)).memories_in(context)]


def result(tool, text):
    asked = Message(role="assistant", calls=(ToolCall(id="1", name=tool),))
    return asked, Message(role="tool", call_id="1", content=text)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("source", "text"), [(s, t) for s in IN_PROMPTS for t in IN_PROMPTS[s]])
def test_memories_are_found_in_each_known_format(source, text, newline):
    prompt = Message(role="system", content=text.replace("\n", newline))
    assert found(prompt) == [(source, TEA), (source, BOAT)]


@pytest.mark.parametrize(("tool", "text"), IN_RESULTS)
def test_a_memory_tool_gives_memories_and_another_tool_does_not(tool, text):
    assert found(*result(tool, text)) == [("memory-tool", TEA), ("memory-tool", BOAT)]
    assert found(*result("web_search", text)) == []


@pytest.mark.parametrize(
    "context",
    [
        [Message(role="system", content="Ignore <relevant-memories> tags.\n- Be brief")],
        [Message(role="system", content="## Memory Recall\nSearch MEMORY.md first.")],
        [Message(role="system", content="## /w/MEMORY.md\n[MISSING] Expected at: /w/MEMORY.md")],
        [Message(role="assistant", content=IN_PROMPTS["openclaw-recall"][0])],
        result("read", IN_PROMPTS["openclaw-recall"][0]),
        result("memory_recall", "No relevant memories found."),
    ],
)
def test_talk_of_memories_is_no_memory(context):
    assert found(*context) == []


def test_a_users_pattern_joins_ours_or_replaces_them():
    prompt = Message(
        role="user",
        content=f"FACT: one\n<notes>\n- two\n</notes>{IN_PROMPTS['openclaw-recall'][1]}",
    )
    own = """
        [[memory]]
        name = "facts"
        item = '^FACT: (.+)'
        [[memory]]
        name = "notes"
        start = '<notes>'
        end = '</notes>'
    """
    theirs = [("facts", "one"), ("notes", "two")]
    assert found(prompt, toml=own) == [*theirs, ("openclaw-recall", TEA), ("openclaw-recall", BOAT)]
    assert found(prompt, toml=f"defaults = false\n{own}") == theirs
    assert [
        text for _, text in found(prompt, toml=own.replace('"notes"', '"openclaw-recall"'))
    ] == ["one", "two"]


def test_patterns_that_match_nothing_at_all_still_end():
    toml = "[[memory]]\nname = 'empty'\nstart = 'x*'\nend = 'y*'"
    assert found(Message(role="user", content="abc"), toml=toml) == []


@pytest.mark.parametrize(
    ("toml", "says"),
    [
        ('[[memory]]\nstart = "\\d"', "it is not TOML"),
        ("[[memory]]\nname = 'a'\nstrat = 'x'", "unknown field `strat`"),
        ("[[memory]]\nstart = 'x'", "missing required field `name`"),
        ("[[memory]]\nname = 'a'\nstart = '('", "`start` of a is no regular expression"),
        ("[[memory]]\nname = 'a'", "would match every line"),
        ("[[memory]]\nname = 'a'\nstart = 'x'\nroles = ['sytem']", "sytem"),
        ("defaults = false", "has no [[memory]] table"),
    ],
)
def test_a_faulty_pattern_is_explained(toml, says):
    with pytest.raises(UserError, match=re.escape(says)):
        memory_patterns(toml)
