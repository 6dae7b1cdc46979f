"""Who is locked out: a key that once passed is now refused, or mistyped. A stranger's never passed.

Each key's last use and last refusal are kept among the counters, under its fingerprint.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from dgxlens.records import AgentRule, Exchange, Outcome
from dgxlens.records.health import LockOut
from dgxlens.records.own import is_own
from dgxlens.store import Log
from dgxlens.store.counters import Counters, Series
from dgxlens.wire import header

# These names are stored.
KEY_USED = "key_used"  # the label is the fingerprint, a space, and the key's name
KEY_REFUSED = "key_refused"  # the agent is empty unless it named itself, and had used that key
KEY_MISTYPED = "key_mistyped"  # the label is the key's name; the agent is as above

_MISTYPED_COUNTS_FOR = timedelta(hours=1)  # an agent that is only idle cannot show that it is well
_FINGERPRINT = re.compile(r"fingerprint:(\w+)")
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")


def note_key(counters: Counters, exchange: Exchange, *, has_key: bool) -> None:
    """`has_key` says that the relay knew the key, or which was meant. Its name is the client."""
    is_refused = exchange.outcome is Outcome.REFUSED
    is_use = has_key and not (is_refused or exchange.probe or is_own(exchange.agent))
    if not (is_use or (is_refused and exchange.status == 401)):
        return
    at = exchange.started_at.timestamp()
    values = (value for name, value in exchange.request_headers if name.lower() in _KEY_HEADERS)
    ours = header(exchange.request_headers, "x-dgxlens-key")  # the others are then a provider's
    keys = set(_FINGERPRINT.findall(ours or " ".join(values)))
    names_itself = exchange.agent_rule is not AgentRule.CLIENT
    if is_refused and has_key:
        agent = counters.agent_label(exchange.agent) if names_itself else ""
        counters.raise_to(Series(KEY_MISTYPED, agent, label=exchange.client), at)
    if is_refused:
        for key in keys:
            if users := counters.agents_with(KEY_USED, key):
                agent = exchange.agent if names_itself and exchange.agent in users else ""
                counters.raise_to(Series(KEY_REFUSED, agent, label=key), at)
    elif len(keys) == 1:  # of two, the other may be a word that any stranger sends
        label = f"{keys.pop()} {exchange.client}"
        counters.raise_to(Series(KEY_USED, counters.agent_label(exchange.agent), label=label), at)


def lock_outs(log: Log, since: datetime) -> Iterator[LockOut]:
    """Those with a refusal from then on. One ends when its agents have come back with any key."""
    retired = list(_retired(log, since))
    yield from retired
    told = {out.client for out in retired}  # a new key may differ from the old by one character
    lately = max(since, datetime.now(UTC) - _MISTYPED_COUNTS_FOR)
    yield from (out for out in _mistyped(log, lately) if out.client not in told)


def _mistyped(log: Log, since: datetime) -> Iterator[LockOut]:
    """If it gave no name, it may be any of the key's agents that has had no answer since."""
    slips = [slip for slip in log.counters(KEY_MISTYPED).items() if slip[1] >= since.timestamp()]
    uses = sorted(log.counters(KEY_USED).items(), key=lambda use: use[1]) if slips else []
    latest = {series.agent: (series.label.partition(" ")[2], at) for series, at in uses}
    for slip, at in slips:
        silent = (it for it, (client, used) in latest.items() if client == slip.label and used < at)
        if agents := tuple(sorted(each for each in silent if slip.agent in ("", each))):
            refused_at = datetime.fromtimestamp(at, UTC)
            yield LockOut(client=slip.label, agents=agents, refused_at=refused_at, is_mistyped=True)


def _retired(log: Log, since: datetime) -> Iterator[LockOut]:
    refusals: dict[str, dict[str, float]] = defaultdict(dict)
    for series, at in log.counters(KEY_REFUSED).items():
        if at >= since.timestamp():
            refusals[series.label][series.agent] = at
    uses = sorted(log.counters(KEY_USED).items(), key=lambda use: use[1]) if refusals else []
    latest = {series.agent: (series.label, at) for series, at in uses}
    for key, refused in refusals.items():
        of_key = [(series, at) for series, at in uses if series.label.startswith(f"{key} ")]
        if not of_key or of_key[-1][1] > max(refused.values()):
            continue  # its users are erased, or it passes again
        users = {series.agent for series, _ in of_key}
        left_behind = {agent for agent in users if latest[agent][0].startswith(f"{key} ")}
        out = {agent for agent in users if refused.get(agent, 0) > latest[agent][1]}
        if nameless := refused.get(""):  # a refused request's body is never read
            has_returned = any(latest[agent][1] > nameless for agent in users)
            out |= left_behind or (set() if has_returned else users)
        if out:
            yield LockOut(
                client=of_key[-1][0].label.partition(" ")[2],
                agents=tuple(sorted(out | left_behind)),
                refused_at=datetime.fromtimestamp(max(refused.values()), UTC),
            )
