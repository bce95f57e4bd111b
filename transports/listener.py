"""A ROUTER that gives each peer a channel, and closes the channel when the peer goes."""

import sys

import anyio
import msgspec
import zmq

from axiowl.core.errors import BadRequest
from axiowl.core.limits import FRAME_BYTES
from axiowl.transports import proof
from axiowl.transports.channel import Channel, Dispatch
from axiowl.transports.doors import Doors
from axiowl.transports.value_count import FRAME_VALUES, JSON_VALUES, json_has_too_many, msgpack_has_too_many
from axiowl.transports.zsocket import NOBLOCK, SNDMORE, ZSocket

_SRCFD, _RCVMORE = int(zmq.SRCFD), int(zmq.RCVMORE)
_UNREAD_ANSWERS = 50_000
_UNREAD_FRAMES = 16  # each may be FRAME_BYTES long, and this many wait per peer


class _Peer:
    channel: Channel

    def __init__(self, descriptor: int, proven: bool) -> None:
        self.descriptor, self.proven = descriptor, proven
        self.nonce = b""
        self.speaks_json = False


def _descriptor_of(part: zmq.Frame) -> int:
    try:
        return part.get(_SRCFD)
    except zmq.ZMQError:  # it had gone before it was accepted
        return -1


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
        self._secret, self._dispatch = doors.secret, dispatch
        self._socket = ZSocket(context, zmq.ROUTER, linger_ms=200)
        router = self._socket.raw
        router.set(zmq.ROUTER_MANDATORY, 1)
        router.set(zmq.MAXMSGSIZE, max_frame)
        router.set(zmq.SNDHWM, _UNREAD_ANSWERS)
        router.set(zmq.RCVHWM, _UNREAD_FRAMES)
        router.set(zmq.BACKLOG, 1024)
        # Any bytes at all pass for ZMTP 1.0, whose peers can abort libzmq. With a domain it speaks only 3.
        router.set(zmq.ZAP_DOMAIN, b"axiowl")
        # A ROUTER does not say when a peer leaves. Its monitor does, by file descriptor.
        events = f"inproc://monitor-{proof.new_nonce().decode()}"
        router.monitor(events, zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)
        self._monitor = ZSocket(context, zmq.PAIR)
        self._monitor.raw.set(zmq.RCVHWM, 0)
        self._monitor.raw.connect(events)
        router.bind(doors.address_for(name))
        self.address = router.get_string(zmq.LAST_ENDPOINT)
        self._peers: dict[bytes, _Peer] = {}
        self._connections: dict[int, list[bytes]] = {}
        self._gone: list[bytes] = []
        self._departure = anyio.Event()

    @property
    def has_peers(self) -> bool:
        return bool(self._peers)

    async def serve(self) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._monitor.serve, self._receive_event)
                tasks.start_soon(self._socket.serve, self._receive)
                while True:
                    await self._departure.wait()
                    self._departure = anyio.Event()
                    self._part_with_gone()
        finally:
            self._socket.raw.disable_monitor()
            self._monitor.close()
            self._socket.close()

    def _receive_event(self) -> None:
        event, _ = self._monitor.raw.recv_multipart()
        descriptor = int.from_bytes(event[2:6], sys.byteorder)
        if int.from_bytes(event[:2], sys.byteorder) == zmq.EVENT_ACCEPTED:
            self._connections[descriptor] = []
        else:
            self._note_gone(*self._connections.pop(descriptor, ()))

    def _note_gone(self, *identities: bytes) -> None:
        self._gone += identities
        self._departure.set()

    def _part_with_gone(self) -> None:
        gone, self._gone = self._gone, []
        for _ in range(_UNREAD_FRAMES * len(self._peers)):  # what they said before leaving still counts
            if not self._socket.is_readable():
                break
            self._receive()
        self._socket.after_send()
        for identity in gone:
            if peer := self._peers.pop(identity, None):
                peer.channel.close("the connection closed")

    def _receive(self) -> None:
        router = self._socket.raw
        identity = router.recv(NOBLOCK)
        part = router.recv(NOBLOCK, copy=False)
        peer = self._peers.get(identity) or self._meet(identity, _descriptor_of(part))
        frame = part.bytes
        if part.more:
            while router.get(_RCVMORE):
                router.recv(NOBLOCK)
            peer.channel.refuse(BadRequest("malformed frame: a message has exactly one part"))
        elif not peer.proven:
            self._check_proof(identity, peer, frame)
        elif frame[:1] == b"[":
            self._feed_json(peer, frame)
        elif msgpack_has_too_many(frame):
            peer.channel.refuse(BadRequest(f"the request holds over {FRAME_VALUES:,} values; send fewer"))
        else:
            peer.channel.feed(frame)

    def _meet(self, identity: bytes, descriptor: int) -> _Peer:
        # Descriptors are reused: settle who had this one before.
        while self._monitor.is_readable():
            self._receive_event()
        self._monitor.after_send()
        peer = self._peers[identity] = _Peer(descriptor, proven=self.address.startswith("ipc:"))

        def send(frame: bytes) -> None:
            self._send(identity, msgspec.json.encode(msgspec.msgpack.decode(frame)) if peer.speaks_json else frame)

        peer.channel = Channel(send, self._dispatch)
        if descriptor in self._connections:
            self._connections[descriptor].append(identity)
        else:
            self._note_gone(identity)
        return peer

    def _check_proof(self, identity: bytes, peer: _Peer, frame: bytes) -> None:
        if not peer.nonce and len(frame) == proof.NONCE_SIZE:
            peer.nonce = proof.new_nonce()
            self._send(identity, peer.nonce + proof.proof(self._secret, "service", self.address, frame))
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

    def _send(self, identity: bytes, frame: bytes) -> None:
        router = self._socket.raw
        if router.closed:
            return
        try:
            router.send(identity, NOBLOCK | SNDMORE)
            router.send(frame, NOBLOCK)
        except zmq.ZMQError:  # gone, or it has stopped reading
            self._note_gone(identity)
        self._socket.after_send()
