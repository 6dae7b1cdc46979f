import pytest

from dgxlens.records import Api
from dgxlens_lint.knowledge import families
from tests.detect.exchanges import kinds_in

LEAKED = ["control-token-leaked"]
BAR = "\N{FULLWIDTH VERTICAL LINE}"
TOKENS = sorted({token for family in families() for token in family.markers.control})
TOKENS += ["<|eot_id|>", "<|endoftext|>", f"<{BAR}end▁of▁sentence{BAR}>", "<end_of_turn>"]


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize("shape", ["It is up.{}", "{}It is up.", "It is up.\n{}\nuser", "Up{}"])
def test_a_token_of_any_family_is_found_in_content_and_reasoning(token, shape):
    assert kinds_in(shape.format(token), model="main") == LEAKED
    assert kinds_in("Yes.", reasoning=shape.format(token), model="main") == LEAKED


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize(
    "shape",
    [
        "A turn ends with {}",
        "{} ends a turn.",
        "Stop at `{}`.",
        "These are special:\n{0}\n{0}",
        "```jinja\n{}\n```",
        "{0}system\n{{{{ system }}}}{0}",
        '{{"stop": ["{}"]}}',
    ],
)
def test_a_token_that_is_talked_about_or_in_a_template_is_fine(token, shape):
    assert kinds_in(shape.format(token), model="main") == []


def test_a_token_that_the_user_asks_for_is_fine_but_not_one_from_a_memory():
    assert kinds_in("<turn|>", history=[("user", "Say <turn|> and no more.")]) == []
    assert (
        kinds_in("Up.<turn|>", history=[("system", "Noted: Up.<turn|>"), ("user", "?")]) == LEAKED
    )


def test_a_token_at_the_end_of_talk_about_another_is_found():
    assert kinds_in("The filler is <pad> in that model.<turn|>") == LEAKED


@pytest.mark.parametrize("reply", ["a <|> b", "x<|y", "<b>Up</b>", "<s>old</s> new", "[INFO] up"])
def test_other_brackets_are_fine(reply):
    assert kinds_in(reply) == []


def test_a_tag_counts_only_where_it_is_no_part_of_another_leak():
    assert kinds_in("It is up.\n</tool_call>") == LEAKED
    assert kinds_in("<think>Hm.</think>Up.") == ["reasoning-leaked"]


def test_a_probe_and_a_raw_completion_are_fine():
    assert kinds_in("<|channel>", settings={"max_tokens": 1}, finish_reason="length") == []
    assert kinds_in("Up.<turn|>", api=Api.COMPLETIONS, finish_reason="length") == []
