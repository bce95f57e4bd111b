"""Unix sockets that providers' programs name by path. On Windows each function raises an OSError."""

import errno
import os
import socket
import sys

import anyio
from anyio.abc import SocketListener, UNIXSocketStream

AVAILABLE = sys.platform != "win32"
StrPath = str | os.PathLike[str]


def _new_socket() -> socket.socket:
    if sys.platform == "win32":
        raise OSError(errno.EAFNOSUPPORT, "Unix sockets are not available on Windows")
    created = socket.socket(socket.AF_UNIX)
    created.setblocking(False)
    return created


async def connect_raw(path: StrPath) -> socket.socket:
    """A connected, non-blocking socket, such as websockets takes as `sock=`. The caller closes it.

    It waits for as long as the listener's backlog is full, so give it a deadline.
    """
    connection = _new_socket()
    try:
        while True:
            try:
                connection.connect(os.fspath(path))
            except BlockingIOError:  # no event tells when the backlog has room
                await anyio.sleep(0.01)
            else:
                return connection
    except BaseException:
        connection.close()
        raise


async def send_all(connection: socket.socket, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[connection.send(rest) :]
        except BlockingIOError:
            await anyio.wait_writable(connection)


async def connect(path: StrPath) -> UNIXSocketStream:
    return await UNIXSocketStream.from_socket(await connect_raw(path))


async def listen(path: StrPath) -> SocketListener:
    """For this user alone. It replaces a socket left at `path`; the caller removes the file afterwards."""
    _new_socket().close()
    return await anyio.create_unix_listener(path, mode=0o600)


def accepts_connections(path: StrPath) -> bool:
    """Whether a process listens there. It never blocks."""
    with _new_socket() as probe:
        try:
            probe.connect(os.fspath(path))
        except BlockingIOError:  # its backlog is full
            return True
        except OSError:
            return False
        return True
