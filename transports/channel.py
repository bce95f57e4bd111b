"""Typed calls in both directions over anything that carries frames in order."""

import itertools
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from axiowl.core.calls import Request
from axiowl.core.errors import AxiOwlError, BadRequest, Interrupted, error_from
from axiowl.transports.eager import Answered
from axiowl.transports.wire import CALL, CANCEL, DONE, ERROR, ITEM, TELL

R = TypeVar("R")
Dispatch = Callable[[str, Raw, "Call"], None]
OnAnswer = Callable[[int, str, Raw], None]  # kind, error code, payload

MAX_OPEN_CALLS = 200_000

_encode = msgspec.msgpack.Encoder().encode
_decode_frame = msgspec.msgpack.Decoder(tuple[int, int, str, Raw]).decode
# One series for the process, so that a late answer never matches a call of a later channel.
_call_ids = itertools.count(1)


@cache
def _decoder(kind: Any) -> Callable[[Raw], Any]:
    return msgspec.msgpack.Decoder(kind).decode


def decode(payload: Raw, kind: Any) -> Any:
    try:
        return _decoder(kind)(payload)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError, TypeError) as error:
        raise BadRequest(f"malformed message: {error}") from None


def outcome(kind: int, code: str, payload: Raw, reply_type: Any) -> Any:
    """What a last answer returns or raises."""
    if kind == ERROR:
        raise error_from(code, decode(payload, str))
    return decode(payload, reply_type)


class Call:
    """One incoming call. Whatever is said after it has ended goes nowhere."""

    __slots__ = ("_id", "channel", "is_open", "on_cancel")

    def __init__(self, channel: "Channel", call_id: int) -> None:
        self.channel, self._id = channel, call_id
        self.is_open = call_id != 0
        self.on_cancel: Callable[[], object] | None = None

    def emit(self, item: object) -> None:
        self.answer(ITEM, "", item)

    def done(self, result: object = None) -> None:
        self.answer(DONE, "", result)

    def fail(self, error: AxiOwlError) -> None:
        self.answer(ERROR, error.code, str(error).encode(errors="replace").decode())

    def cut_short(self, result_or_error: object) -> None:
        """Answer in its handler's place, and cancel the handler."""
        on_cancel = self.on_cancel
        if isinstance(result_or_error, AxiOwlError):
            self.fail(result_or_error)
        else:
            self.done(result_or_error)
        if on_cancel:
            on_cancel()

    def answer(self, kind: int, code: str, payload: object) -> None:
        if self.is_open:
            frame = _encode((kind, self._id, code, payload))
            if kind != ITEM:
                self.is_open, self.on_cancel = False, None
                self.channel._calls.pop(self._id, None)
            self.channel._send(frame)

    def _cancel(self) -> None:
        on_cancel, self.on_cancel, self.is_open = self.on_cancel, None, False
        if on_cancel:
            on_cancel()


class Channel:
    def __init__(self, send: Callable[[bytes], None], dispatch: Dispatch) -> None:
        self._send, self.dispatch = send, dispatch
        self._calls: dict[int, Call] = {}
        self._asked: dict[int, OnAnswer] = {}
        self._closed_because: str | None = None

    @property
    def is_open(self) -> bool:
        return self._closed_because is None

    @property
    def is_busy(self) -> bool:
        return bool(self._calls or self._asked)

    def feed(self, frame: bytes | memoryview) -> None:
        try:
            kind, call_id, op, payload = _decode_frame(frame)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
            self.refuse(BadRequest(f"malformed frame: {error}"))
            return
        if kind == TELL:
            self.dispatch(op, payload, Call(self, 0))
        elif kind == CALL:
            if call_id in self._calls or len(self._calls) >= MAX_OPEN_CALLS:
                self.refuse(BadRequest("too many open calls, or a call id in use; wait for answers first"))
                return
            call = Call(self, call_id)
            if call.is_open:
                self._calls[call_id] = call
            self.dispatch(op, payload, call)
        elif kind == CANCEL:
            if cancelled := self._calls.pop(call_id, None):
                cancelled._cancel()
        elif on_answer := (self._asked.get(call_id) if kind == ITEM else self._asked.pop(call_id, None)):
            on_answer(kind, op, payload)

    def refuse(self, error: AxiOwlError) -> None:
        """Answer something that was no call."""
        self._send(_encode((ERROR, 0, error.code, str(error))))

    def tell(self, request: Request[Any]) -> None:
        self._send(_encode((TELL, 0, request.op, request)))

    def start(self, op: str, payload: object, on_answer: OnAnswer) -> Callable[[], None]:
        """Begin a call, and return what cancels it."""
        call_id = next(_call_ids)
        if self._closed_because is None:
            frame = _encode((CALL, call_id, op, payload))
            self._asked[call_id] = on_answer
            self._send(frame)
        else:
            on_answer(ERROR, Interrupted.code, Raw(_encode(self._closed_because)))

        def cancel() -> None:
            if self._asked.pop(call_id, None):
                self._send(_encode((CANCEL, call_id, "", None)))

        return cancel

    def forward(self, op: str, payload: object, call: Call) -> None:
        """Let the other end answer `call` in our place."""
        cancel = self.start(op, payload, call.answer)
        if call.is_open:
            call.on_cancel = cancel

    async def ask(self, request: Request[R], on_item: Callable[[Raw], None] | None = None) -> R:
        answered = Answered()
        last: list[tuple[int, str, Raw]] = []

        def on_answer(kind: int, code: str, payload: Raw) -> None:
            if kind != ITEM:
                last.append((kind, code, payload))
                answered.set()
            elif on_item:
                on_item(payload)

        cancel = self.start(request.op, request, on_answer)
        try:
            await answered
        finally:
            cancel()
        result: R = outcome(*last[0], request.reply_type)
        return result

    def close(self, reason: str) -> None:
        """The other end is gone: cancel its calls, and fail ours with `Interrupted`."""
        self._closed_because = reason
        calls, self._calls, asked, self._asked = self._calls, {}, self._asked, {}
        for call in calls.values():
            call._cancel()
        for on_answer in asked.values():
            on_answer(ERROR, Interrupted.code, Raw(_encode(reason)))

    def abandon(self, reason: str) -> None:
        """This end is going: fail the other end's calls with `Interrupted`, and cancel ours."""
        self._closed_because = reason
        for call in list(self._calls.values()):
            call.cut_short(Interrupted(reason))
        for call_id in self._asked:
            self._send(_encode((CANCEL, call_id, "", None)))
        self._asked = {}
