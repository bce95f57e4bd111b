"""One shim's lines, as the streams that the SDK's server reads and writes."""

import contextlib
from collections import deque
from collections.abc import Iterator
from typing import Self

import anyio
import mcp_types as types
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from axiowl.core.calls import Request
from axiowl.core.hosts import HostCall
from axiowl.mcp.refusing import error_line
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


class Lines:
    def __init__(self, join: Join, call: Call) -> None:
        env = {name: value for name, value in join.env.items() if name in _SHOWN_VARIABLES}
        self.host = HostCall(env=env, parent_pid=join.parent_pid, cwd=join.cwd, mailbox=join.mailbox)
        self.scope = anyio.CancelScope()
        self._shim_id, self._unasked = join.shim_id, call
        self._unread: deque[SessionMessage] = deque()
        self._arrival = anyio.Event()
        self._asked: dict[int | str, tuple[int, Call, bool]] = {}
        self._waits: set[anyio.CancelScope] = set()
        self._input_ended = False

    def take(self, line: Line, call: Call) -> None:
        try:
            message = types.jsonrpc_message_adapter.validate_json(line.text, by_name=False)
        except ValidationError as error:
            is_json = error.errors()[0]["type"] != "json_invalid"
            code, what = (types.INVALID_REQUEST, "a JSON-RPC message") if is_json else (types.PARSE_ERROR, "valid JSON")
            call.done((error_line(line.text, f"the request is not {what}; correct it and send it again", code), False))
            return
        method = getattr(message, "method", "")
        if isinstance(message, types.JSONRPCRequest) and message.id not in self._asked:
            self._asked[message.id] = line.number, call, method in _HANDSHAKE
        else:
            call.done((b"", method in _HANDSHAKE))
        if method == "notifications/cancelled":  # that request gets no answer, and must not be repeated
            with contextlib.suppress(KeyError, TypeError):
                self._asked.pop(getattr(message, "params")["requestId"])[1].done((b"", False))  # noqa: B009
        self._unread.append(SessionMessage(message))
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

    async def receive(self) -> SessionMessage:
        while not self._unread:
            await self._arrival.wait()
            self._arrival = anyio.Event()
        return self._unread.popleft()

    __anext__ = receive

    async def send(self, item: SessionMessage) -> None:
        message = item.message
        line = message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError) and message.id in self._asked:
            _, call, is_handshake = self._asked.pop(message.id)
            call.done((line, is_handshake))
        else:
            self._unasked.emit(line)

    def __aiter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    async def aclose(self) -> None:
        pass
