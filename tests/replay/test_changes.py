from contextlib import suppress

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgxlens.errors import UserError
from dgxlens.replay.changes import apply, holds, setting_from


def request():
    return {"stream": True, "n": 1, "extra": None, "messages": [{"content": "Hi"}]}


@pytest.mark.parametrize(
    ("typed", "value"),
    [("False", False), ("0.5", 0.5), ('"true"', "true"), ("a=b", "a=b"), ('{"a": []}', {"a": []})],
)
def test_a_value_is_json_or_else_a_string(typed, value):
    assert setting_from(f"field={typed}").value == value


@pytest.mark.parametrize("typed", ["stream", "a={'b': 1}", r'a="\ud83d"', "a=" + "[" * 5000])
def test_what_was_surely_meant_otherwise_is_refused(typed):
    with pytest.raises(UserError):
        setting_from(typed)


def test_one_is_not_true():
    assert holds(setting_from("stream=true"), request())
    assert not holds(setting_from("n=true"), request())


@given(
    st.lists(st.sampled_from(["messages", "content", "extra", "n", "0", "1", "²", ""]), max_size=4),
    st.text('{}[]":,1e9-aN '),
)
def test_any_setting_is_made_or_refused_and_leaves_the_original_alone(names, value):
    original = request()
    with suppress(UserError):
        change = setting_from(f"{'.'.join(names)}={value}")
        assert holds(change, apply([change], original))
        assert msgspec.json.decode(msgspec.json.encode(change.value)) == change.value
    assert original == request()
