"""Folding, paging and setting out lose nothing and invent nothing."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dgxlens.web.pages.excerpts import Mark, excerpt
from dgxlens.web.pages.links import part_from_the_end, part_with
from dgxlens.web.pages.wording import fields_of

TEXTS = st.lists(st.sampled_from(["a", " ", "\n", "word " * 60, "x\n" * 30, "y" * 9000])).map(
    "".join
)


@given(TEXTS, st.lists(st.tuples(st.floats(0, 1), st.integers(1, 50)), max_size=3))
def test_an_excerpt_covers_its_text_once_and_shows_every_mark(text, places):
    starts = [(int(where * len(text)), length) for where, length in places]
    marks = [Mark(start, min(len(text), start + length)) for start, length in starts]

    position, marked = 0, 0
    for stretch in excerpt(text, marks):
        assert stretch.start == position
        position += stretch.length
        held = "".join(run.text for run in stretch.runs) or stretch.folded
        assert held in ("", text[stretch.start : position])
        marked += sum(len(run.text) for run in stretch.runs if run.style)

    assert position == len(text)
    assert marked == len({at for mark in marks for at in range(mark.start, mark.end)})


@given(st.sampled_from([part_with, part_from_the_end]), st.integers(0, 120), st.integers(1, 100))
def test_a_part_holds_the_item_asked_for_and_meets_its_neighbours(cut, number, total):
    part = cut(number, total, 7)

    assert part.start < min(max(number, 1), total) <= part.stop <= part.start + 7
    assert part.earlier is None or cut(part.earlier, total, 7).stop == part.start
    assert part.later is None or cut(part.later, total, 7).start == part.stop


def test_arguments_with_escapes_are_set_out_and_keep_their_types_apart():
    arguments = json.dumps({"text": "a\nb", "count": 5, "digits": "5", "blank": "", "list": [1]})

    assert fields_of(arguments) == [
        ("text", "a\nb"),
        ("count", "5"),
        ("digits", '"5"'),
        ("blank", '""'),
        ("list", "[1]"),
    ]


@pytest.mark.parametrize(
    "arguments",
    ['{"a": "short"}', r'{"a": "\n"', r'{"a": "\n", "a": 2}', r'["\n"]', "[" * 5000],
    ids=["plain", "cut", "repeated", "no object", "deep"],
)
def test_other_arguments_stay_as_they_were_written(arguments):
    assert fields_of(arguments) == []
