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
        self._missed: anyio.Event | None = None

    def is_readable(self) -> bool:
        return bool(self.raw.get(_EVENTS) & _POLLIN)  # type: ignore[operator]

    def after_send(self) -> None:
        """The descriptor signals edges only, and a send on the same socket can swallow one."""
        if self._missed is not None and self.is_readable():
            self._missed.set()

    async def serve(self, receive_one: Callable[[], None]) -> NoReturn:
        async def receive_all() -> None:
            count = 0
            while self.is_readable():
                receive_one()
                if (count := count + 1) % _BURST == 0:
                    await anyio.lowlevel.checkpoint()

        async def make_up_for_missed() -> None:
            while True:
                self._missed = anyio.Event()
                await receive_all()
                await self._missed.wait()

        # The wait is never cancelled: on Windows a thread serves it, whose late call would undo the next wait.
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(make_up_for_missed)
            while True:
                await anyio.wait_readable(self.raw.fileno())
                await receive_all()
        raise AssertionError

    def close(self) -> None:
        self.raw.close()
