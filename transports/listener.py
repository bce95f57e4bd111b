"""A listening socket that gives each peer a channel, and closes the channel when the peer goes.

On the wire it is a ZeroMQ ROUTER. libzmq's own would not say when a peer leaves, could not hang up on
one, and would buffer a message of endless parts, from anyone who can connect, before we could refuse it.
"""

import socket

import anyio
import msgspec

from axiowl.core.errors import BadRequest
from axiowl.core.limits import FRAME_BYTES
from axiowl.system.sockets import listen
from axiowl.transports import proof
from axiowl.transports.channel import Channel, Dispatch
from axiowl.transports.doors import Doors
from axiowl.transports.streams import Outlet, accept, carry
from axiowl.transports.thin import framed
from axiowl.transports.value_count import FRAME_VALUES, JSON_VALUES, json_has_too_many, msgpack_has_too_many
from axiowl.transports.zmtp import WELCOME, Unframer, Violation

_UNREAD_FRAMES = 8  # of the greatest size; a peer that is further behind has stopped reading
_UNPROVEN_FRAME_BYTES = 1024


class Listener:
    def __init__(self, doors: Doors, name: str, dispatch: Dispatch, *, max_frame: int = FRAME_BYTES) -> None:
        self.secret, self.dispatch, self.max_frame = doors.secret, dispatch, max_frame
        self._socket, self.address = listen(doors.address_for(name))
        self._peer_count = 0

    @property
    def has_peers(self) -> bool:
        return self._peer_count > 0

    async def serve(self) -> None:
        with self._socket:
            async with anyio.create_task_group() as tasks:
                while True:
                    tasks.start_soon(self._serve_peer, await accept(self._socket))

    async def _serve_peer(self, connection: socket.socket) -> None:
        peer = _Peer(self)
        self._peer_count += 1
        await carry(connection, peer.welcome, peer.receive)
        self._peer_count -= 1
        peer.channel.close("the connection closed")


class _Peer:
    _outlet: Outlet

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._is_proven = listener.address.startswith("ipc:")
        self._unframer = Unframer()
        self._nonce = b""
        self._speaks_json = False
        self.channel = Channel(self._send, listener.dispatch)

    def welcome(self, outlet: Outlet) -> None:
        self._outlet = outlet
        outlet.write(WELCOME)

    def receive(self, chunk: bytes | memoryview) -> None:
        unframer, limit = self._unframer, self._listener.max_frame
        unframer.feed(chunk)
        try:
            while (frame := unframer.next(limit if self._is_proven else _UNPROVEN_FRAME_BYTES)) is not None:
                self._take(frame)
        except Violation:
            self._outlet.abort()

    def _take(self, frame: bytes) -> None:
        if not self._is_proven:
            self._check_proof(frame)
        elif frame[:1] == b"[":
            self._feed_json(frame)
        elif msgpack_has_too_many(frame):
            self.channel.refuse(BadRequest(f"the request holds over {FRAME_VALUES:,} values; send fewer"))
        else:
            self.channel.feed(frame)

    def _check_proof(self, frame: bytes) -> None:
        secret, address = self._listener.secret, self._listener.address
        if not self._nonce and len(frame) == proof.NONCE_SIZE:
            self._nonce = proof.new_nonce()
            self._send(self._nonce + proof.proof(secret, "service", address, frame))
        elif self._nonce and proof.is_proof(frame, secret, "client", address, self._nonce):
            self._is_proven = True
        else:
            self.channel.refuse(proof.unproven())

    def _feed_json(self, frame: bytes) -> None:
        """Bridges are plain JavaScript, with no msgpack."""
        self._speaks_json = True
        if json_has_too_many(frame):
            self.channel.refuse(BadRequest(f"the frame holds over {JSON_VALUES:,} values; send fewer"))
            return
        try:
            packed = msgspec.msgpack.encode(msgspec.json.decode(frame))
        except (msgspec.DecodeError, RecursionError, UnicodeError, OverflowError) as error:
            self.channel.refuse(BadRequest(f"malformed frame: {error}"))
        else:
            self.channel.feed(packed)

    def _send(self, frame: bytes) -> None:
        outlet = self._outlet
        if outlet.is_closing():
            return
        allowance = _UNREAD_FRAMES * (self._listener.max_frame if self._is_proven else _UNPROVEN_FRAME_BYTES)
        if outlet.get_write_buffer_size() > allowance:
            outlet.abort()
        else:
            outlet.write(framed(msgspec.json.encode(msgspec.msgpack.decode(frame)) if self._speaks_json else frame))
