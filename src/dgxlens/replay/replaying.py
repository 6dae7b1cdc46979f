"""Send a stored request again, count, weigh the count, and minimize if asked to.

Replays go as the agent `dgxlens-replay`, and name their original.
"""

import dataclasses
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from dgxlens.calling import TIMEOUT_SECONDS, ModelClient, ModelEndpoint, logged_ids, own_relay
from dgxlens.datadir import DataDir
from dgxlens.detect.context import STALL_SECONDS
from dgxlens.errors import UserError
from dgxlens.records import Exchange, Request
from dgxlens.records.exchange import DEFAULT_UPSTREAM
from dgxlens.records.own import REPLAY
from dgxlens.records.replay import Least, Presence, Replay, ReplayRequest, Size
from dgxlens.replay import curl
from dgxlens.replay.judging import (
    beyond_judging,
    caveats,
    kind_by_kind,
    kinds_to_seek,
    odds_of,
    rate_in,
    tally_of,
    try_of,
)
from dgxlens.replay.minimize import Minimized, Minimizer
from dgxlens.replay.redaction import HIDDEN, without_credentials
from dgxlens.replay.stored import Readable, StoredRequest
from dgxlens.wire import decode
from dgxlens.wire.documents import parse

OWN_SERVER = "sidecar"


@dataclass(frozen=True)
class Sender:
    server: ModelEndpoint
    stall_seconds: float | None = None  # the limit that the original was judged by
    timeout: float | None = None
    data: DataDir | None = None  # of the sidecar that `server` is the relay of
    is_awaited: Callable[[], bool] = lambda: True

    @classmethod
    def through(cls, data: DataDir, key: str | None = None) -> Self:
        """The relay of the sidecar that runs on this folder."""
        relay = own_relay(data)
        return cls(replace(relay, key=key or relay.key), data.log.stall_seconds(), data=data)

    def server_for(self, original: Exchange) -> ModelEndpoint:
        """Through a relay, a request goes where it went before, and no key for vLLM goes along."""
        if not self.data or (name := original.upstream) == DEFAULT_UPSTREAM:
            return self.server
        relay = own_relay(self.data)
        return replace(relay, url=f"{relay.url}/upstream/{name}", upstream=name, deployment=None)

    def send(self, request: StoredRequest) -> Exchange:
        if not self.is_awaited():
            raise UserError("the replay was cancelled: whoever asked for it has left.")
        stall_seconds = self.stall_seconds or STALL_SECONDS
        # A reply that was slow the first time is not to be cut off for being as slow again.
        timeout = self.timeout or max(TIMEOUT_SECONDS, 2 * request.original.duration_ms / 1000)
        with ModelClient(
            self.server_for(request.original), REPLAY, timeout, stall_seconds
        ) as caller:
            return caller.call(request.path, request.body, request.headers)

    def logged_ids(self, replies: Sequence[Exchange]) -> list[str | None]:
        return logged_ids(self.data, replies) if self.data else [None] * len(replies)


def replay(log: Readable, sender: Sender, asked: ReplayRequest) -> Replay:
    if asked.minimize and asked.budget <= asked.tries:
        raise UserError(f"the {asked.tries} first tries would use up the budget. Raise --budget.")
    request = StoredRequest.read(log, asked.exchange, asked.changes)
    kinds = kinds_to_seek(request.original, asked.finding)
    sender = dataclasses.replace(sender, timeout=asked.timeout)
    replies = [sender.send(request) for _ in range(asked.tries)]
    tries = [
        replace(try_of(reply, kinds, beside=request.original), exchange=exchange_id)
        for reply, exchange_id in zip(replies, sender.logged_ids(replies), strict=True)
    ]
    tally, unjudged = tally_of(tries, kinds), beyond_judging(kinds, replies[0])
    notes = list(caveats(tries, kinds, unjudged))
    notes += [f"The replies also show {kind}." for kind in tally.other_kinds if not tally.replaced]
    odds = least = None
    had = [kind for kind in kinds_to_seek(request.original) if kind in set(kinds) - set(unjudged)]
    if not had and not unjudged:
        notes.append(f"The original has no {asked.finding or 'fault'}, so this proves no fix.")
    if tally.result is Presence.ABSENT and had:
        odds = odds_of(rate_in(log, request.original, had[0]), tally.absent)
    if asked.minimize and tally.present:
        found = Minimizer(sender.send, request, kinds, replies).run(asked.budget)
        least = _least(sender, request, found, kinds)
        notes += [f"It may get smaller yet: {found.stopped}."] if found.stopped else []
        if redacted := curl.for_publishing(found.request, sender.server.key).redacted:
            notes.append(
                f"What looked like a credential stands as {HIDDEN}: {', '.join(redacted)}."
            )
    elif asked.minimize:
        notes.append("There is nothing to minimize: no reply showed the finding.")
    return Replay(
        exchange=request.original.id,
        against=OWN_SERVER if sender.data else sender.server.url,
        result=tally.result,
        summary=kind_by_kind(tries, kinds, unjudged) or tally.summary,
        kinds=kinds,
        unjudged_kinds=unjudged,
        changes=asked.changes,
        tally=tally,
        tries=tuple(tries),
        odds=odds,
        notes=tuple(notes),
        least=least,
    )


def _least(sender: Sender, whole: StoredRequest, found: Minimized, kinds: tuple[str, ...]) -> Least:
    document = without_credentials(found.request.document(), sender.server.key)
    return Least(
        request=parse(json.dumps(document).encode()),  # strict JSON; the curl command is exact
        dropped=tuple(
            sorted(found.dropped, key=lambda part: (part.split("[")[0], len(part), part))
        ),
        before=_size_of(whole),
        after=_size_of(found.request),
        calls=found.calls,
        complete=not found.stopped,
        tally=tally_of(found.tries, kinds),
        curl=curl.curl_command(found.request, document),
        versions=curl.versions_of(sender.server_for(whole.original), document),
    )


def _size_of(request: StoredRequest) -> Size:
    document = request.document()
    body = request.with_document(document).body
    read = decode(Exchange(path=request.original.path), body, b"").request or Request()
    return Size(
        messages=len(read.messages), tools=len(read.tools), fields=len(document), bytes=len(body)
    )
