"""TLS beside clear text on one port, as SSH tunnels, heartbeats and scrapes go on without it."""

import asyncio
import socket
import ssl
from contextlib import suppress
from functools import partial
from typing import Any, cast

from uvicorn.protocols.http.h11_impl import H11Protocol

_FIRST_BYTE_SECONDS = 30
_HANDSHAKE = b"\x16"  # no HTTP method begins with it

_undecided: set[asyncio.Task[None]] = set()


def protocol_with(context: ssl.SSLContext) -> type[asyncio.Protocol]:
    """For uvicorn's `http`. Each connection goes to its usual protocol, with TLS or without."""

    class ByFirstByte(asyncio.Protocol):
        def __init__(self, **arguments: Any) -> None:
            self._http = partial(H11Protocol, **arguments)

        def connection_made(self, transport: asyncio.BaseTransport) -> None:
            connection = transport.get_extra_info("socket").dup()
            cast(asyncio.Transport, transport).abort()  # before it has read; the copy stays open
            task = asyncio.create_task(self._hand_over(connection))
            _undecided.add(task)
            task.add_done_callback(_undecided.discard)

        async def _hand_over(self, connection: socket.socket) -> None:
            with suppress(OSError):
                tls = context if await _first_byte(connection) == _HANDSHAKE else None
                loop = asyncio.get_running_loop()
                await loop.connect_accepted_socket(self._http, connection, ssl=tls)
                return
            connection.close()

    return ByFirstByte


async def _first_byte(connection: socket.socket) -> bytes:
    loop, arrived = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(connection, arrived.set)
    try:
        await asyncio.wait_for(arrived.wait(), _FIRST_BYTE_SECONDS)
    finally:
        loop.remove_reader(connection)
    return connection.recv(1, socket.MSG_PEEK)
