"""One exchange on its way into the spool."""

from time import monotonic
from typing import TYPE_CHECKING

from msgspec.msgpack import encode

from dgxlens.spool.capture import End, Ending, Headers, Loss, Reply
from dgxlens.spool.segments import MARK_SIZE, Kind, Payload, pack_response

if TYPE_CHECKING:
    from dgxlens.spool.writer import Writer


class Tap:
    """No method raises: what cannot be recorded is marked as lost, and the relay goes on.

    A streamed event must cost no call into this class, so the relay itself adds the event's bytes
    to `response`, `monotonic()` to `times` and the new length of `response` to `ends`. They wait
    there for `flush`, which the relay or the writer's next tick calls.
    """

    def __init__(self, writer: "Writer | None" = None, number: int = 0, bodies: bool = True):
        """With no writer, everything is thrown away."""
        self.response = bytearray()
        self.times: list[float] = []
        self.ends: list[int] = []
        self._writer = writer
        self._number = number
        self._began = monotonic()
        self._room = writer.max_body if writer else 0  # for the response, with its chunks' marks
        loss = None if bodies else Loss.BODIES_OFF
        self._end = End(
            ending=Ending.RELAY_STOPPED,
            seconds=0,
            request_size=0,
            response_size=0,
            request_loss=loss,
            response_loss=loss,
        )

    def request_piece(self, piece: Payload) -> None:
        end = self._end
        if self._writer and piece and not end.request_loss:
            room = self._writer.max_body - end.request_size
            kept = piece if len(piece) <= room else piece[:room]
            if not self._writer.append(Kind.REQUEST, self._number, kept, end.request_size):
                end.request_loss = Loss.DROPPED
            elif len(piece) > room:
                end.request_loss = Loss.TOO_LARGE
        end.request_size += len(piece)

    def reply(self, status: int, headers: Headers) -> None:
        record = encode(Reply(status, headers, monotonic() - self._began))
        if self._writer and not self._writer.append(Kind.REPLY, self._number, record):
            self._end.response_loss = Loss.DROPPED

    def response_piece(self, piece: bytes) -> None:
        self.response += piece
        self.mark_chunk()

    def mark_chunk(self) -> None:
        """Note that what was added to `response` since the last mark has arrived now."""
        if len(self.response) > (self.ends[-1] if self.ends else 0):
            self.times.append(monotonic())
            self.ends.append(len(self.response))

    def flush(self) -> None:
        end = self._end
        if self._writer and self.response and not end.response_loss:
            began, before = self._began, end.response_size
            record = pack_response(
                [time - began for time in self.times],
                [before + offset for offset in self.ends],
                self.response,
            )
            self._room -= len(self.response) + MARK_SIZE * len(self.times)
            if self._room < 0:
                end.response_loss = Loss.TOO_LARGE
            elif not self._writer.append(Kind.RESPONSE, self._number, record, before):
                end.response_loss = Loss.DROPPED
        end.response_size += len(self.response)
        self.response.clear()
        self.times.clear()
        self.ends.clear()

    def end(self, ending: Ending, request_whole: bool = True) -> None:
        """When this returns the kernel has the exchange, and it will outlive the process."""
        self.flush()
        writer, self._writer = self._writer, None
        if writer:
            self._end.ending = ending
            self._end.seconds = monotonic() - self._began
            if not request_whole and not self._end.request_loss:
                self._end.request_loss = Loss.UNFINISHED
            writer.finish(self._number, self._end)
