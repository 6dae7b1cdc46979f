import pytest

from dgxlens.detect import findings_in
from dgxlens.records import Api, Evidence, ToolCall
from dgxlens_lint.knowledge import families
from tests.detect.exchanges import GEMMA_CALL, call, exchange_of, kinds_in, leaks_in

LEAKED = ["tool-call-leaked"]
JSON_CALL = '{"name": "exec", "arguments": {"command": "ls"}}'
BAR = "\N{FULLWIDTH VERTICAL LINE}"


def wide(text):
    return text.replace("|", BAR)


MARKED = {
    "gemma": GEMMA_CALL,
    "gemma without the word call": "<|tool_call>:exec{command:ls}<tool_call|>",
    "hermes": f"<tool_call>\n{JSON_CALL}\n</tool_call>",
    "qwen xml": "<tool_call>\n<function=exec>\n<parameter=command>\nls\n</parameter>\n"
    "</function>\n</tool_call>",
    "qwen xml without its wrapper": "<function=exec>\n<parameter=command>ls</parameter></function>",
    "deepseek v3": wide(
        "<|tool▁calls▁begin|><|tool▁call▁begin|>function<|tool▁sep|>exec\n"
        '```json\n{"command": "ls"}\n```<|tool▁call▁end|><|tool▁calls▁end|>'
    ),
    "deepseek v3.1": wide(
        '<|tool▁calls▁begin|><|tool▁call▁begin|>exec<|tool▁sep|>{"command": "ls"}<|tool▁call▁end|>'
    ),
    "deepseek dsml": wide(
        '<|DSML|tool_calls>\n<|DSML|invoke name="exec">\n</|DSML|invoke>\n</|DSML|tool_calls>'
    ),
    "glm": "<tool_call>exec\n<arg_key>command</arg_key>\n<arg_value>ls</arg_value>\n</tool_call>",
    "lfm2": '<|tool_call_start|>[exec(command="ls")]<|tool_call_end|>',
    "seed": "<seed:tool_call>\n<function=exec>\n</function>\n</seed:tool_call>",
    "dots": '<dots_function_call>\n<invoke name="exec">\n</invoke>\n</dots_function_call>',
    "internlm": f"<|action_start|><|plugin|>{JSON_CALL}<|action_end|>",
    "llama 3": '<|python_tag|>{"name": "exec", "parameters": {"command": "ls"}}',
    "llama 4": '<|python_start|>[exec(command="ls")]<|python_end|>',
    "mistral as a list": f"[TOOL_CALLS] [{JSON_CALL}]",
    "mistral by name": '[TOOL_CALLS]exec[ARGS]{"command": "ls"}',
    "kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.exec:0"
    '<|tool_call_argument_begin|>{"command": "ls"}<|tool_call_end|><|tool_calls_section_end|>',
    "minimax m2": '<minimax:tool_call>\n<invoke name="exec">\n<parameter name="command">ls'
    "</parameter>\n</invoke>\n</minimax:tool_call>",
    "minimax m3": ']<]minimax[>[<tool_call>\n]<]minimax[>[<invoke name="exec">'
    "]<]minimax[>[</invoke>\n]<]minimax[>[</tool_call>",
}
STRIPPED = {
    "gemma": "call:exec{command:ls}",
    "gemma after prose": "Let me look at the filescall:exec{command:ls}",
    "gpt-oss": 'assistantcommentary to=functions.exec json{"command": "ls"}',
    "gpt-oss with its channel": '<|channel|>commentary to=functions.exec<|message|>{"a": 1}',
    "llama 3": '{"name": "exec", "parameters": {"command": "ls"}}',
    "llama 3 with a type": '{"type": "function", "name": "exec", "parameters": {"command": "ls"}}',
    "as the API nests it": f'{{"type": "function", "function": {JSON_CALL}}}',
    "with its name last": '{"arguments": {"name": "search"}, "name": "exec"}',
    "llama 4": '[exec(command="ls")]',
    "mistral as a list": f"[{JSON_CALL}]",
    "mistral by name": 'exec{"command": "ls"}',
    "kimi": 'functions.exec:0{"command": "ls"}',
}


