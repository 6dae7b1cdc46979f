import pytest

from dgxlens.records import Message, ToolCall
from dgxlens.trace.results import calls_answered


def history(*turns):
    """A list is a message with calls of those ids, and a string is a result."""
    return [
        Message(role="tool", call_id=turn)
        if isinstance(turn, str)
        else Message(role="assistant", calls=tuple(ToolCall(id=each) for each in turn))
        for turn in turns
    ]


@pytest.mark.parametrize(
    ("turns", "answered"),
    [
        ([["a", "b"], "b", "a"], {1: (0, 1), 2: (0, 0)}),
        ([["0"], "0", ["0"], "0"], {1: (0, 0), 3: (2, 0)}),
        ([["0", "0"], "0", "0"], {1: (0, 0), 2: (0, 1)}),
        ([["", ""], "", ""], {1: (0, 0), 2: (0, 1)}),
        ([["a"], "renamed"], {1: (0, 0)}),
        ([["a"], ["b"], "a"], {2: (0, 0)}),
        ([["a", "b"], "b", "stranger"], {1: (0, 1)}),
        (["a", ["a"]], {}),
    ],
)
def test_a_result_answers_its_own_call(turns, answered):
    assert calls_answered(history(*turns)) == answered
