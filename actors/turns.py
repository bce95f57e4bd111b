"""Work that runs side by side, and must finish in the order in which it began."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager

import anyio
import anyio.lowlevel

from axiowl.transports.eager import in_a_task


class Turn:
    def __init__(self, line: dict["Turn", None]) -> None:
        self._line = line
        self.has_come: anyio.Event | None = None

    async def wait(self) -> None:
        if next(iter(self._line)) is not self:
            self.has_come = anyio.Event()
            await in_a_task()
            await self.has_come.wait()
            await anyio.lowlevel.checkpoint_if_cancelled()  # perhaps together with the one before it


class Turns:
    def __init__(self) -> None:
        self._lines: dict[Hashable, dict[Turn, None]] = {}

    @contextmanager
    def take(self, key: Hashable) -> Iterator[Turn]:
        line = self._lines.setdefault(key, {})
        turn = Turn(line)
        line[turn] = None
        try:
            yield turn
        finally:
            del line[turn]
            if not line:
                del self._lines[key]
            elif has_come := next(iter(line)).has_come:
                has_come.set()
