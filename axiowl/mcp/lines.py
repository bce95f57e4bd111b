"""One shim's lines, as the two files that the SDK's stdio server reads and writes."""

import contextlib
from collections import deque
from collections.abc import Iterator
from typing import Any

import anyio
import msgspec

from axiowl.core.calls import Request
from axiowl.core.hosts import HostCall
from axiowl.providers.table import PROVIDERS
from axiowl.transports.channel import Call

_HANDSHAKE = ("initialize", "notifications/initialized")
_SHOWN_VARIABLES = {name for each in PROVIDERS.values() for name in each.variables + each.session_variables}


class Join(Request[None], frozen=True):
    """Streams what the server says unasked."""

    shim_id: str
    env: dict[str, str]
    parent_pid: int
    cwd: str
    mailbox: str


class Line(Request[tuple[bytes, bool]], frozen=True):
    """Returns the line to print, if any, and whether to send this line again on a new connection."""

    number: int
    text: bytes


class InputEnded(Request[None], frozen=True):
    pass


class _Envelope(msgspec.Struct):
    id: int | str | None = None
    method: str = ""


class _Cancellation(msgspec.Struct):
    params: dict[str, Any]


def _envelope(line: bytes) -> _Envelope:
    try:
        # Decoded whole: a field that is only skipped can hide an error that leaves the SDK with no id to answer.
        return msgspec.convert(msgspec.json.decode(line), _Envelope)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return _Envelope()


class Lines:
    def __init__(self, join: Join, call: Call) -> None:
        env = {name: value for name, value in join.env.items() if name in _SHOWN_VARIABLES}
        self.host = HostCall(env=env, parent_pid=join.parent_pid, cwd=join.cwd, mailbox=join.mailbox)
        self.scope = anyio.CancelScope()
        self._shim_id, self._unasked = join.shim_id, call
        self._unread: deque[bytes] = deque()
        self._arrival = anyio.Event()
        self._asked: dict[int | str, tuple[int, Call, bool]] = {}
        self._waits: set[anyio.CancelScope] = set()
        self._input_ended = False

    def take(self, line: Line, call: Call) -> None:
        envelope = _envelope(line.text)
        is_handshake = envelope.method in _HANDSHAKE
        if envelope.id is not None and envelope.method and envelope.id not in self._asked:
            self._asked[envelope.id] = line.number, call, is_handshake
        else:
            call.done((b"", is_handshake))
        if envelope.method == "notifications/cancelled":  # that request gets no answer, and must not be repeated
            with contextlib.suppress(msgspec.DecodeError, KeyError, TypeError):
                cancelled = msgspec.json.decode(line.text, type=_Cancellation).params["requestId"]
                self._asked.pop(cancelled)[1].done((b"", False))
        self._unread.append(line.text)
        self._arrival.set()

    def key_of(self, request_id: int | str | None) -> str | None:
        """The same for a request and its repeats, and for no other. None if it was cancelled or its id reused."""
        return f"{self._shim_id}:{self._asked[request_id][0]}" if request_id in self._asked else None

    @contextlib.contextmanager
    def while_input_lasts(self) -> Iterator[anyio.CancelScope]:
        """A host that has closed our input may be dead, so nothing is waited for on its behalf."""
        with anyio.CancelScope() as scope:
            self._waits.add(scope)
            try:
                yield scope
            finally:
                self._waits.discard(scope)

    @property
    def has_input(self) -> bool:
        return not self._input_ended

    def end_waits(self) -> None:
        self._input_ended = True
        for scope in self._waits:
            scope.cancel()

    def __aiter__(self) -> "Lines":
        return self

    async def __anext__(self) -> bytes:
        while not self._unread:
            await self._arrival.wait()
            self._arrival = anyio.Event()
        return self._unread.popleft()

    async def write(self, text: str) -> None:
        line = text.encode()
        envelope = _envelope(line)
        if not envelope.method and envelope.id in self._asked:
            _, call, is_handshake = self._asked.pop(envelope.id)
            call.done((line, is_handshake))
        else:
            self._unasked.emit(line)

    async def flush(self) -> None:
        pass
