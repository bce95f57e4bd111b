"""Turning incoming calls into calls of an object's methods."""

import errno
import inspect
import traceback
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from anyio.abc import TaskGroup
from msgspec import Raw

from axiowl.core.calls import Request
from axiowl.core.errors import AxiOwlError, BadRequest
from axiowl.transports.channel import Call, Dispatch, decode
from axiowl.transports.eager import Eager, in_a_task

F = TypeVar("F", bound=Callable[..., Any])

_DISK_TROUBLE = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES


class _Handler(NamedTuple):
    request_type: type[Request[Any]]
    method: str
    is_async: bool
    takes_call: bool
    is_eager: bool


def handles(request_type: type[Request[Any]], *, eager: bool = False) -> Callable[[F], F]:
    """Mark a method as the handler of a request.

    What it returns or raises is the answer. It may take the `Call` as a second argument, to stream items;
    a plain function that does so ends the call itself, whenever it likes. A coroutine runs as a task,
    which is cancelled with its call. An `eager` one starts at once, and has no task until it asks for one.
    """

    def mark(method: F) -> F:
        takes_call = len(inspect.signature(method).parameters) > 2
        handler = _Handler(request_type, method.__name__, inspect.iscoroutinefunction(method), takes_call, eager)
        setattr(method, "handler", handler)  # noqa: B010
        return method

    return mark


def handlers_of(owner: type) -> dict[str, _Handler]:
    marked = (getattr(member, "handler", None) for kind in reversed(owner.__mro__) for member in vars(kind).values())
    return {handler.request_type.op: handler for handler in marked if isinstance(handler, _Handler)}


def as_answer(error: Exception) -> AxiOwlError:
    """An expected failure as it is; a bug with its traceback kept for the service's log."""
    while isinstance(error, ExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    if isinstance(error, AxiOwlError):
        return error
    if getattr(error, "errno", None) in _DISK_TROUBLE:
        return AxiOwlError(f"{error}; check that the disk has space and that the file's folder is writable")
    traceback.print_exception(error)
    return AxiOwlError(f"internal error ({type(error).__name__}: {error}); see logs/service.log in the state folder")


def refuse_unknown(op: str, _: Raw, call: Call) -> None:
    call.fail(BadRequest(f"unknown request {op[:60]!r}; run `axiowl service stop` if AxiOwl was just upgraded"))


class Dispatcher:
    """A handler's failure is its caller's answer, and disturbs no other call."""

    def __init__(self, tasks: TaskGroup, *owners: object, otherwise: Dispatch = refuse_unknown) -> None:
        self._tasks, self._otherwise = tasks, otherwise
        self._handlers = {
            op: (handler, getattr(owner, handler.method))
            for owner in owners
            for op, handler in handlers_of(type(owner)).items()
        }

    def __call__(self, op: str, payload: Raw, call: Call) -> None:
        try:
            if op not in self._handlers:
                self._otherwise(op, payload, call)
                return
            handler, method = self._handlers[op]
            request = decode(payload, handler.request_type)
            arguments = (request, call) if handler.takes_call else (request,)
            if handler.is_async:
                running = Eager(self._tasks, self._run(handler, method, arguments, call))
                call.on_cancel = running.cancel
                running.step()
            elif handler.takes_call:
                method(*arguments)
            else:
                call.done(method(*arguments))
        except Exception as error:
            call.fail(as_answer(error))

    @staticmethod
    async def _run(
        handler: _Handler,
        method: Callable[..., Awaitable[object]],
        arguments: tuple[Any, ...],
        call: Call,
    ) -> None:
        try:
            if not handler.is_eager:
                await in_a_task()
            result = await method(*arguments)
            if result is not HANDED_ON:
                call.done(result)
        except Exception as error:
            call.fail(as_answer(error))


# Returned by a coroutine handler that has passed its call on with `Channel.forward`.
HANDED_ON: Any = object()
