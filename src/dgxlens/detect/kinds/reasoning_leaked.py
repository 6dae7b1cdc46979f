"""The model's thinking reached the client as content.

It may stand between its markers, before a lone closing marker, or after a label whose markers were
stripped, such as Gemma 4's `thought`. With no marker at all, as in "I will say that.It is half
full", it counts only in a stream that follows a tool's result, with thinking on and no reasoning in
the reply.

An empty thought leaks control tokens but no thinking, so it is not a finding of this kind. Thinking
with no marker is missed if it is not in English, ends in a line break or a call, or runs into an
answer with an uncommon first word. So is a lone closing marker with a space before it, because talk
about the marker looks the same.
"""

import re

from dgxlens.detect import markers
from dgxlens.detect.cause import Suspect, family_serving, thinks
from dgxlens.detect.quoting import Quotes, brought_up, is_in_a_sentence
from dgxlens.detect.replies import evidence_at, parsed_choices
from dgxlens.known_clients.context import follows_a_tool
from dgxlens.records import Cause, Choice, Exchange, Finding, Layer, Request
from dgxlens_lint.knowledge import Family

KIND = "reasoning-leaked"
LAYER = Layer.HARNESS
SUSPECTS = [
    Suspect("switch-not-boolean", "chat_template_kwargs"),
    Suspect("reasoning-parser-missing", "--reasoning-parser"),
    Suspect("parser-wrong-for-model", "--reasoning-parser", says="--reasoning-parser"),
    Suspect("special-tokens-stripped", "skip_special_tokens", streamed=False),
    Suspect("reasoning-leaks-after-tool-result", "--reasoning-parser", streamed=True),
    Suspect("empty-thought-leaks", "--reasoning-parser"),
]
USUALLY = Cause(
    summary="No reasoning parser read the thought. It is missing or not the model's, or the "
    "markers were stripped before it ran, for want of skip_special_tokens: false.",
    fix="run `dgxlens lint` on the server's config together with the client's",
)

_WORD_LIST = re.compile(r"\s*+[a-z]++[ ]*+(?:\n|\Z)")
_FIRST_WORDS = "I|A|The|This|That|These|There|Here|It|You|Your|We|Yes|No|Sure|Based|Done"
_SEAM = re.compile(rf"[.!?](?<=[a-z].)(?:{_FIRST_WORDS})[ ,'!]")


def find(exchange: Exchange) -> Finding | None:
    for request, index, choice in parsed_choices(exchange):
        family, text = family_serving(exchange), choice.content
        if (offset := _marked_thought(request, family, text)) is not None:
            how = "with its markers"
        elif _opens_with_stripped_thought(family, text):
            offset, how = 0, "with its markers stripped"
        elif _runs_into_the_answer(exchange, request, choice):
            offset, how = 0, "run together with the answer"
        else:
            continue
        return Finding(
            kind=KIND,
            message=f"Thinking reached the client in the content, {how}.",
            evidence=evidence_at(text, offset, field="content", choice=index),
            signature=how,
        )
    return None


def _marked_thought(request: Request, family: Family | None, text: str) -> int | None:
    """Where a thought begins, if a marker gives it away."""
    quotes = Quotes(text)
    found = [marker for marker in markers.THOUGHT.finditer(text) if marker.start() not in quotes]
    marker = next((marker for marker in found if not is_in_a_sentence(marker)), None)
    if marker is None:
        return None
    opens_the_reply = not text[: found[0].start()].strip()
    if marker[0] not in markers.THOUGHT_OPENERS:
        # A closer may come alone, because the prompt opened the thought.
        in_use = marker is found[0] or opens_the_reply
        return 0 if in_use and _holds_words(text[: marker.start()]) else None
    closer = markers.THOUGHT.search(text, marker.end())
    if not _holds_words(text[marker.end() : closer.start() if closer else None]):
        return None
    own = family is None or marker[0] in family.markers.reasoning
    if (opens_the_reply and own) or not brought_up(request, markers.THOUGHT):
        return marker.start()
    return None


def _holds_words(thought: str) -> bool:
    for mark in (markers.THOUGHT, *markers.STRIPPED_THOUGHTS):
        thought = mark.sub("", thought)
    return any(map(str.isalnum, thought))


def _opens_with_stripped_thought(family: Family | None, text: str) -> bool:
    """A thought's label is plain text, which stays when the markers around it are dropped."""
    for pattern in markers.STRIPPED_THOUGHTS:
        own = family is None or pattern.pattern in family.markers.stripped_reasoning
        if own and (label := pattern.match(text)):
            return _holds_words(text) and not _WORD_LIST.match(text, label.end())
    return False


def _runs_into_the_answer(exchange: Exchange, request: Request, choice: Choice) -> bool:
    """After a tool result the prompt may open the thought, and a stream then drop its closer.

    All that is left is a seam, as in "the request.The disk", in a reply that lacks the reasoning
    it was asked for.
    """
    if choice.reasoning or not (request.stream and follows_a_tool(request)):
        return False
    quotes = Quotes(choice.content)
    seams = (seam for seam in _SEAM.finditer(choice.content) if seam.start() not in quotes)
    seam = next(seams, None)
    if not seam or not thinks(exchange):
        return False
    copied = re.compile(re.escape(choice.content[max(0, seam.start() - 8) : seam.end()]))
    return not brought_up(request, copied)
