"""Telling what a misspelt name was meant to be, without ever turning its sense around."""

import re
from collections.abc import Collection

_NEGATIONS = {"no", "not", "disable", "disabled", "skip", "without"}
_ALIKE = 0.7


def is_slip(written: str, meant: str) -> bool:
    """Whether they differ in spelling only. No word may have become another."""
    ours, theirs = _words(written), _words(meant)
    if "".join(ours) == "".join(theirs):
        return True
    if len(ours) != len(theirs) or _is_negative(written) != _is_negative(meant):
        return False
    return all(map(_is_same_word, ours, theirs))


def nearest_flag(written: str, flags: Collection[str]) -> str | None:
    """One that is worth a "did you mean", and has the same sense."""
    if negation := as_negation(written, flags):
        return negation
    is_negative = _is_negative(written)
    names = {flag.lstrip("-"): flag for flag in flags if _is_negative(flag) == is_negative}
    close = nearest(written.lstrip("-").lower(), names, _ALIKE)
    return names[close] if close else None


def nearest(written: str, names: Collection[str], least: float = 0.6) -> str | None:
    import difflib  # Most runs find no slip, and need not import it.

    return next(iter(difflib.get_close_matches(written, names, 1, least)), None)


def as_negation(written: str, flags: Collection[str]) -> str | None:
    """`--no-enable-x` for `--disable-x`, and the other way round."""
    first, _, rest = written.lstrip("-").partition("-")
    opposite = {"enable": "disable", "disable": "enable"}.get(first)
    negations = (one for one in flags if opposite and one.startswith(f"--no-{opposite}"))
    return next((one for one in negations if is_slip(f"--no-{opposite}-{rest}", one)), None)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _is_negative(name: str) -> bool:
    return sum(word in _NEGATIONS for word in _words(name)) % 2 == 1


def _is_same_word(one: str, other: str) -> bool:
    if one[0] != other[0]:  # As in sync and async, or encoder and decoder.
        return False
    short, long = sorted((one, other), key=len)
    is_short_for = len(short) > 2 and long.startswith(short)
    is_close = nearest(other, [one], 0.75) is not None
    return is_short_for or is_close or sorted(one) == sorted(other)
