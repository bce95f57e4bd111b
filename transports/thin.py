"""A blocking client for a ZeroMQ ROUTER, on the standard library and msgpack alone.

Importing pyzmq would cost more than the rest of `axiowl send`, and would hide a dead service, so this
speaks the few bytes of ZMTP 3.0 that a DEALER needs. A broken connection is an `OSError`.
"""

from __future__ import annotations

import msgpack

from axiowl.core.errors import BadRequest
from axiowl.core.limits import FRAME_BYTES
from axiowl.system.sockets import connect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

GREETING = b"\xff" + bytes(8) + b"\x7f\x03\x00" + b"NULL".ljust(52, b"\0")
_READY = b"\x04\x1c\x05READY\x0bSocket-Type\0\0\0\x06DEALER"
LONG, COMMAND = 2, 4
_HANDSHAKE_SECONDS, _HANDSHAKE_BYTES = 10.0, 1024


def framed(frame: bytes) -> bytes:
    return bytes([LONG]) + len(frame).to_bytes(8) + frame


class Connection:
    def __init__(self, address: str, secret: str) -> None:
        self._socket = connect(address, _HANDSHAKE_SECONDS)
        self._buffer = bytearray()
        # A name from a command line or an environment may hold bytes that are not text.
        self._pack = msgpack.Packer(unicode_errors="replace").pack
        try:
            self._socket.sendall(GREETING + _READY)
            if not self._read(len(GREETING)).startswith(GREETING[:1]):
                raise ConnectionRefusedError(f"what listens on {address} is not an AxiOwl service")
            self._read_frame(_HANDSHAKE_BYTES)
            if address.startswith("tcp:"):
                self._prove(address, secret)
        except BaseException:
            self.close()
            raise
        self.set_timeout(None)

    def _prove(self, address: str, secret: str) -> None:
        from axiowl.transports import proof

        nonce = proof.new_nonce()
        self._write_frame(nonce)
        self._write_frame(proof.answer_service(self._read_frame(_HANDSHAKE_BYTES)[1], secret, address, nonce))

    def set_timeout(self, seconds: float | None) -> None:
        self._socket.settimeout(seconds)

    def send(self, kind: int, call_id: int, op: str, payload: object) -> None:
        frame = self._pack((kind, call_id, op, payload))
        if len(frame) > FRAME_BYTES:
            raise BadRequest(f"the request has {len(frame):,} bytes, over the limit of {FRAME_BYTES:,}; send less")
        self._write_frame(frame)

    def receive(self) -> tuple[int, int, str, Any]:
        flags = COMMAND
        while flags & COMMAND:
            flags, frame = self._read_frame()
        kind, call_id, op, payload = msgpack.unpackb(frame)
        return kind, call_id, op, payload

    def interrupt(self) -> None:
        """From any thread: end a `receive` that is waiting."""
        try:  # noqa: SIM105 (contextlib is slow to import)
            self._socket.shutdown(2)
        except OSError:
            pass

    def detach(self) -> int:
        """The descriptor, for another to carry on with. Only before the first call."""
        return self._socket.detach()

    def close(self) -> None:
        self._socket.close()

    def _write_frame(self, frame: bytes) -> None:
        self._socket.sendall(framed(frame))

    def _read_frame(self, limit: int = 0) -> tuple[int, bytes]:
        flags = self._read(1)[0]
        size = int.from_bytes(self._read(8 if flags & LONG else 1))
        if limit and size > limit:
            raise ConnectionRefusedError("the other end did not greet as an AxiOwl service does")
        return flags, self._read(size)

    def _read(self, size: int) -> bytes:
        buffer = self._buffer
        while len(buffer) < size:
            chunk = self._socket.recv(65536)
            if not chunk:
                raise ConnectionResetError("the AxiOwl service closed the connection")
            buffer += chunk
        taken = bytes(buffer[:size])
        del buffer[:size]
        return taken
