"""Our parsers against the standard ones, and the places that they give."""

import contextlib
import json
import shlex

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dgxlens_lint.syntax import json_tree, words, yaml_tree
from dgxlens_lint.syntax.tree import Unreadable
from dgxlens_lint.text import Source, joined

STRINGS = st.text("ab-_ :#'\"\\\n\t{}[],é😀", max_size=12)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | STRINGS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(STRINGS, inner, max_size=3),
    max_leaves=8,
)


def text(content):
    return Source("file", content).text


@given(VALUES, st.booleans())
def test_json_is_read_as_json_reads_it(value, escapes):
    assert json_tree.document(text(json.dumps(value, ensure_ascii=escapes))).plain() == value


@given(VALUES, st.sampled_from([None, '"', "|", ">"]), st.booleans())
def test_yaml_is_read_as_pyyaml_reads_it(value, style, flows):
    written = yaml.safe_dump(
        value, default_style=style, default_flow_style=flows, allow_unicode=True
    )
    assert yaml_tree.document(text(written)).plain() == value


@given(st.text("ab -'\"\\\n#{}", max_size=20))
def test_words_are_split_as_shlex_splits_them(line):
    if "\\}" in line or "\\\n" in line or line.endswith("\\"):
        return  # Where a shell and shlex differ.
    try:
        expected = shlex.split(line)
    except ValueError:
        with pytest.raises(Unreadable):
            words.split(text(line))
    else:
        assert words.split(text(line)) == expected


@given(st.text("a1 $'\"\\\n{}()[]:-=+#%@*`/,", max_size=25))
def test_any_text_is_read_or_refused(content):
    readers = (
        json_tree.document,
        yaml_tree.documents,
        lambda one: words.expand_words(one, {"a": text("x y"), "@": [text("z")]}),
        lambda one: words.interpolate(one, {"a": text("x")}, "$$"),
    )
    for read in readers:
        with contextlib.suppress(Unreadable):
            read(text(content))


@given(st.lists(st.tuples(st.integers(0, 26), st.integers(0, 26)), min_size=1, max_size=5))
def test_each_character_keeps_its_place_through_slices_and_joins(spans):
    alphabet = "abcdefghijklmnopqrstuvwxyz"
    whole = joined(text(alphabet)[start:end] for start, end in spans)[1:]
    assert [whole[i].place.column for i in range(len(whole))] == [
        alphabet.index(c) + 1 for c in whole
    ]


def test_a_word_in_a_folded_and_escaped_scalar_has_its_own_line_and_column():
    node = yaml_tree.document(text('é: "a \\"b\\"\n   --flag"\n'))
    assert str(words.split(node["é"].text)[-1].place) == "file:2:4"
