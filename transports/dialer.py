"""A child process's connection to the supervisor."""

import socket
import sys

from axiowl.transports.channel import Channel, Dispatch
from axiowl.transports.streams import Outlet, carry
from axiowl.transports.thin import Connection, framed
from axiowl.transports.zmtp import Unframer


class Dialer:
    """It never reconnects: a child ends with its supervisor."""

    def __init__(self, address: str, secret: str, dispatch: Dispatch) -> None:
        self._socket = socket.socket(fileno=Connection(address, secret).detach())
        self._unframer = Unframer(was_greeted=True)
        self._outlet: Outlet | None = None
        self._said_early = b""
        self.channel = Channel(self._send, dispatch)

    async def serve(self) -> None:
        await carry(self._socket, self._open, self._receive)

    def _open(self, outlet: Outlet) -> None:
        self._outlet = outlet
        outlet.write(self._said_early)

    def _receive(self, chunk: bytes | memoryview) -> None:
        self._unframer.feed(chunk)
        while (frame := self._unframer.next(sys.maxsize)) is not None:
            self.channel.feed(frame)

    def _send(self, frame: bytes) -> None:
        if self._outlet is None:
            self._said_early += framed(frame)
        elif not self._outlet.is_closing():
            self._outlet.write(framed(frame))
