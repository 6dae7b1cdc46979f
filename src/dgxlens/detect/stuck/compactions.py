"""A client that compacts after every turn: the summary frees no room, and the work starts over."""

from collections import OrderedDict
from typing import NamedTuple

from dgxlens.detect.stuck.course import Cost
from dgxlens.records import Choice, Exchange, TurnKind

IN_A_ROW = 4
_MOST_CONVERSATIONS = 1024


class _Run(NamedTuple):
    compactions: int
    worked: bool  # one turn has followed the last of them
    cost: Cost


class Compactions:
    """By conversation, as a summary's request may share no message with the turns around it."""

    def __init__(self) -> None:
        self._runs: OrderedDict[str | None, _Run] = OrderedDict()

    def looping(self, exchange: Exchange, reply: Choice, cost: Cost) -> Cost | None:
        """What the loop has cost, if this exchange is part of one."""
        run = self._runs.pop(exchange.conversation, None)
        if exchange.turn_kind is TurnKind.COMPACTION:  # one compaction may take several requests
            count = run.compactions + run.worked if run else 1
            run = _Run(count, worked=False, cost=run.cost.plus(cost) if run else cost)
        elif run and reply.calls and not run.worked:
            run = _Run(run.compactions, worked=True, cost=run.cost.plus(cost))
        else:
            return None
        self._runs[exchange.conversation] = run
        if len(self._runs) > _MOST_CONVERSATIONS:
            self._runs.popitem(last=False)
        return run.cost if run.compactions >= IN_A_ROW else None
