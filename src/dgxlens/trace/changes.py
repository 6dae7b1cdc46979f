"""What came into a context since the turn before, and what left it."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from dgxlens.known_clients.wrappers import unwrapped_result
from dgxlens.records import Message
from dgxlens.trace.contexts import shared_start

_T = TypeVar("_T", bound=Hashable)


class Passage(Struct, frozen=True, kw_only=True):
    """A message, or the lines that changed in one."""

    role: str  # or "reasoning", where a message stayed and its reasoning did not
    text: str
    size: int  # bytes, in UTF-8
    whole: bool = True
    call_id: str = ""  # of the call that it answers


def changes(
    before: Sequence[Message], reply: Message | None, after: Sequence[Message]
) -> tuple[list[Passage], list[Passage]]:
    """What came and what left. The model's own last reply is no news, unless it was altered."""
    shared = shared_start(before, after)
    before, after = before[shared:], after[shared:]
    if before and Counter(before) == Counter(after):  # in another order
        return list(map(passage_of, after)), list(map(passage_of, before))
    gone: defaultdict[Hashable, deque[Message]] = defaultdict(deque)
    for message in without(before, after):
        gone[message.role, message.call_id].append(message)
    came, left = [], []
    for message in without(after, before):
        earlier = gone[message.role, message.call_id]
        if reply and _said(message) == _said(reply):
            reply = None
        elif earlier and _is_edit(earlier[0], message):
            added, removed = _edit(earlier.popleft(), message)
            came += added
            left += removed
        else:
            came.append(passage_of(message))
    unmatched = [message for messages in gone.values() for message in messages]
    left += map(passage_of, without(before, without(before, unmatched)))  # in their old order
    return came, left


def without(these: Iterable[_T], those: Iterable[_T]) -> list[_T]:
    """In order, and counting repeats. Of equals the last are kept."""
    spare, rest = Counter(those), []
    for each in these:
        if spare[each]:
            spare[each] -= 1
        else:
            rest.append(each)
    return rest


def _is_edit(old: Message, new: Message) -> bool:
    if old.role == "system" or _said(old) == _said(new):
        return True
    was, now = ({line for line in _text(each).splitlines() if line.strip()} for each in (old, new))
    return 2 * len(was & now) >= min(len(was), len(now)) > 0


def _edit(old: Message, new: Message) -> tuple[list[Passage], list[Passage]]:
    added, removed = [], []
    if _said(old) != _said(new):
        was, now = _text(old).splitlines(), _text(new).splitlines()
        added, removed = _part(new.role, without(now, was)), _part(old.role, without(was, now))
    if not (added or removed) and new.role != "assistant" and old.reasoning == new.reasoning:
        return [passage_of(new)], [passage_of(old)]  # its spacing, or the order of its lines
    if old.reasoning != new.reasoning:
        added += _part("reasoning", [new.reasoning])
        removed += _part("reasoning", [old.reasoning])
    return added, removed


def _part(role: str, lines: list[str]) -> list[Passage]:
    text = "\n".join(lines).strip()
    return [Passage(role=role, text=text, size=len(text.encode()), whole=False)] if text else []


def passage_of(message: Message) -> Passage:
    size = len(_text(message).encode())
    if message.role == "tool":
        message = replace(message, content=unwrapped_result(message.content))
    return Passage(role=message.role, text=_text(message), size=size, call_id=message.call_id)


def _text(message: Message) -> str:
    calls = (f"{call.name} {call.arguments}" for call in message.calls)
    attached = (each.text or f"[{each.kind} {each.checksum}]" for each in message.attachments)
    return "\n".join(filter(None, (message.content, *attached, *calls)))


def _said(message: Message) -> Hashable:
    """Blind to what clients change as they send a reply back: spacing, ids and reasoning."""
    calls = tuple((call.name, call.tidied(sort=True)) for call in message.calls)
    attached = () if message.role == "assistant" else message.attachments
    return message.role, " ".join(message.content.split()), calls, attached
