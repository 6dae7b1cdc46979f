"""A request's messages ▶ the turns that it answers."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from dgxlens.detect.stuck.attempts import ToolAttempt, attempts_in
from dgxlens.detect.stuck.results import Result, result_of
from dgxlens.known_clients.context import is_context, own_words
from dgxlens.known_clients.wrappers import unwrapped_result
from dgxlens.records import Choice, Message, Request

_FIRST_MESSAGES, _LAST_MESSAGES = 8, 32  # in which a list to work through is looked for

_NUDGE = re.compile(r"(?i)\W*(?:please )?(?:continue|go on|keep going|proceed|try again|retry)\W*")
_OBSERVATION = re.compile(
    r"(?i)\W*(?:observation|(?:tool|execution|function)[ _](?:result|response|output)|exit ?code)"
)


class Step(NamedTuple):
    attempt: ToolAttempt
    result: Result


class Turn(NamedTuple):
    steps: list[Step]  # none if the agent answered and the user spoke: a new task begins
    context: list[str]  # what the agent had been told before
    following: list[ToolAttempt]  # what it tried next


def latest_turns(request: Request, next_attempts: list[ToolAttempt], most: int) -> Iterator[Turn]:
    """Oldest first. The messages before them are never read, so a long history costs nothing."""
    messages, end = request.messages, len(request.messages)
    if end and messages[-1].role == "assistant":  # the start of a reply, for the model to finish
        end -= 1
    bounds = [end]
    for index in reversed(range(end)):
        if len(bounds) > most:
            break
        if messages[index].role == "assistant":
            bounds.append(index)
    for start, stop in pairwise(reversed(bounds)):
        earlier = {*range(min(start, _FIRST_MESSAGES)), *range(start)[-_LAST_MESSAGES:]}
        yield Turn(
            steps=_steps(messages[start], messages[start + 1 : stop], request),
            context=[messages[index].content for index in earlier],
            following=next_attempts if stop == end else attempts_in(messages[stop]),
        )


def stored_turn(reply: Choice, request: Request, next_attempts: list[ToolAttempt]) -> Turn:
    """Where the server keeps the history, a request holds only the answers to the last reply."""
    return Turn(_steps(reply, request.messages, request), [], next_attempts)


def _steps(reply: Message | Choice, after: Sequence[Message], request: Request) -> list[Step]:
    answers = [message for message in after if not is_context(message)]
    if reply.calls:
        offered, steps = {tool.name for tool in request.tools}, []
        made = zip(reply.calls, attempts_in(reply), _answers_to(reply, answers), strict=False)
        for call, attempt, text in made:
            inside, known = unwrapped_result(text), not offered or call.name in offered
            steps.append(Step(attempt, result_of(attempt, inside, offered=known)))
        return steps
    said = "\n".join(map(own_words, answers))
    if _NUDGE.fullmatch(said[:100]):  # then the only news is in the reply itself
        said = reply.content
    elif not _OBSERVATION.match(said[:100]) and all(each.role == "user" for each in answers):
        return []
    return [Step(attempt, result_of(attempt, said)) for attempt in attempts_in(reply)]


def _answers_to(reply: Message | Choice, answers: Sequence[Message]) -> list[str]:
    """By the calls' ids or, where a client changes those or has none, in order."""
    results = [answer for answer in answers if answer.role != "user"] or answers
    by_id = {result.call_id: result.content for result in results}
    ids = [call.id for call in reply.calls]
    if len(set(ids)) == len(ids) and by_id.keys() >= set(ids):
        return [by_id[each] for each in ids]
    return [result.content for result in results]
