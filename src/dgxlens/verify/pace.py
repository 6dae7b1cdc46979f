"""How long a reply and a run may take, at the speed that the server has shown."""

import statistics
import time

from dgxlens.records import Exchange

REPLY_SECONDS = 180.0  # however fast the server is
RUN_SECONDS = 900  # likewise; four times that, one at a time

# A rollout and the API wait an hour for a verdict, and the timer, which goes gently, two.
_LONGEST_RUN, _LONGEST_GENTLE_RUN = 50 * 60, 110 * 60
_GENTLY = 4  # times as long
_TOKENS_OF_A_RUN = 12_000  # in a row: some twelve rounds of probes, at the usual token limit
_MARGIN = 2
_WARM_UP = 3  # times a reply's limit
_FEWEST_TOKENS = 8  # a shorter reply says more of the prompt's time than of a token's


class Pace:
    """Threads may share it. A `timeout` is the user's limit for a reply, and is never raised."""

    def __init__(self, timeout: float | None, *, gently: bool) -> None:
        self._timeout, self._gently = timeout, gently
        self._began = self._warm_at = time.monotonic()
        self._end = self._began + (_LONGEST_GENTLE_RUN if gently else _LONGEST_RUN)
        self._samples: list[float] = []

    def note(self, exchange: Exchange) -> None:
        """A stream that was given up has no usage, and about a token in each chunk."""
        tokens = (exchange.usage and exchange.usage.completion) or len(exchange.chunks)
        if tokens >= _FEWEST_TOKENS:
            self._samples.append(exchange.chunks[-1][0] / 1000 / tokens)

    def warmed_up(self) -> None:
        self._warm_at = time.monotonic()

    @property
    def warm_up_seconds(self) -> float:
        return _WARM_UP * (self._timeout or REPLY_SECONDS)

    def seconds_for(self, tokens: int) -> float:
        needed = min(_MARGIN * tokens * self._seconds_a_token, self._end - time.monotonic())
        return self._timeout or max(REPLY_SECONDS, needed)

    def is_out_of_time(self) -> bool:
        allowed = max(RUN_SECONDS, _TOKENS_OF_A_RUN * self._seconds_a_token)
        allowed *= _GENTLY if self._gently else 1
        return time.monotonic() > min(self._warm_at + allowed, self._end)

    @property
    def minutes_taken(self) -> int:
        return round((time.monotonic() - self._began) / 60)

    @property
    def _seconds_a_token(self) -> float:
        return statistics.median(self._samples or [0])
