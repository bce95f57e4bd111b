"""Connected sockets, read by callbacks and written without waiting.

asyncio's own transports carry them: they wake no task for a chunk, and on Windows they need no helper
thread. On trio two tasks do the same.
"""

import asyncio
import contextlib
import socket
from collections.abc import Callable
from typing import Protocol

import anyio

_CHUNK_BYTES = 2**16
_ACCEPT_AGAIN_SECONDS = 0.05


class Outlet(Protocol):
    def write(self, data: bytes, /) -> None: ...
    def get_write_buffer_size(self) -> int: ...
    def is_closing(self) -> bool: ...
    def abort(self) -> None: ...


Receive = Callable[[bytes | memoryview], None]  # the chunk is valid only during the call
OnOpen = Callable[[Outlet], None]


def _asyncio_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def accept(listening: socket.socket) -> socket.socket:
    loop = _asyncio_loop()
    while True:
        try:
            if loop:
                return (await loop.sock_accept(listening))[0]
            await anyio.wait_readable(listening)
            return listening.accept()[0]
        except OSError:  # the peer gave up, or descriptors have run out for now
            await anyio.sleep(_ACCEPT_AGAIN_SECONDS)


async def carry(connection: socket.socket, on_open: OnOpen, receive: Receive) -> None:
    """Returns once either end has hung up. It closes the socket."""
    connection.setblocking(False)
    if loop := _asyncio_loop():
        protocol = _Callbacks(connection, on_open, receive)
        transport, _ = await loop.connect_accepted_socket(lambda: protocol, connection)
        try:
            await protocol.lost.wait()
        finally:
            transport.abort()
    else:
        with connection:
            await _Tasks(connection).run(on_open, receive)


class _Callbacks(asyncio.BufferedProtocol):
    _buffer = memoryview(bytearray(_CHUNK_BYTES))  # one will do: a chunk is taken as soon as it is read

    def __init__(self, connection: socket.socket, on_open: OnOpen, receive: Receive) -> None:
        self._connection, self._on_open, self._receive = connection, on_open, receive
        self.lost = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._on_open(transport)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._receive(self._buffer[:nbytes])

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost.set()
        if isinstance(exc, BrokenPipeError):  # what it said before leaving still counts
            with contextlib.suppress(OSError):
                while chunk := self._connection.recv(_CHUNK_BYTES):
                    self._receive(chunk)
        self._connection.close()  # on Windows asyncio would shut it down first, and log that a reset one cannot be


class _Tasks:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._unsent = bytearray()
        self._backed_up = anyio.Event()
        self._scope = anyio.CancelScope()

    async def run(self, on_open: OnOpen, receive: Receive) -> None:
        with self._scope:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._send_the_rest)
                on_open(self)
                while chunk := await self._read():
                    receive(chunk)
                self.abort()

    async def _read(self) -> bytes:
        await anyio.wait_readable(self._connection)
        try:
            return self._connection.recv(_CHUNK_BYTES)
        except OSError:
            return b""

    async def _send_the_rest(self) -> None:
        while True:
            await self._backed_up.wait()
            self._backed_up = anyio.Event()
            while self._unsent:
                await anyio.wait_writable(self._connection)
                self.write(b"")

    def write(self, data: bytes) -> None:
        self._unsent += data
        try:
            del self._unsent[: self._connection.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:  # reading ends it
            self._unsent.clear()
        if self._unsent:
            self._backed_up.set()

    def get_write_buffer_size(self) -> int:
        return len(self._unsent)

    def is_closing(self) -> bool:
        return self._scope.cancel_called

    def abort(self) -> None:
        self._scope.cancel()
