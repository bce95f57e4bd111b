"""A listening socket that gives each peer a channel, and closes the channel when the peer goes.

It is a ZeroMQ STREAM that speaks ZMTP. A ROUTER would not say when a peer leaves, could not hang up on
one, and would buffer a message of endless parts, from anyone who can connect, before we could refuse it.
"""

from functools import partial

import anyio
import msgspec
import zmq

from axiowl.core.errors import BadRequest
from axiowl.core.limits import FRAME_BYTES
from axiowl.transports import proof
from axiowl.transports.channel import Channel, Dispatch
from axiowl.transports.doors import Doors
from axiowl.transports.thin import framed
from axiowl.transports.value_count import FRAME_VALUES, JSON_VALUES, json_has_too_many, msgpack_has_too_many
from axiowl.transports.zmtp import WELCOME, Unframer, Violation
from axiowl.transports.zsocket import NOBLOCK, SNDMORE, ZSocket

_UNREAD_ANSWERS = 50_000
_UNREAD_CHUNKS = 256  # of 8 kB, for each peer
_UNPROVEN_FRAME_BYTES = 1024


class _Peer:
    channel: Channel

    def __init__(self, identity: bytes, proven: bool) -> None:
        self.identity, self.proven = identity, proven
        self.unframer = Unframer()
        self.nonce = b""
        self.speaks_json = False


class Listener:
    def __init__(
        self,
        context: "zmq.Context[zmq.Socket[bytes]]",
        doors: Doors,
        name: str,
        dispatch: Dispatch,
        *,
        max_frame: int = FRAME_BYTES,
    ) -> None:
        self._secret, self._dispatch, self._max_frame = doors.secret, dispatch, max_frame
        self._socket = ZSocket(context, zmq.STREAM, linger_ms=200)
        stream = self._socket.raw
        stream.set(zmq.SNDHWM, _UNREAD_ANSWERS)
        stream.set(zmq.RCVHWM, _UNREAD_CHUNKS)
        stream.set(zmq.BACKLOG, 1024)
        stream.bind(doors.address_for(name))
        self.address = stream.get_string(zmq.LAST_ENDPOINT)
        self._peers: dict[bytes, _Peer] = {}
        self._deaf: set[_Peer] = set()
        self._deafness = anyio.Event()

    @property
    def has_peers(self) -> bool:
        return bool(self._peers)

    async def serve(self) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._socket.serve, self._receive)
                while True:
                    await self._deafness.wait()
                    self._deafness = anyio.Event()
                    self._part_with_deaf()
        finally:
            self._socket.close()

    def _part_with_deaf(self) -> None:
        """Not from inside a send, whose caller is in the middle of something."""
        deaf, self._deaf = self._deaf, set()
        for _ in range(_UNREAD_CHUNKS * len(self._peers)):  # what they said before leaving still counts
            if not self._socket.is_readable():
                break
            self._receive()
        self._socket.after_send()
        for peer in deaf:
            self._hang_up(peer)

    def _receive(self) -> None:
        """An empty chunk says that a peer has come or gone."""
        identity, chunk = self._socket.raw.recv(NOBLOCK), self._socket.raw.recv(NOBLOCK)
        peer = self._peers.get(identity)
        if peer is None:
            if not chunk:
                self._meet(identity)
        elif not chunk:
            self._forget(peer)
        else:
            peer.unframer.feed(chunk)
            try:
                while (frame := peer.unframer.next(self._limit_for(peer))) is not None:
                    self._take(peer, frame)
            except Violation:
                self._hang_up(peer)

    def _limit_for(self, peer: _Peer) -> int:
        return self._max_frame if peer.proven else _UNPROVEN_FRAME_BYTES

    def _meet(self, identity: bytes) -> None:
        peer = self._peers[identity] = _Peer(identity, proven=self.address.startswith("ipc:"))
        peer.channel = Channel(partial(self._send, peer), self._dispatch)
        self._write(peer, WELCOME)

    def _forget(self, peer: _Peer) -> None:
        if self._peers.pop(peer.identity, None):
            peer.channel.close("the connection closed")

    def _hang_up(self, peer: _Peer) -> None:
        self._write(peer, b"")
        self._forget(peer)

    def _take(self, peer: _Peer, frame: bytes) -> None:
        if not peer.proven:
            self._check_proof(peer, frame)
        elif frame[:1] == b"[":
            self._feed_json(peer, frame)
        elif msgpack_has_too_many(frame):
            peer.channel.refuse(BadRequest(f"the request holds over {FRAME_VALUES:,} values; send fewer"))
        else:
            peer.channel.feed(frame)

    def _check_proof(self, peer: _Peer, frame: bytes) -> None:
        if not peer.nonce and len(frame) == proof.NONCE_SIZE:
            peer.nonce = proof.new_nonce()
            self._send(peer, peer.nonce + proof.proof(self._secret, "service", self.address, frame))
        elif peer.nonce and proof.is_proof(frame, self._secret, "client", self.address, peer.nonce):
            peer.proven = True
        else:
            peer.channel.refuse(proof.unproven())

    @staticmethod
    def _feed_json(peer: _Peer, frame: bytes) -> None:
        """Bridges are plain JavaScript, with no msgpack."""
        peer.speaks_json = True
        if json_has_too_many(frame):
            peer.channel.refuse(BadRequest(f"the frame holds over {JSON_VALUES:,} values; send fewer"))
            return
        try:
            packed = msgspec.msgpack.encode(msgspec.json.decode(frame))
        except (msgspec.DecodeError, RecursionError, UnicodeError, OverflowError) as error:
            peer.channel.refuse(BadRequest(f"malformed frame: {error}"))
        else:
            peer.channel.feed(packed)

    def _send(self, peer: _Peer, frame: bytes) -> None:
        self._write(peer, framed(msgspec.json.encode(msgspec.msgpack.decode(frame)) if peer.speaks_json else frame))

    def _write(self, peer: _Peer, chunk: bytes) -> None:
        stream = self._socket.raw
        if stream.closed or peer.identity not in self._peers:
            return
        try:
            stream.send(peer.identity, NOBLOCK | SNDMORE)
            stream.send(chunk, NOBLOCK)
        except zmq.ZMQError:  # gone, or it has stopped reading
            self._deaf.add(peer)
            self._deafness.set()
        self._socket.after_send()
