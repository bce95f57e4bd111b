"""A ZeroMQ socket under anyio."""

from collections.abc import Callable
from typing import NoReturn

import anyio
import anyio.lowlevel
import zmq

# Plain ints: the enums cost as much as the calls that they are passed to.
NOBLOCK, SNDMORE = int(zmq.NOBLOCK), int(zmq.SNDMORE)
_EVENTS, _POLLIN = int(zmq.EVENTS), int(zmq.POLLIN)
_BURST = 64


class ZSocket:
    def __init__(self, context: "zmq.Context[zmq.Socket[bytes]]", kind: int, linger_ms: int = 0) -> None:
        self.raw = context.socket(kind)
        self.raw.set(zmq.LINGER, linger_ms)
        self._waiting: anyio.CancelScope | None = None

    def is_readable(self) -> bool:
        return bool(self.raw.get(_EVENTS) & _POLLIN)  # type: ignore[operator]

    def after_send(self) -> None:
        """The descriptor signals edges only, and a send on the same socket can swallow one."""
        if self._waiting is not None and self.is_readable():
            self._waiting.cancel()

    async def serve(self, receive_one: Callable[[], None]) -> NoReturn:
        descriptor = self.raw.fileno()
        while True:
            for _ in range(_BURST):
                if not self.is_readable():
                    break
                receive_one()
            else:
                await anyio.lowlevel.checkpoint()
                continue
            try:
                with anyio.CancelScope() as self._waiting:
                    await anyio.wait_readable(descriptor)
            finally:
                self._waiting = None

    def close(self) -> None:
        self.raw.close()
