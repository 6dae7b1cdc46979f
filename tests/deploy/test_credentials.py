import pytest

from dgxlens.deploy import credentials
from dgxlens.errors import UserError


@pytest.mark.parametrize("pasted", ["hf_abc", "hf_abc\r\n", "\ufeffhf_abc\n", "  hf_abc "])
def test_a_token_is_the_same_however_it_was_saved(pasted):
    assert credentials.one_word(pasted, "vllm_hf_token") == "hf_abc"


@pytest.mark.parametrize(
    "call",
    [
        lambda: credentials.one_word("open sesame", "vllm_hf_token"),
        lambda: credentials.key_lines({"a": "sesame\nroot sesame"}),
        lambda: credentials.key_lines({"two words": "sesame"}),
        lambda: credentials.key_lines({"a": "sesame", "b": "sesame"}),
        lambda: credentials.key_lines({"a": None}),
        lambda: credentials.environment_lines({"A": "sesame\nB=1"}),
    ],
)
def test_a_bad_secret_is_refused_without_being_repeated(call):
    with pytest.raises(UserError) as raised:
        call()
    assert "sesame" not in str(raised.value)