@pytest.mark.parametrize("family", families(), ids=lambda family: family.name)
def test_the_samples_cover_each_family_that_has_markers(family):
    if family.markers.tool_call:
        assert any(m in text for m in family.markers.tool_call for text in MARKED.values())
    assert leaks_in(MARKED["hermes"], model=family.name) == LEAKED


@pytest.mark.parametrize("field", ["content", "reasoning"])
@pytest.mark.parametrize(
    ("before", "after"), [("", ""), ("I will look.", ""), ("One moment.\n\n", "\nThat will tell.")]
)
@pytest.mark.parametrize("call", MARKED.values(), ids=MARKED)
def test_a_marked_call_is_found_and_cited_from_its_start(call, before, after, field):
    (finding,) = findings_in(
        exchange_of(**{field: before + call + after}, model="main"), kinds=LEAKED
    )
    assert finding.message == f"A call to exec reached the client as text in the {field}."
    assert finding.evidence == Evidence(text=(call + after)[:200], field=field, offset=len(before))


@pytest.mark.parametrize("call", MARKED.values(), ids=MARKED)
def test_a_marked_call_to_a_tool_that_was_never_offered_is_found(call):
    assert leaks_in(call, tools=()) == LEAKED


@pytest.mark.parametrize("call", STRIPPED.values(), ids=STRIPPED)
def test_a_stripped_call_counts_only_if_its_tool_was_offered(call):
    assert leaks_in(call) == LEAKED
    assert leaks_in(call, tools=("search",)) == []


@pytest.mark.parametrize("call", [*MARKED.values(), *STRIPPED.values()])
def test_a_call_in_a_code_block_is_an_example(call):
    assert kinds_in(f"A call looks so:\n\n````\n{call}\n````") == []


@pytest.mark.parametrize(
    "before",
    ["Plan:\n\n    *   List the files.", 'You said "look', "A lone ` here. ", "```\nx\n```"],
)
def test_text_that_only_resembles_a_quotation_hides_no_call(before):
    assert leaks_in(before + GEMMA_CALL) == LEAKED


def test_a_call_that_is_cut_short_is_found():
    assert leaks_in("<|tool_call>call:exec", finish_reason="length") == LEAKED


def test_a_call_beside_a_parsed_one_is_found():
    assert leaks_in(GEMMA_CALL, calls=(ToolCall(id="1", name="exec"),)) == LEAKED


def test_a_call_drafted_in_reasoning_and_then_made_is_fine():
    assert leaks_in(reasoning=GEMMA_CALL, calls=(ToolCall(id="1", name="exec"),)) == []


@pytest.mark.parametrize("role", ["system", "user", "assistant", "tool"])
def test_an_earlier_leak_in_the_history_does_not_hide_the_next(role):
    history = [(role, f"Remembered: {GEMMA_CALL}"), ("user", "Try again.")]
    assert leaks_in(f"Trying again.{GEMMA_CALL}", history=history) == LEAKED


def test_a_call_with_prose_after_it_is_excused_by_a_user_but_not_by_the_model():
    reply = f"Here it is.\n{GEMMA_CALL}\nThat call was not parsed."
    assert kinds_in(reply, history=[("user", "What is <|tool_call>?")]) == []
    assert leaks_in(reply, history=[("assistant", GEMMA_CALL)]) == LEAKED


