"""One exchange on its way through.

Two rules make the log outlive a kill. The spool has each piece of a request before the upstream
does. And it has the whole reply before the client has what it could take for the end.
"""

from time import monotonic
from typing import TYPE_CHECKING

from dgxlens.relay import errors, forwarding, framing
from dgxlens.relay.errors import RelayError
from dgxlens.relay.upstream import EVENT_END, Upstream
from dgxlens.relay.witness import record_error
from dgxlens.spool import Ending, Tap

if TYPE_CHECKING:
    from dgxlens.relay.client import Client


def last_event_of(target: str) -> bytes:
    """Text that is in the event after which this API's clients stop reading."""
    path = target.partition("?")[0]
    if "/responses" in path:
        return b'"response"'
    return b"message_stop" if "/messages" in path else b"[DONE]"


class Transit:
    def __init__(
        self, client: "Client", request: framing.RequestHead, target: str, head: bytes, tap: Tap
    ) -> None:
        self.tap = tap
        self.request_body = framing.request_body(request, bytearray())
        self._client = client
        self._request = request
        self._last_event = last_event_of(target)
        self._unsent_head = head
        self._failure: RelayError | None = None  # to be told once the request is whole
        self._reply_buffer = framing.HeadBuffer()
        self._reply_body: framing.Body | None = None
        self._keep_client = self._keep_upstream = False
        self._tunnel = False

    @property
    def receiving(self) -> bool:
        return self._tunnel or not self.request_body.done

    def from_client(self, data: bytes) -> None:
        if self._tunnel:
            self._send(data)
            return
        try:
            used = self.request_body.feed(data)
        except RelayError as error:
            self.fail(error, Ending.REFUSED)
            return
        self.tap.request_piece(self.request_body.content)
        self.request_body.content.clear()
        self._client.inbox.data += data[used:]
        if self._failure:
            self.upstream_failed(self._failure)
        elif self._unsent_head:
            self._connect()
            self._send(self._unsent_head + data[:used])
            self._unsent_head = b""
        elif used:
            self._send(data[:used])

    def from_upstream(self, data: bytes) -> None:
        try:
            if self._tunnel:
                self._write(data)
            elif self._reply_body:
                self._pass_body(self._reply_body, data)
            else:
                self._reply_buffer.data += data
                self._pass_heads()
        except RelayError as error:
            self.upstream_failed(errors.bad_gateway(f"sent a bad reply ({error})"))

    def upstream_closed(self, *, cleanly: bool) -> None:
        if self._tunnel or (cleanly and self._reply_body and self._reply_body.endless):
            self.tap.end(Ending.COMPLETE, self.request_body.done)
            self._client.end_transit(keep_alive=False)
        else:
            self.upstream_failed(errors.bad_gateway("closed the connection without a reply"))

    def upstream_failed(self, error: RelayError) -> None:
        """Take the rest of the request first, so that the log has what to send again."""
        if self._reply_body:
            self.fail(error, Ending.UPSTREAM_BROKE)
        elif self.request_body.done or self._request.values("expect"):
            self.fail(error, Ending.NO_REPLY)
        else:
            self._failure = error
            self._client.drop_upstream()
            self._client.pace()

    def fail(self, error: RelayError, ending: Ending) -> None:
        """A reply that has begun is left cut short, as the client would have seen it directly."""
        if self._reply_body:
            self.tap.mark_chunk()
            self.tap.end(ending, self.request_body.done)
        else:
            record_error(self.tap, error, ending, self._request.method, self.request_body.done)
            self._write(error.reply(self._request.method))
        self._client.end_transit(keep_alive=False)

    def _connect(self) -> None:
        client = self._client
        if not (client.upstream and client.upstream.reusable):
            client.drop_upstream()
            client.upstream = Upstream(client)

    def _pass_heads(self) -> None:
        while taken := self._reply_buffer.take():
            reply, rest = framing.parse_reply(taken[0]), taken[1]
            if reply.status == 101:
                self._open_tunnel(reply, rest)
            elif reply.status >= 200:
                self._begin_reply(reply, rest)
            else:
                self._reply_buffer.data += rest
                if not self._request.old_version:
                    self._write(forwarding.reply_head(reply, self._request))

    def _begin_reply(self, reply: framing.ReplyHead, rest: bytes) -> None:
        request = self._request
        body = self._reply_body = framing.reply_body(reply, request.method, self.tap.response)
        self._keep_upstream = reply.keep_alive
        self._keep_client = (
            request.keep_alive
            and self.request_body.done
            and not body.endless
            and not self._client.relay.draining
        )
        self._record_head(reply)
        head = forwarding.reply_head(reply, request, keep_alive=self._keep_client)
        self._pass_body(body, rest, head)

    def _pass_body(self, body: framing.Body, data: bytes, head: bytes = b"") -> None:
        client, before = self._client, len(body.content)
        try:
            used = body.feed(data)
        except RelayError:
            self._write(head)
            raise
        unframe = self._request.old_version  # HTTP/1.0 has no chunks
        passed = bytes(body.content[before:]) if unframe else data[:used]
        self.tap.mark_chunk()
        if body.done:
            self.tap.end(Ending.COMPLETE, self.request_body.done)
        else:
            self.tap.flush()
        self._write(head + passed)
        upstream = client.upstream
        assert upstream
        if body.done:
            upstream.idle_since = monotonic()
            if used < len(data) or not self._keep_upstream:
                client.drop_upstream()
            client.end_transit(keep_alive=self._keep_client)
        elif isinstance(body, framing.ChunkedBody) and data.endswith(EVENT_END) and not unframe:
            upstream.stream(body, self.tap, self._last_event)

    def _open_tunnel(self, reply: framing.ReplyHead, rest: bytes) -> None:
        """The handshake is the exchange. What follows is not HTTP, and is not recorded."""
        if not (self._request.wants_upgrade and self.request_body.done):
            raise errors.malformed("an upgrade that was not asked for")
        self._tunnel = True
        self._record_head(reply)
        self.tap.end(Ending.COMPLETE)
        self._write(forwarding.reply_head(reply, self._request) + rest)
        self._send(bytes(self._client.inbox.data))
        self._client.inbox.data.clear()
        self._client.pace()

    def _record_head(self, reply: framing.ReplyHead) -> None:
        self.tap.reply(reply.status, self._client.relay.witness.fingerprints.headers(reply.headers))

    def _send(self, data: bytes) -> None:
        if self._client.upstream:
            self._client.upstream.send(data)

    def _write(self, data: bytes) -> None:
        if not self._client.transport.is_closing():
            self._client.transport.write(data)
