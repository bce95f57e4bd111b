"""Coroutines that run without a task for as long as they wait only for answers.

Starting a task, and waking it for each answer, costs more than the whole of screening a send.
"""

import types
from collections.abc import Callable, Coroutine, Generator
from typing import Any

import anyio
import anyio.lowlevel
from anyio.abc import TaskGroup

_is_eager = False  # whether the code that is running has no task


def scheduler() -> Callable[[Callable[[], object]], object]:
    """What makes the event loop call a function in its next round: asyncio's, or trio's."""
    loop: Any = anyio.lowlevel.current_token().native_token
    call_soon: Callable[[Callable[[], object]], object] = getattr(loop, "call_soon", None) or loop.run_sync_soon
    return call_soon


class Answered:
    """An event with one waiter, which an eager coroutine can await too."""

    __slots__ = ("_is_set", "resume")

    def __init__(self) -> None:
        self._is_set = False
        self.resume: Callable[[], object] | None = None

    def set(self) -> None:
        self._is_set = True
        resume, self.resume = self.resume, None
        if resume:
            resume()

    def __await__(self) -> Generator[Any, None, None]:
        if not _is_eager:
            event = anyio.Event()
            self.resume = event.set
            if self._is_set:
                event.set()
            yield from event.wait().__await__()
        elif not self._is_set:
            yield self


@types.coroutine
def in_a_task() -> Generator[None, None, None]:
    """What comes after this may use anyio: its cancel scopes, and anything that waits."""
    if _is_eager:
        yield


class Eager:
    """Runs a coroutine that raises nothing, starting at once."""

    __slots__ = ("_awaited", "_coroutine", "_scope", "_tasks")

    def __init__(self, tasks: TaskGroup, coroutine: Coroutine[Any, None, None]) -> None:
        self._tasks, self._coroutine = tasks, coroutine
        self._awaited: Answered | None = None
        self._scope: anyio.CancelScope | None = None

    def step(self) -> None:
        global _is_eager
        was_eager, _is_eager, self._awaited = _is_eager, True, None
        try:
            awaited = self._coroutine.send(None)
        except StopIteration:
            return
        finally:
            _is_eager = was_eager
        if isinstance(awaited, Answered):
            self._awaited, awaited.resume = awaited, self.step
        elif awaited is None:
            self._scope = anyio.CancelScope()
            self._tasks.start_soon(self._go_on, self._scope)
        else:
            self._coroutine.throw(RuntimeError("an eager handler must await `in_a_task()` before it uses anyio"))

    async def _go_on(self, scope: anyio.CancelScope) -> None:
        with scope:
            await _rest_of(self._coroutine)

    def cancel(self) -> None:
        if self._scope:
            self._scope.cancel()
        elif self._awaited:
            self._awaited.resume = None
            self._coroutine.close()


@types.coroutine
def _rest_of(coroutine: Coroutine[Any, None, None]) -> Generator[Any, None, None]:
    yield from coroutine  # `await` refuses one that has begun