@pytest.mark.parametrize(
    "reply",
    [
        "Gemma opens a call with <|tool_call> and closes it with <tool_call|>",
        "<|tool_call> is a control token. It comes before a tool such as exec.",
        "It wraps each one in <tool_call></tool_call> tags.",
        "It writes <tool_call>...</tool_call> and then stops, so that exec can run.",
        f"You would see `{GEMMA_CALL}`",
        f"You wrote:\n> {GEMMA_CALL}",
        f"For example:\n\n    {GEMMA_CALL}",
        '{"type": "function", "name": "exec", "parameters": {"type": "object"}}',
        '{"arguments": {"name": "exec"}, "name": "widget"}',
        '{"example": "<|tool_call>call:exec{command:ls}<tool_call|>"}',
        "{%- for c in calls -%}\n{{- '<|tool_call>call:' + c.name + '{' -}}\n{%- endfor -%}",
        "{{- '<tool_call>\\n{\"name\": \"' + c.name }}\n{{- '}\\n</tool_call>' }}",
        'Hermes writes <tool_call>{"name": "get_time"}</tool_call> for a call with no arguments.',
        "I will call: exec {when you agree}",
        '{"name": "widget", "parameters": {"width": 3}}',
        "[exec](https://example.com/exec) is a link.",
        "| token | use |\n|---|---|\n" + "| <|tool_call> | opens a call |\n" * 500,
    ],
    ids=lambda reply: reply[:40],
)
def test_talk_about_calls_is_fine(reply):
    assert kinds_in(reply) == []


@pytest.mark.parametrize("reply", ["<|tool_call>", "The disk is half full.<tool_call|>"])
def test_a_stray_marker_is_a_control_token_and_no_call(reply):
    assert kinds_in(reply) == ["control-token-leaked"]


@pytest.mark.parametrize("reply", [f"Like this: {GEMMA_CALL}", f"{GEMMA_CALL} is a whole call."])
def test_an_example_with_a_real_tool_is_fine_only_right_after_the_question(reply):
    asked = [("user", "What does <|tool_call> mean?")]
    assert kinds_in(reply, history=asked) == []
    assert leaks_in(GEMMA_CALL, history=asked) == LEAKED
    assert leaks_in(reply, history=[*asked, ("assistant", "A call."), ("user", "Go on.")]) == LEAKED


def test_an_echo_that_the_user_asked_for_is_fine():
    assert kinds_in(GEMMA_CALL, history=[("user", f"Say exactly: {GEMMA_CALL}")]) == []


def test_a_harness_that_asks_for_calls_as_text_is_fine():
    history = [("system", "To use a tool, answer with <tool_call>JSON</tool_call>.")]
    assert kinds_in(MARKED["hermes"], history=history, tools=()) == []


def test_an_agent_that_writes_a_template_through_a_tool_is_fine():
    edit = call({"command": f"echo {GEMMA_CALL} >> chat.jinja"})
    assert kinds_in("I am editing the template.", calls=(edit,)) == []


def test_a_raw_completion_is_meant_to_be_raw():
    assert kinds_in(GEMMA_CALL, api=Api.COMPLETIONS) == []


@pytest.mark.parametrize("before", ["Running:\n```sh\nls\n", "~~~\n", "You wrote:\n> list files"])
@pytest.mark.parametrize("call", [call for call in MARKED.values() if "```" not in call])
def test_a_call_that_ends_the_reply_breaks_out_of_an_open_quotation(call, before):
    assert leaks_in(before + call) == LEAKED


@pytest.mark.parametrize(
    "change",
    [
        {"finish_reason": "length"},
        {"tools": ("search",)},
        {"history": [("tool", f"The log holds {GEMMA_CALL}")]},
        {"content": f"So:\n```\n{GEMMA_CALL}\nand so on"},
        {"content": "So:\n```\ncall:exec{command:ls}"},
        {"content": f"> It said {GEMMA_CALL}\n\nSee the log [1]"},
    ],
    ids=str,
)
def test_an_example_in_an_open_quotation_is_fine(change):
    assert leaks_in(**{"content": f"So:\n```\n{GEMMA_CALL}"} | change) == []


@pytest.mark.parametrize("shape", ["It writes {} and the parser takes it out.", "它会写{}来调用。"])
@pytest.mark.parametrize("call", [*MARKED.values(), STRIPPED["gemma"]])
def test_a_call_inside_a_sentence_is_an_explanation(call, shape):
    assert leaks_in(shape.format(call)) == []


@pytest.mark.parametrize(
    "shape", ["Let me run {}", "Let me run {} It will tell.", "I will look: {} and tell.", "我看{}"]
)
def test_a_call_that_breaks_into_a_sentence_is_a_leak(shape):
    assert leaks_in(shape.format(GEMMA_CALL)) == LEAKED
