"""Which call a result answers. Clients reorder results, reuse ids, change them, or send none."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from dgxlens.records import Message

RESULT_ROLES = ("tool", "function")


def paired(ids: Sequence[str], results: Sequence[Message], *, in_order: bool) -> dict[int, int]:
    """For each result's index, that of its call. By their ids or, if none agrees, `in_order`."""
    waiting: defaultdict[str, deque[int]] = defaultdict(deque)
    for index, call_id in enumerate(ids):
        waiting[call_id].append(index)
    pairs = {
        index: waiting[result.call_id].popleft()
        for index, result in enumerate(results)
        if result.call_id and waiting[result.call_id]
    }
    if pairs or not in_order:
        return pairs
    return {index: index for index in range(min(len(ids), len(results)))}


def calls_answered(messages: Sequence[Message]) -> dict[int, tuple[int, int]]:
    """For each result's index, the index of the message with its call, and the call's in that."""
    answered, latest = {}, dict[str, tuple[int, int]]()
    for asker, indexes in _rounds(messages):
        ids = [call.id for call in messages[asker].calls]
        latest |= {call_id: (asker, call) for call, call_id in enumerate(ids) if call_id}
        results = [messages[index] for index in indexes]
        is_late = any(result.call_id in latest for result in results)
        pairs = paired(ids, results, in_order=not is_late)
        for at, index in enumerate(indexes):
            if found := (asker, pairs[at]) if at in pairs else latest.get(results[at].call_id):
                answered[index] = found
    return answered


def _rounds(messages: Sequence[Message]) -> Iterator[tuple[int, list[int]]]:
    """Each message with calls, and the results before the next such."""
    askers = [index for index, message in enumerate(messages) if message.calls]
    for asker, end in zip(askers, [*askers[1:], len(messages)], strict=False):
        yield asker, [at for at in range(asker + 1, end) if messages[at].role in RESULT_ROLES]
