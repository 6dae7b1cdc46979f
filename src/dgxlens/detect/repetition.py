"""Find text that ends by going round and round, at the cost of one search if it does not."""

from typing import NamedTuple

LONGEST_UNIT = 4000  # characters
_PROBE = 24
_MOST_TRIES = 16


class Loop(NamedTuple):
    start: int
    unit: str  # as it stands at the start
    length: int  # from there to the text's end

    @property
    def repeats(self) -> int:
        return self.length // len(self.unit)


def loop_ending(text: str) -> Loop | None:
    """The longest stretch at the text's end that is one unit twice or more."""
    probe, before = text[-_PROBE:], len(text) - 1
    earliest, best = max(0, len(text) - _PROBE - LONGEST_UNIT), None
    for _ in range(_MOST_TRIES):  # the probe may also recur inside the unit
        found = text.rfind(probe, earliest, before)
        if found < 0:
            break
        period = len(text) - _PROBE - found
        length = _periodic_length(text, period)
        start = len(text) - length
        if length >= 2 * period and (best is None or length > best.length):
            best = Loop(start, text[start : start + period], length)
        if length > 2 * LONGEST_UNIT or start == 0:
            break
        before = min(found + _PROBE, start + period + _PROBE) - 1
    return best


def _periodic_length(text: str, period: int) -> int:
    """For how long the text's end equals what stands `period` characters before it."""
    end, step = len(text), _PROBE
    while step:
        begin = end - step
        if begin >= period and text[begin:end] == text[begin - period : end - period]:
            end, step = begin, step * 2
        else:
            step //= 2
    return len(text) - end + period
