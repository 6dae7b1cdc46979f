"""A reply ▶ present, absent, or neither; and what several replies prove together.

Only a sound reply can be "absent". A few of those prove little where the fault was rare.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta

from dgxlens.detect import require_a_kind, spoil_the_reply
from dgxlens.detect.cause import flags_are_known
from dgxlens.detect.replies import ABORTED
from dgxlens.recorder.judge import ANSWERED
from dgxlens.records import Api, Entry, Exchange, Finding, Outcome, Query
from dgxlens.records.replay import Odds, Presence, Rate, Tally, Try
from dgxlens.replay.stored import Readable
from dgxlens.store import Order

# These show only in an agent's or a conversation's history.
NEED_A_HISTORY = frozenset(("stuck", "tool-vanished", "thinking-inactive", "cache-missed"))
_NEEDS_THE_FLAGS = "request-inconsistent"
_OF_A_CALL = frozenset(
    ("tool-call-leaked", "tool-call-lost", "malformed-tool-call", "unknown-tool")
)
_ERRORS = frozenset(("stream-broken", "unusable-reply"))
_WEIGHTIEST_FIRST = (Presence.PRESENT, Presence.REPLACED, Presence.UNJUDGED, Presence.ABSENT)

DOUBT = 0.05
_SAMPLE = 1000


def kinds_to_seek(original: Entry, wanted: str | None = None) -> tuple[str, ...]:
    if wanted is None:
        return tuple(dict.fromkeys(each.kind for each in original.findings if not each.is_advice))
    require_a_kind(wanted)
    return (wanted,)


def beyond_judging(kinds: Sequence[str], replied: Exchange) -> tuple[str, ...]:
    """Those of the kinds whose absence from this reply means nothing."""
    unseen = NEED_A_HISTORY if flags_are_known(replied) else NEED_A_HISTORY | {_NEEDS_THE_FLAGS}
    unseen |= {each.kind for each in replied.findings if each.is_of_the_history}
    found = {each.kind for each in replied.findings if not each.is_of_the_history}
    return tuple(kind for kind in kinds if kind in unseen and kind not in found)


def try_of(replied: Exchange, kinds: Sequence[str], beside: Entry | None = None) -> Try:
    """A fault that the original, `beside`, had as well has not taken the sought one's place."""
    error, known = _error_in(replied), kinds_to_seek(beside) if beside else ()
    if any(each.kind in kinds and not each.is_of_the_history for each in replied.findings):
        result = Presence.PRESENT  # even in a reply that then broke off
    elif error:
        result = Presence.ERROR
    elif spoil_the_reply(each for each in replied.findings if each.kind not in known):
        result = Presence.REPLACED
    elif kinds and (len(beyond_judging(kinds, replied)) == len(kinds) or _is_too_short(replied)):
        result = Presence.UNJUDGED
    else:
        result = Presence.ABSENT
    choices = replied.reply.choices if replied.reply else ()
    return Try(
        result=result,
        status=replied.status,
        duration_ms=replied.duration_ms,
        findings=replied.findings,
        error=error,
        called_a_tool=any(choice.calls for choice in choices),
    )


def tally_of(tries: Sequence[Try], kinds: Sequence[str]) -> Tally:
    counts = Counter(each.result for each in tries)
    faults = (fault for each in tries for fault in each.findings if _is_another(fault, kinds))
    others = tuple(dict.fromkeys(fault.kind for fault in faults))
    words = {
        Presence.PRESENT: "present",
        Presence.REPLACED: f"{', '.join(others)} in its place" if kinds else ", ".join(others),
        Presence.UNJUDGED: "not judged",
        Presence.ABSENT: "absent" if kinds else "no fault",
        Presence.ERROR: "no good reply",
    }
    said = (f"{word} in {counts[each]} of {len(tries)}" for each, word in words.items())
    return Tally(
        result=next((each for each in _WEIGHTIEST_FIRST if counts[each]), Presence.ERROR),
        summary="; ".join(part for part, each in zip(said, words, strict=True) if counts[each]),
        tries=len(tries),
        present=counts[Presence.PRESENT],
        replaced=counts[Presence.REPLACED],
        absent=counts[Presence.ABSENT],
        unjudged=counts[Presence.UNJUDGED],
        errors=counts[Presence.ERROR],
        other_kinds=others,
    )


def kind_by_kind(tries: Sequence[Try], kinds: Sequence[str], unjudged: Sequence[str]) -> str | None:
    """Where the kinds fared differently, one count for all would hide those that are mended."""
    found = [{each.kind for each in one.findings if not each.is_of_the_history} for one in tries]
    counts = {kind: sum(kind in each for each in found) for kind in kinds}
    if len(set(counts.values())) < 2:
        return None
    return "; ".join(
        f"{kind} present in {count} of {len(tries)}"
        if count
        else f"{kind} {'not judged' if kind in unjudged else f'in none of {len(tries)}'}"
        for kind, count in sorted(counts.items(), key=lambda each: -each[1])
    )


