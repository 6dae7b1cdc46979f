"""A short, seeded run of the checks that tools/fuzz makes at length."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tools.fuzz import http_framing, spool_reader

splices = st.tuples(
    st.integers(0, 600),
    st.integers(0, 3),
    st.binary(max_size=3) | st.sampled_from([b"\r\n", b"\n", b" ", b"0", b"Content-Length: 1\r\n"]),
)


@pytest.mark.parametrize("target", [http_framing, spool_reader], ids=lambda t: t.__name__)
@settings(max_examples=200)
@given(data=st.data(), edits=st.lists(splices, max_size=3))
def test_a_mangled_seed_breaks_no_promise(target, data, edits):
    content = data.draw(st.sampled_from(target.SEEDS))
    for place, length, new in edits:
        place %= len(content)
        content = content[:place] + new + content[place + length :]
    target.check(content)


def test_the_http_seeds_reach_whole_messages():
    counts = [
        len(http_framing.messages_in([seed[1:]], reading))
        for seed in http_framing.SEEDS
        for reading in (http_framing.open_request, http_framing.open_reply)
    ]
    assert counts == [1, 0, 2, 0, 1, 0, 0, 2, 0, 2]
