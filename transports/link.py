"""Calls in both directions over a stream of bytes that other programs may write into."""

import re
import struct
import zlib
from collections.abc import Awaitable, Callable

import anyio

from axiowl import __version__
from axiowl.core.errors import AxiOwlError
from axiowl.core.limits import FRAME_BYTES
from axiowl.transports.channel import Channel, Dispatch

PROTOCOL = 1
# The first line from the far end. Every version must keep its form; what comes before it is a shell's noise.
GREETING = f"\nAXIOWL-RELAY {PROTOCOL} {__version__}\n".encode()
GREETING_PATTERN = re.compile(rb"AXIOWL-RELAY (\d{1,9}) ([!-~]{1,40})\r?\n")

BEAT_SECONDS = 15.0
_SILENT_BEATS = 3
_HEADER = struct.Struct("!III")  # the size, its complement, and the frame's CRC-32
_ALL_ONES = 0xFFFFFFFF
_NOISE = "something else wrote into it; quieten what the login shell there starts in the background"


class Link:
    """A damaged frame closes it, so nothing is ever acted on with stray bytes in it."""

    def __init__(self, dispatch: Dispatch, *, is_inbound: bool) -> None:
        self.dispatch, self.is_inbound = dispatch, is_inbound
        self.channel = Channel(self._queue, lambda *call: self.dispatch(*call))
        self.closed_because = ""
        self._received, self._unsent = bytearray(), bytearray()
        self._has_unsent = anyio.Event()
        self._silent_beats = 0
        self._closed = anyio.Event()

    def feed(self, data: bytes) -> None:
        self._silent_beats = 0
        received = self._received
        received += data
        while len(received) >= _HEADER.size and not self.closed_because:
            size, complement, checksum = _HEADER.unpack_from(received)
            if size ^ complement != _ALL_ONES or size > FRAME_BYTES:
                self.close(_NOISE)
            elif len(received) < _HEADER.size + size:
                return
            else:
                frame = bytes(received[_HEADER.size : _HEADER.size + size])
                del received[: _HEADER.size + size]
                self._take(frame, checksum)

    def _take(self, frame: bytes, checksum: int) -> None:
        try:
            if zlib.crc32(frame) != checksum:
                self.close(_NOISE)
            elif frame:
                self.channel.feed(frame)
        except AxiOwlError as error:
            self.close(f"the other end sent a {error}")

    async def serve(self, write: Callable[[bytes], Awaitable[object]]) -> None:
        """Write until it is closed. Frames that are queued together leave together."""
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._beat)
                tasks.start_soon(self._keep_writing, write)
                await self._closed.wait()
                tasks.cancel_scope.cancel()
        finally:
            self.close("it was closed")

    def take_unsent(self) -> bytes:
        data, self._unsent, self._has_unsent = bytes(self._unsent), bytearray(), anyio.Event()
        return data

    def close(self, reason: str) -> None:
        if not self.closed_because:
            self.closed_because = reason
            self._closed.set()
            self.channel.close(reason)

    def _queue(self, frame: bytes) -> None:
        self._unsent += _HEADER.pack(len(frame), len(frame) ^ _ALL_ONES, zlib.crc32(frame))
        self._unsent += frame
        self._has_unsent.set()

    async def _keep_writing(self, write: Callable[[bytes], Awaitable[object]]) -> None:
        while True:
            await self._has_unsent.wait()
            await write(self.take_unsent())

    async def _beat(self) -> None:
        """A peer that sleeps or loses its network says no goodbye."""
        while self._silent_beats < _SILENT_BEATS:
            self._silent_beats += 1
            await anyio.sleep(BEAT_SECONDS)
            self._queue(b"")
        self.close("the other end fell silent")
