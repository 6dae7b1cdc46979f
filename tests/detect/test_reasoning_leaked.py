import pytest

from dgxlens.detect import findings_in
from dgxlens.records import Api, Deployment
from dgxlens_lint.knowledge import families
from tests.detect.exchanges import GEMMA, GEMMA_THOUGHT, exchange_of, kinds_in, leaks_in

LEAKED = ["reasoning-leaked"]
QWEN = "Qwen/Qwen3-32B"
PAIRS = sorted({family.markers.reasoning for family in families()} - {()})
THINKING = {"chat_template_kwargs": {"enable_thinking": True}}
AFTER_A_TOOL = [("user", "How full is the disk?"), ("assistant", ""), ("tool", "50% used")]
RUN_TOGETHER = "The tool says half, so I will say that.It is half full."


@pytest.mark.parametrize(("opener", "closer"), PAIRS)
@pytest.mark.parametrize(
    "shape",
    [
        "{opener}Two and two.{closer}Four.",
        "\n{opener}\nTwo and two.\n{closer}\n\nFour.",
        "{opener} two and two. {closer} Four.",
        "{opener}Two and two make",
        "Two and two.{closer}Four.",
        "Two and two.\n{closer}\n\nFour.",
        "Two and two: `2 + 2`{closer}**Four.**",
        'I will say "four"{closer}Four.',
        "So it is **four**{closer}Four.",
        "*   Plan:\n\n    *   Add two and two.\n    *   Answer.{closer}Four.",
        "One moment.\n{opener}Two and two.{closer}Four.",
        "{opener}用户想要一个数字{closer}四。",
        "用户想要一个数字{closer}四。",
        "请稍等。{opener}用户想要一个数字。{closer}四。",
    ],
)
def test_a_thought_is_found_by_the_markers_of_each_family(opener, closer, shape):
    assert leaks_in(shape.format(opener=opener, closer=closer), model="main") == LEAKED


@pytest.mark.parametrize(("opener", "closer"), PAIRS)
@pytest.mark.parametrize(
    "shape",
    [
        "The model opens its thinking with {opener} and ends it with {closer}",
        "{opener} is the opening tag, and {closer} is the closing one.",
        "It writes {opener}some thinking{closer}\nand then answers.",
        "Strip everything up to `{closer}`",
        "Split on '{closer}' and keep the last part.",
        'In "abc{closer}xyz" the thought is abc.',
        "模型会把思考放在{opener}和{closer}之间。",
        "思考は{opener}で始まり、{closer}で終わります。",
        "结束标记是{closer}。",
        "Look for **{opener}** first.",
        "So:\n\n    first line\n    {opener}Two and two.{closer}Four.",
        "The markers:\n- {opener}\n- {closer}\n",
        "A reply looks like this:\n{opener}\nthinking\n{closer}\nanswer",
        "```\n{opener}Two and two.{closer}Four.\n```",
        '{{"raw": "{opener}Two and two.{closer}Four."}}',
        "{{%- set answer = content.split('{closer}')[-1] %}}",
    ],
)
def test_talk_about_markers_is_fine(opener, closer, shape):
    assert kinds_in(shape.format(opener=opener, closer=closer), model="main") == []


@pytest.mark.parametrize(("opener", "closer"), PAIRS)
@pytest.mark.parametrize("shape", ["{0}{1}Four.", "{0}\n\n{1}\n\nFour.", "{1}Four.", "{0}"])
def test_an_empty_thought_leaks_only_its_markers(opener, closer, shape):
    assert kinds_in(shape.format(opener, closer), model="main") == ["control-token-leaked"]


def test_gemmas_label_alone_is_an_empty_thought():
    assert leaks_in("<|channel>thought\n<channel|>Four.") == []


def test_the_evidence_begins_where_the_thought_does():
    (finding,) = findings_in(exchange_of(f"Hello.\n{GEMMA_THOUGHT}"), kinds=LEAKED)
    assert (finding.evidence.offset, finding.evidence.text) == (7, GEMMA_THOUGHT)


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        (GEMMA, "thought\nThe user wants a number.Four."),
        (GEMMA, "thought\n用户想要一个数字。四。"),
        (GEMMA, "thought\nThe user wants a number.Four.<|channel><channel|>"),
        ("main", "thought\nThe user wants a number.Four."),
        ("openai/gpt-oss-20b", "analysisThe user wants a number.assistantfinalFour."),
    ],
)
def test_a_thought_is_found_by_its_label_once_the_markers_are_stripped(model, reply):
    assert leaks_in(reply, model=model) == LEAKED


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        (GEMMA, "Thoughtful people disagree."),
        (GEMMA, "thought experiments help."),
        (GEMMA, "thought"),
        (GEMMA, "thought\n"),
        (GEMMA, "thought\nbought\ncaught"),
        (GEMMA, "Here is a\nthought\nfor today."),
        (QWEN, "thought\nis a river that runs"),
        ("openai/gpt-oss-20b", "analysis shows a rise."),
    ],
)
def test_an_answer_that_only_looks_like_a_label_is_fine(model, reply):
    assert kinds_in(reply, model=model) == []


def test_a_stripped_thought_and_call_are_two_findings():
    reply = "thought\nI should list the files.call:exec{command:ls}"
    assert leaks_in(reply) == ["tool-call-leaked", "reasoning-leaked"]


def test_a_question_about_the_markers_does_not_hide_a_real_leak():
    assert leaks_in(GEMMA_THOUGHT, history=[("user", "What is <|channel>?")]) == LEAKED


def test_tags_that_the_prompt_asks_for_are_fine_unless_they_are_the_models_own():
    history = [("system", "Reason inside <think></think> first.")]
    reply = "<think>Two and two.</think>Four."
    assert kinds_in(reply, history=history) == []
    assert leaks_in(reply, history=history, model=QWEN) == LEAKED
    assert leaks_in(reply, history=history, deployment=Deployment(model=QWEN)) == LEAKED


def test_thinking_in_its_own_field_or_in_a_raw_completion_is_fine():
    assert kinds_in("Four.", reasoning="<think>Two and two.</think>") == []
    assert kinds_in(GEMMA_THOUGHT, api=Api.COMPLETIONS) == []


def test_an_unmarked_thought_is_found_by_its_seam_if_request_or_server_asks_for_thinking():
    arguments = (GEMMA, "--default-chat-template-kwargs", '{"enable_thinking": true}')
    thinking_server = Deployment(arguments=arguments)
    assert leaks_in(RUN_TOGETHER, history=AFTER_A_TOOL, settings=THINKING) == LEAKED
    assert leaks_in(RUN_TOGETHER, history=AFTER_A_TOOL, deployment=thinking_server) == LEAKED


@pytest.mark.parametrize(
    "change",
    [
        {"settings": {}},
        {"settings": {"chat_template_kwargs": {"enable_thinking": False}}},
        {"stream": False},
        {"reasoning": "The tool says half."},
        {"history": [("user", "How full is the disk?")]},
        {"history": [("tool", f"The page reads: {RUN_TOGETHER}")]},
        {"content": "Use fmt.Println to print it, or an http.Client to send it."},
        {"content": "Call `check.It (now)` first."},
    ],
    ids=str,
)
def test_a_seam_alone_is_not_enough(change):
    leak = {"content": RUN_TOGETHER, "history": AFTER_A_TOOL, "settings": THINKING}
    assert kinds_in(**leak | change) == []