def caveats(tries: Sequence[Try], kinds: Sequence[str], unjudged: Sequence[str]) -> Iterator[str]:
    """What a reader of the tally alone would get wrong. They quote nothing of the replies."""
    for kind in unjudged:
        if kind == _NEEDS_THE_FLAGS:
            yield f"{kind} can be judged only through a sidecar that has --deployment."
        else:
            yield f"No replay can judge {kind}: it shows only in a history. Watch the log for it."
    results = {each.result for each in tries}
    if Presence.UNJUDGED in results and len(unjudged) < len(kinds):
        yield "The token limit ended the reply too early for it to be judged."
    called = any(each.called_a_tool for each in tries)
    if results == {Presence.ABSENT} and _OF_A_CALL.intersection(kinds) and not called:
        yield "No reply called a tool, so the tool parser was not put to the test."


def _is_another(finding: Finding, kinds: Sequence[str]) -> bool:
    return finding.kind not in (*kinds, *_ERRORS) and spoil_the_reply([finding])


def _error_in(replied: Exchange) -> str | None:
    reply = replied.reply
    if replied.outcome not in ANSWERED:
        return replied.note or str(replied.outcome)
    if broken := [each.message for each in replied.findings if each.kind in _ERRORS]:
        return broken[0]
    if reply is None:
        return f"the reply cannot be read: {replied.response_body.undecoded or 'it is empty'}"
    ends = [choice.finish_reason for choice in reply.choices]
    has_output = any(each.content or each.reasoning or each.calls for each in reply.choices)
    if any(end in ABORTED for end in ends) or not (any(ends) or has_output):
        return "the reply did not finish"
    return None


def _is_too_short(replied: Exchange) -> bool:
    """The detectors pass over a request for a token or two, so they did not call it truncated."""
    is_raw = replied.request is not None and replied.request.api is Api.COMPLETIONS
    choices = replied.reply.choices if replied.reply else ()
    return not is_raw and any(choice.finish_reason == "length" for choice in choices)


def rate_in(log: Readable, original: Exchange, kind: str) -> Rate:
    """Among the agent's like requests under that deploy, up to the last that showed the fault.

    What came later may have come after a fix, and would make the fault seem rarer than it was.
    """
    since = original.deployment and original.deployment.deployed_at
    since = min(since, original.started_at) if since else None
    latest = log.page(Query(agent=original.agent, finding=kind), Order.NEWEST, 1).exchanges
    until = (latest[0] if latest else original).started_at + timedelta(microseconds=1)
    sample = log.page(Query(agent=original.agent, since=since, until=until), Order.NEWEST, _SAMPLE)
    like = [entry for entry in sample.exchanges if _is_like(entry, original)]
    seen = sum(any(finding.kind == kind for finding in entry.findings) for entry in like)
    return Rate(seen=seen, of=len(like), among="of this agent's replies in the log")


def by_luck(rate: Rate, clean: int) -> float:
    """The chance of so many clean replies in a row, if nothing had changed.

    By the rule of succession, because a fault that was seen in 1 of 1 does not show every time.
    """
    chance = 1.0
    for earlier in range(clean):
        chance *= _clean_again(rate, earlier)
    return chance


def tries_needed(rate: Rate) -> int:
    chance, tries = 1.0, 0
    while chance > DOUBT:
        chance, tries = chance * _clean_again(rate, tries), tries + 1
    return tries


def odds_of(rate: Rate, clean: int) -> Odds:
    luck, needed = by_luck(rate, clean), tries_needed(rate)
    rules_out = 1 - DOUBT ** (1 / clean)
    replies = "one clean reply" if clean == 1 else f"{clean:,} clean replies"
    summary = (
        f"It showed in {rate.seen:,} of {rate.of:,} {rate.among}. At that rate, the chance of"
        f" {replies} with nothing mended is {_percent(luck)}."
    )
    if clean < needed:
        summary += f" That is no proof: it takes {needed:,} to bring it under {DOUBT:.0%}."
    summary += f" A fault in fewer than {_percent(rules_out)} of replies is not ruled out."
    return Odds(summary=summary, rate=rate, by_luck=luck, tries_needed=needed, rules_out=rules_out)


def _clean_again(rate: Rate, earlier: int) -> float:
    return (rate.of - rate.seen + 1 + earlier) / (rate.of + 2 + earlier)


def _is_like(entry: Entry, original: Exchange) -> bool:
    was_answered = entry.outcome not in (Outcome.FAILED, Outcome.REFUSED) or entry.findings
    return entry.path == original.path and bool(was_answered)


def _percent(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.{1 if share < 0.1 else 0}%}"
