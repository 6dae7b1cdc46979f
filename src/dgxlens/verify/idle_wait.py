"""Gives way to real traffic: a probe is sent only when the server has nothing else to do."""

import re
import time

from dgxlens.calling import ModelClient
from dgxlens.errors import UserError

_AT_WORK = re.compile(
    r"^(?:vllm:num_requests_(?:running|waiting)|llamacpp:requests_(?:processing|deferred)"
    r"|sglang:num_(?:running|queue)_reqs)(?:\{.*\})? +(\d+)",
    re.MULTILINE,
)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 2.0


class IdleWait:
    def __init__(self, caller: ModelClient, patience: float) -> None:
        """`patience` is the seconds that one run may wait in all."""
        self._caller = caller
        self._patience = patience
        self.could_not_tell = False

    def wait_for_quiet(self) -> bool:
        """False if the server was still busy when the patience ran out."""
        pause = _FIRST_PAUSE
        while self._requests_at_work():
            if self._patience <= 0:
                return False
            time.sleep(pause)
            self._patience -= pause
            pause = min(2 * pause, _LONGEST_PAUSE)
        return True

    def _requests_at_work(self) -> int:
        try:
            counts = (
                [] if self.could_not_tell else _AT_WORK.findall(self._caller.get("/metrics").text)
            )
        except UserError:
            counts = []
        self.could_not_tell = not counts
        return sum(map(int, counts))
