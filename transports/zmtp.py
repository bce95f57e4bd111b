"""Reading ZMTP 3, ZeroMQ's wire protocol, with no I/O."""

from axiowl.transports.thin import COMMAND, GREETING, LONG

WELCOME = GREETING + b"\x04\x1c\x05READY\x0bSocket-Type\0\0\0\x06ROUTER"


class Violation(Exception):
    """The peer has broken the protocol or a limit, and nothing more that it sends can be understood."""


class Unframer:
    """Is fed a connection's bytes, and gives back its messages. It judges a frame by its header."""

    def __init__(self, *, was_greeted: bool = False) -> None:
        self._buffer = bytearray()
        self._was_greeted = was_greeted

    def feed(self, chunk: bytes | memoryview) -> None:
        self._buffer += chunk

    def next(self, limit: int) -> bytes | None:
        """None until a whole one has come."""
        buffer = self._buffer
        if not self._was_greeted and not self._take_greeting():
            return None
        while buffer:
            flags = buffer[0]
            if flags & ~(LONG | COMMAND):
                raise Violation("a message has exactly one part")
            start = 9 if flags & LONG else 2
            if len(buffer) < start:
                break
            end = start + int.from_bytes(buffer[1:start])
            if end - start > limit:
                raise Violation("the frame is over the limit")
            if len(buffer) < end:
                break
            frame = bytes(buffer[start:end])
            del buffer[:end]
            if not flags & COMMAND:
                return frame
        return None

    def _take_greeting(self) -> bool:
        buffer, size = self._buffer, len(GREETING)
        if buffer[:1] not in (b"", GREETING[:1]) or (len(buffer) >= size and buffer[12:32] != GREETING[12:32]):
            raise Violation("that is not the greeting of ZMTP 3")
        if len(buffer) >= size:
            del buffer[:size]
            self._was_greeted = True
        return self._was_greeted
