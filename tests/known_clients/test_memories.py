import json

import pytest

from dgxlens.cli import main
from dgxlens.records import Message, ToolCall
from dgxlens.trace import MemoryFinder, memory_patterns, turns_of
from tests.known_clients.shapes import OpenClaw, calling, envelope, wrapped

ZEBRA, TEA = "The zebra volume fills on Fridays", "Ada takes tea"
AFTER = "<!-- /openclaw:attempt:STABLE -->\n## Temporal Context\nToday is Monday."
NEW_USER_FILE = """## /w/USER.md
# USER.md - About

Keep here what lasts.

Write each so:

```md
<!-- seen: DATE -->
- Prefer an example.
```

- Begin with a verb.

## Directives

Replace the example with your own.

<!-- seen: DATE -->

- Prefer ...
{}
## Related

- [More](/more)
"""
RULE = "═" * 40


def read(role, text):
    context = [Message(role=role, content=text)]
    return [each.text for each in MemoryFinder(memory_patterns()).memories_in(context)]


def written(tool, /, **arguments):
    calls = (ToolCall(name=tool, arguments=json.dumps(arguments)),)
    found = MemoryFinder(memory_patterns()).written_by(Message(role="assistant", calls=calls), [])
    return [each.text for each in found]


@pytest.mark.parametrize(
    ("role", "form"),
    [
        ("system", NEW_USER_FILE + AFTER),
        ("system", f"{RULE}\nMEMORY (your personal notes) [1%]\n{RULE}\n{{}}\n\n{RULE}\nRules"),
        ("system", "## /home/a/.qwen/memories/MEMORY.md\n\nNone so far.\n{}"),
        ("user", "Contents of /m/MEMORY.md (notes):\n\n# Index\n{}\n</system-reminder>\n- Hi"),
    ],
)
def test_a_fresh_workspace_has_no_memory_and_a_used_one_has(role, form):
    assert read(role, form.replace("{}", "")) == []
    bullet = "" if RULE in form else "- "
    assert read(role, form.replace("{}", bullet + ZEBRA)) == [ZEBRA]


def test_mem0_shows_what_it_has_and_its_instructions_are_no_memories():
    section = f"## Existing Memories\n{json.dumps([{'id': '0', 'text': ZEBRA}])}\n\n## New\nHi"
    assert (read("user", section), read("system", section)) == ([ZEBRA], [])


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write", {"path": "/w/memory/2026-12-30.md", "content": f"# Notes\n- {ZEBRA}\n"}),
        ("edit", {"path": "MEMORY.md", "edits": [{"oldText": TEA, "newText": f"{TEA}\n{ZEBRA}"}]}),
        (
            "apply_patch",
            {"input": f"*** Update File: MEMORY.md\n {TEA}\n+- {ZEBRA}\n*** End"},
        ),
        ("exec", {"command": f"echo '- {ZEBRA}' >> MEMORY.md"}),
        ("tool_call", {"id": "memory_add", "args": {"facts": [ZEBRA]}}),
        ("memory", {"action": "add", "content": ZEBRA}),
        (
            "Write",
            {"file_path": "/a/.claude/p/memory/z.md", "content": f"---\nid: z\n---\n{ZEBRA}"},
        ),
    ],
)
def test_a_call_that_writes_a_memory(tool, arguments):
    assert written(tool, **arguments) == [ZEBRA]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("write", {"path": "README.md", "content": f"- {ZEBRA}, says MEMORY.md"}),
        ("write", {"path": "NOT_MEMORY.md", "content": ZEBRA}),
        ("apply_patch", {"input": f"*** Update File: notes.md\n+- {ZEBRA}\n*** End Patch"}),
        ("exec", {"command": f"echo '{ZEBRA}' | grep -f - MEMORY.md"}),
        ("memory", {"action": "remove", "old_text": ZEBRA}),
    ],
)
def test_a_call_that_writes_none(tool, arguments):
    assert written(tool, **arguments) == []


def test_mem0s_answer_is_what_it_writes():
    def extracted(answer):
        reply = Message(role="assistant", content=json.dumps(answer))
        return [each.text for each in MemoryFinder(memory_patterns()).written_by(reply, [])]

    assert extracted({"memory": [{"id": "0", "text": ZEBRA}]}) == [ZEBRA]
    assert extracted({"posts": [{"text": ZEBRA}]}) == []


def test_a_trace_sees_through_the_wrapper_and_says_who_wrote_a_memory(wirelog, capsys):
    ops = OpenClaw(wirelog, "ops", files=f"## /w/MEMORY.md\n- {TEA}\n{AFTER}")
    wrote = ops.ask("Note it", calling("write", path="MEMORY.md", content=f"- {TEA}\n- {ZEBRA}"))
    other = OpenClaw(wirelog, "main")
    searched = other.ask("Which volume?", wrapped("memory_search", query="volume"))
    hits = {"results": [{"path": "MEMORY.md", "snippet": f"# Notes\n- {ZEBRA}"}]}
    had = other.answer(envelope("memory_search", hits))

    (call,) = turns_of([searched, had], MemoryFinder(memory_patterns()))[0].calls
    assert (call.name, call.through) == ("memory_search", "tool_call")
    assert json.loads(call.result.text) == hits

    def trace(*words):
        assert main(["trace", "--data", str(wirelog.data), "--memory", *words]) == 0
        return capsys.readouterr().out

    lines = map(json.loads, trace("zebra", "--format", "json").splitlines())
    found = [(each["id"], len(each["memories"]), len(each["memories_written"])) for each in lines]
    assert found == [(wrote.id, 0, 1), (had.id, 1, 0)]
    assert f"written by    ops in {wrote.id}" in trace("zebra")
    assert "written by    no turn" in trace("tea")
