"""A child process's connection to the supervisor."""

from typing import NoReturn

import anyio
import zmq

from axiowl.transports import proof
from axiowl.transports.channel import Channel, Dispatch
from axiowl.transports.zsocket import NOBLOCK, ZSocket


class Dialer:
    """It never reconnects: a child ends with its supervisor."""

    def __init__(self, context: "zmq.Context[zmq.Socket[bytes]]", address: str, dispatch: Dispatch) -> None:
        self._address = address
        self._socket = ZSocket(context, zmq.DEALER)
        self._socket.raw.set(zmq.SNDHWM, 0)
        self._socket.raw.set(zmq.RECONNECT_IVL, -1)
        self._socket.raw.connect(address)
        self.channel = Channel(self._send, dispatch)

    async def prove(self, secret: str) -> None:
        if self._address.startswith("tcp:"):
            nonce = proof.new_nonce()
            self._send(nonce)
            while not self._socket.is_readable():
                await anyio.wait_readable(self._socket.raw.fileno())
            self._send(proof.answer_service(self._socket.raw.recv(), secret, self._address, nonce))

    async def serve(self) -> NoReturn:
        await self._socket.serve(lambda: self.channel.feed(self._socket.raw.recv(NOBLOCK)))

    def _send(self, frame: bytes) -> None:
        self._socket.raw.send(frame, NOBLOCK)
        self._socket.after_send()
