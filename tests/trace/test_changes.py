from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from dgxlens.records import Message, ToolCall
from dgxlens.trace.changes import changes


def said(role, content, **fields):
    return Message(role=role, content=content, **fields)


def changed(before, after, reply=None):
    return tuple([(p.role, p.text) for p in side] for side in changes(before, reply, after))


def test_the_models_own_reply_is_no_news_however_the_client_respells_it():
    reply = said(
        "assistant", "Look.\n", calls=(ToolCall(id="1", name="f", arguments='{"b": 1, "a": 2}'),)
    )
    resent = said(
        "assistant", "Look.", calls=(ToolCall(id="x", name="f", arguments='{"a":2,"b":1}'),)
    )
    assert changed([], [resent, said("tool", "3")], reply) == ([("tool", "3")], [])


def test_a_reply_that_the_client_rewrote_is_news():
    assert changed([], [said("assistant", "No.")], said("assistant", "Yes.")) == (
        [("assistant", "No.")],
        [],
    )


def test_of_an_edited_message_only_the_changed_lines_come_and_leave():
    before = [said("system", "Be kind.\nIt is 9."), said("user", "<m>tea</m>\nHello")]
    after = [said("system", "Be kind.\nIt is 10."), said("user", "Hello")]
    assert changed(before, after) == (
        [("system", "It is 10.")],
        [("system", "It is 9."), ("user", "<m>tea</m>")],
    )


def test_reasoning_that_is_dropped_from_the_history_leaves():
    before = [said("assistant", "Yes.", reasoning="Why not?")]
    assert changed(before, [said("assistant", "Yes.")]) == ([], [("reasoning", "Why not?")])


def test_sizes_are_in_bytes():
    [came], _ = changes([], None, [said("user", "né")])
    assert came.size == 3


CONTEXTS = st.lists(st.builds(said, st.sampled_from(["user", "tool"]), st.sampled_from("abcd")))


@given(CONTEXTS, CONTEXTS)
def test_what_was_there_plus_what_came_less_what_left_is_what_is_there(before, after):
    came, left = map(Counter, changed(before, after))
    was, now = (Counter((m.role, m.content) for m in context) for context in (before, after))
    assert was + came == now + left
    assert not came & left
