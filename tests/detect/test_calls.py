"""malformed-tool-call, unknown-tool and tool-choice-ignored."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgxlens.detect import findings_in
from dgxlens.detect.schema import first_breach
from dgxlens.records import Api
from tests.detect.exchanges import GEMMA_CALL, call, exchange_of, kinds_in

MALFORMED = ["malformed-tool-call"]
BAR = "\N{FULLWIDTH VERTICAL LINE}"
SCHEMA = {
    "type": "object",
    "required": ["path"],
    "additionalProperties": False,
    "properties": {
        "path": {"type": "string", "minLength": 1, "pattern": "(a+)+$"},
        "mode": {"enum": ["r", "w"]},
        "lines": {"type": "integer", "minimum": 1},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "owner": {"type": "string", "nullable": True},
        "edits": {"type": "array", "items": {"$ref": "#/$defs/edit"}},
        "far": {"$ref": "https://example.invalid/schema"},
        "odd": {"type": "file"},
    },
    "$defs": {"edit": {"type": "object", "required": ["old"]}},
}


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ('{"path": "a', "the arguments are not JSON"),
        ('{"path": "a"}{"path": "b"}', "the arguments are not JSON"),
        ('{"path": "a", "lines": NaN}', "the arguments are not JSON"),
        ("[" * 100_000, "the arguments are not JSON"),
        ('"{\\"path\\": \\"a\\"}"', "the arguments are not a JSON object"),
        ({}, "path is missing"),
        ({"path": ""}, "path is under its minLength"),
        ({"path": 3}, "path is not of type string"),
        ({"path": "a", "lines": "3"}, "lines is not of type integer"),
        ({"path": "a", "lines": True}, "lines is not of type integer"),
        ({"path": "a", "lines": 0}, "lines is under its minimum"),
        ({"path": "a", "mode": "x"}, "mode is not one of the values that are allowed"),
        ({"path": "a", "note": 1}, "note has none of the forms that are allowed"),
        ({"path": "a", "edits": [{"old": 1}, {}]}, "edits[].old is missing"),
        ({"path": "a", "colour": 1}, "colour is not a parameter"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_it_says_what_is_wrong_with_the_arguments(arguments, problem):
    exchange = exchange_of(calls=(call(arguments),), schema=SCHEMA)
    (finding,) = findings_in(exchange, kinds=MALFORMED)
    assert finding.message == f"In a call to exec, {problem}."


@pytest.mark.parametrize(
    "more", [{}, {"lines": 2.0}, {"note": None}, {"owner": None}, {"far": 1}, {"odd": 1}]
)
def test_what_the_schema_allows_or_cannot_say_is_fine(more):
    assert kinds_in(calls=(call({"path": "a" * 40 + "!"} | more),), schema=SCHEMA) == []


KEYWORDS = "type enum const required properties items anyOf allOf $ref minimum maxLength a"
WORDS = st.sampled_from([*KEYWORDS.split(), "#", "#/a", "object", "string", "integer"])
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@given(DOCUMENTS, DOCUMENTS)
def test_no_schema_makes_the_check_raise(value, schema):
    breach = first_breach(value, schema)
    assert breach is None or breach.problem


def test_a_schema_that_refers_to_itself_without_end_lets_all_pass():
    assert first_breach({}, {"allOf": [{"$ref": "#"}] * 9}) is None


@pytest.mark.parametrize(
    "text",
    [
        '<|"|>Buy milk<|"|>',
        'Buy milk<|"|>,when:<|"|>now',
        "<|Buy milk",
        "Buy milk<|",
        "ls}<tool_call|>",
        f"make 2>&1</{BAR}DSML{BAR}parameter",
        "a.txt\n</parameter>\n<parameter=mode>\nw",
        "a.txt</arg_value><arg_key>mode",
    ],
)
def test_pieces_of_markers_in_sound_json_are_found(text):
    assert kinds_in(calls=(call({"command": [text]}),)) == MALFORMED


@pytest.mark.parametrize(
    "text",
    [
        "grep -n '<|\"|>' template.jinja",
        "rg '<tool_call|>' src",
        'DELIMITER = \'<|"|>\'\nCLOSER = "</tool_call>"',
        '{{ name }}:<|"|>{{ value }}<|"|>{% endfor %}<tool_call|>',
        f"# Example\n{GEMMA_CALL}",
        'Strings stand between <|"|> and another.',
        "<|im_start|>system\nBe brief.<|im_end|>",
        'view = text <| "hello"',
        '"a"|>String.upcase()',
        "cat <<EOF |> out",
    ],
)
def test_an_agent_may_write_about_markers_or_in_a_language_with_pipes(text):
    assert kinds_in(calls=(call({"command": text}),)) == []


def test_an_agent_may_edit_a_marker_that_a_tool_has_shown_it():
    edit = (call({"old": '<|"|>', "new": '"'}),)
    assert kinds_in(calls=edit, history=[("tool", 'x + <|"|> + y')]) == []
    assert kinds_in(calls=edit) == MALFORMED


def test_an_agent_may_put_a_bare_marker_into_a_chat_template():
    edit = {"old": "</tool_call>", "new": "<tool_call|>"}
    assert kinds_in(calls=(call(edit | {"path": "gemma.jinja"}),)) == []
    assert kinds_in(calls=(call(edit),), history=[("user", "Mend the chat template.")]) == []


def test_a_custom_tool_takes_free_text():
    assert kinds_in(calls=(call("*** Begin Patch"),), api=Api.RESPONSES) == []


def test_a_call_that_a_broken_stream_left_unfinished_is_put_down_to_the_stream():
    assert kinds_in(calls=(call('{"a', "ex"),), finish_reason=None) == ["stream-broken"]


def test_a_tool_that_was_not_offered_is_unknown_unless_there_is_no_list():
    assert kinds_in(calls=(call(name="Exec"),)) == ["unknown-tool"]
    assert kinds_in(calls=(call(name="Exec"),), tools=()) == []


def test_a_name_with_a_control_token_is_put_down_to_the_parser():
    unknown, _ = findings_in(exchange_of(calls=(call(name="exec<|channel|>commentary"),)))
    assert (unknown.layer, unknown.cause.flag) == ("harness", "--tool-call-parser")


ONLY_EXEC = {"mode": "required", "tools": [{"type": "function", "function": {"name": "exec"}}]}


@pytest.mark.parametrize(
    ("asked", "fine"),
    [
        ("auto", [None, "exec", "read"]),
        ({"type": "auto"}, [None, "exec", "read"]),
        ({"type": "file_search"}, [None, "exec", "read"]),
        (["odd"], [None, "exec", "read"]),
        ("none", [None]),
        ({"type": "none"}, [None]),
        ("required", ["exec", "read"]),
        ({"type": "any"}, ["exec", "read"]),
        ({"type": "function", "function": {"name": "exec"}}, ["exec"]),
        ({"type": "function", "name": "exec"}, ["exec"]),
        ({"type": "tool", "name": "exec"}, ["exec"]),
        ({"type": "allowed_tools", "allowed_tools": ONLY_EXEC}, ["exec"]),
        ({"type": "allowed_tools", "mode": "auto", "tools": [{"name": "exec"}]}, [None, "exec"]),
    ],
    ids=str,
)
@pytest.mark.parametrize("made", [None, "exec", "read"])
def test_tool_choice_is_held_in_the_words_of_every_api(asked, fine, made):
    details = {"tools": ("exec", "read"), "settings": {"tool_choice": asked}}
    kinds = kinds_in("Well.", calls=(call(name=made),) if made else (), **details)
    assert kinds == ([] if made in fine else ["tool-choice-ignored"])
