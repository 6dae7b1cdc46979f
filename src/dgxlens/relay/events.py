"""A streamed reply's events, which are passed on first and taken apart later.

Between two tokens the processor's caches go cold, so the same work costs several times less when
it is done for many events together. A read that ends with a whole event cannot be the end of a
chunked body, and that is all that the relay needs to know at once.
"""

from httptools import HttpParserError

from dgxlens.relay.framing import ChunkedBody
from dgxlens.spool import Tap

EVENT_END = b"\n\n\r\n"  # of a server-sent event, and of the chunk around it
MAX_READ = 4 << 10
MAX_WAITING_READS = 64


class Events:
    def __init__(self, target: str, body: ChunkedBody, tap: Tap) -> None:
        self.last = _in_last_event(target)
        self.reads: list[bytes] = []  # passed on; each has its time in the tap already
        self.tap = tap
        self._body = body
        tap.before_flush = self.catch_up

    def before_last(self, data: bytes) -> bytes:
        """The whole events at the front of `data`, short of the last one."""
        before, end, _ = data.partition(self.last)[0].rpartition(EVENT_END)
        return before + end

    def catch_up(self) -> None:
        parse, content, ends = self._body.parse, self._body.content, self.tap.ends
        for data in self.reads:
            try:  # noqa: SIM105 (a context manager would double the cost)
                parse(data)
            except HttpParserError:
                pass  # the parser stays broken, and says so at the body's next `feed`
            ends.append(len(content))
        self.reads.clear()


def _in_last_event(target: str) -> bytes:
    """Text that is in the event after which this API's clients stop reading."""
    path = target.partition("?")[0]
    if "/responses" in path:
        return b'"response"'
    return b"message_stop" if "/messages" in path else b"[DONE]"
