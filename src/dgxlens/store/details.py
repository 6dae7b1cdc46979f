"""The part of an exchange that no query looks at, packed into its payload."""

from itertools import accumulate, pairwise

import msgspec
from msgspec import Struct

from dgxlens.records import Exchange, Headers


class Details(Struct, array_like=True):
    """Stored by position: add a field at the end, with a default."""

    query: str
    note: str | None
    request_omitted: str | None
    response_omitted: str | None
    request_headers: Headers
    response_headers: Headers
    chunk_pauses: list[int]  # milliseconds since the chunk before, which compress better than times
    chunk_sizes: list[int]

    def chunks(self) -> tuple[tuple[int, int], ...]:
        return tuple(zip(accumulate(self.chunk_pauses), self.chunk_sizes, strict=True))


unpack_details = msgspec.msgpack.Decoder(Details).decode


def pack_details(exchange: Exchange) -> bytes:
    times = [0, *(time for time, _ in exchange.chunks)]
    return msgspec.msgpack.encode(
        Details(
            query=exchange.query,
            note=exchange.note,
            request_omitted=exchange.request_body.omitted,
            response_omitted=exchange.response_body.omitted,
            request_headers=exchange.request_headers,
            response_headers=exchange.response_headers,
            chunk_pauses=[time - before for before, time in pairwise(times)],
            chunk_sizes=[size for _, size in exchange.chunks],
        )
    )
