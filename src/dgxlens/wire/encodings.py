"""Undo `Content-Encoding`, without letting a small body grow without bound."""

import gzip
import io
import zlib
from collections.abc import Callable

import brotli
import zstandard

from dgxlens.wire.limits import MAX_DECODED_BYTES, Undecodable

_MAX_LAYERS = 3
_STEP = 2**20


def expand(body: bytes, content_encoding: str) -> bytes:
    """A body that was cut short gives what can be had of it."""
    names = [name.strip().lower() for name in content_encoding.split(",")]
    layers = [name for name in names if name not in ("", "identity")]
    if len(layers) > _MAX_LAYERS or not _EXPANDERS.keys() >= set(layers):
        raise Undecodable("its content encoding is not gzip, deflate, br or zstd")
    for name in reversed(layers):
        try:
            body = _EXPANDERS[name](body)
        except (zlib.error, zstandard.ZstdError, brotli.error):
            raise Undecodable(f"it is not valid {name}") from None
        if len(body) > MAX_DECODED_BYTES:
            break
    if len(body) > MAX_DECODED_BYTES:
        raise Undecodable(f"it holds more than {MAX_DECODED_BYTES // 2**20} MiB")
    return body


def compress(body: bytes, content_encoding: str) -> bytes:
    """The way back, for a body that was changed after `expand`."""
    for name in content_encoding.split(","):
        body = _COMPRESSORS.get(name.strip().lower(), bytes)(body)
    return body


def _gzip(body: bytes) -> bytes:
    either_header = zlib.MAX_WBITS | 32
    return zlib.decompressobj(either_header).decompress(body, MAX_DECODED_BYTES + 1)


def _deflate(body: bytes) -> bytes:
    try:
        return _gzip(body)
    except zlib.error:  # some servers leave zlib's header out
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(body, MAX_DECODED_BYTES + 1)


def _zstd(body: bytes) -> bytes:
    expander = zstandard.ZstdDecompressor(max_window_size=MAX_DECODED_BYTES)
    reader = expander.stream_reader(body, read_across_frames=True)
    return _gather(lambda: reader.read(_STEP))


def _brotli(body: bytes) -> bytes:
    expander = brotli.Decompressor()
    unread = [body]
    return _gather(
        lambda: expander.process(unread.pop() if unread else b"", output_buffer_limit=_STEP)
    )


def _gather(read: Callable[[], bytes]) -> bytes:
    whole = io.BytesIO()
    while whole.tell() <= MAX_DECODED_BYTES and (piece := read()):
        whole.write(piece)
    return whole.getvalue()


_EXPANDERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "zstd": _zstd, "br": _brotli}
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": lambda body: gzip.compress(body, 1, mtime=0),
    "x-gzip": lambda body: gzip.compress(body, 1, mtime=0),
    "deflate": lambda body: zlib.compress(body, 1),
    "zstd": zstandard.compress,
    "br": lambda body: brotli.compress(body, quality=1),
}
