import json
import unicodedata

import pytest

from dgxlens.store.spans import spans

SEOUL = unicodedata.normalize("NFD", "서울")


@pytest.mark.parametrize(
    ("words", "text", "marked"),
    [
        ('-m "fix login"', json.dumps('git commit -m "fix login" now'), [r"-m \"fix login\""]),
        (r"C:\Users\ana", json.dumps(json.dumps(r"cd C:\Users\ana")), [r"C:\\\\Users\\\\ana"]),
        ("請求", json.dumps("😀東京の請求書"), [r"\u8acb\u6c42"]),
        ("two words ", "  one\n\ntwo\r\n  words", ["two\r\n  words"]),
        ("café", "Große cafe\u0301s, CAFÉ", ["cafe\u0301", "CAFÉ"]),
        ("서울", f"{SEOUL} 서울", [SEOUL, "서울"]),
        ("strasse 1", "Straße 1", ["Straße 1"]),
        ('"a": [1, 2]', '{"a":[1,2]}', ['"a":[1,2]']),
        ("a\nb", r"a b and a\nb", ["a b", r"a\nb"]),
        ("istanbul", "İİ, İstanbul", ["İstanbul"]),
        ("FAILED test", "\x1b[31mFAILED\x1b[0m test\x1b[K", ["FAILED\x1b[0m test"]),
        ("red fox", json.dumps("a\n\x1b[31mred\x1b[0m fox"), [r"red\u001b[0m fox"]),
        ("two words", "twowords", []),
        (" ", "a b", []),
    ],
)
def test_a_phrase_is_marked_as_it_stands_in_the_text(words, text, marked):
    assert [text[start:end] for start, end in spans(words, text)] == marked
