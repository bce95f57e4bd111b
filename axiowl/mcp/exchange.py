"""One shim's lines, handed to the SDK's server as requests and notifications.

The SDK's own stream loop would do this too, through tasks that cost more than a send does.
"""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

import anyio
import mcp_types as types
import msgspec
from mcp.server.connection import Connection
from mcp.server.lowlevel import Server
from mcp.server.runner import ServerRunner, modern_error_data
from mcp.shared.exceptions import MCPError, NoBackChannelError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params
from mcp.shared.message import ServerMessageMetadata
from pydantic import ValidationError

from axiowl.core.calls import Request
from axiowl.core.hosts import HostCall
from axiowl.mcp.refusing import error_line
from axiowl.providers.table import PROVIDERS
from axiowl.transports.channel import Call

_HANDSHAKE = ("initialize", "notifications/initialized")
_SHOWN_VARIABLES = {name for each in PROVIDERS.values() for name in each.variables + each.session_variables}


class Join(Request[None], frozen=True):
    """Stays open for as long as the shim's connection does."""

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


class Origin(NamedTuple):
    """What a tool finds as its context's `request`."""

    exchange: "Exchange"
    key: str  # the same for a request and its repeats, and for no other


class _Context:
    """As much of the SDK's `DispatchContext` as a server needs that only ever answers."""

    can_send_request = False

    def __init__(self, request_id: types.RequestId | None = None, origin: Origin | None = None) -> None:
        self.request_id = request_id
        self.message_metadata = ServerMessageMetadata(request_context=origin)

    async def send_raw_request(self, method: str, *_: object, **__: object) -> NoReturn:
        raise NoBackChannelError(method)

    async def notify(self, *_: object, **__: object) -> None:
        pass


class Exchange:
    def __init__(self, server: Server[Any], join: Join) -> None:
        env = {name: value for name, value in join.env.items() if name in _SHOWN_VARIABLES}
        self.host = HostCall(env=env, parent_pid=join.parent_pid, cwd=join.cwd, mailbox=join.mailbox)
        self.has_input = True
        self._server, self._shim_id = server, join.shim_id
        self._with_handshake = ServerRunner(server, Connection.for_loop(_Context()), None)
        self._unanswered: dict[types.RequestId, Call] = {}
        self._waits: set[anyio.CancelScope] = set()

    async def answer(self, line: Line, call: Call) -> tuple[bytes, bool]:
        try:
            message = types.jsonrpc_message_adapter.validate_json(line.text, by_name=False)
        except ValidationError as error:
            is_json = error.errors()[0]["type"] != "json_invalid"
            code, what = (types.INVALID_REQUEST, "a JSON-RPC message") if is_json else (types.PARSE_ERROR, "valid JSON")
            return error_line(line.text, f"the request is not {what}; correct it and send it again", code), False
        if isinstance(message, types.JSONRPCRequest):
            outcome = await self._outcome(message, Origin(self, f"{self._shim_id}:{line.number}"), call)
            text = msgspec.json.encode({"jsonrpc": "2.0", "id": message.id, **outcome})
            return text + b"\n", message.method in _HANDSHAKE
        if isinstance(message, types.JSONRPCNotification):
            await self._take_note(message)
            return b"", message.method in _HANDSHAKE
        return b"", False  # an answer, though we never ask

    async def _outcome(self, request: types.JSONRPCRequest, origin: Origin, call: Call) -> dict[str, Any]:
        self._unanswered[request.id] = call
        context: Any = _Context(request.id, origin)
        try:
            return {"result": await self._runner_for(request).on_request(context, request.method, request.params)}
        except Exception as error:
            return {"error": modern_error_data(error).model_dump(mode="json", by_alias=True, exclude_unset=True)}
        finally:
            if self._unanswered.get(request.id) is call:
                del self._unanswered[request.id]

    def _runner_for(self, request: types.JSONRPCRequest) -> ServerRunner[Any]:
        """In the generation with no handshake, each request says what a handshake would have."""
        meta = request.params and request.params.get("_meta")
        if (
            request.method == "initialize"
            or not isinstance(meta, Mapping)
            or types.PROTOCOL_VERSION_META_KEY not in meta
        ):
            return self._with_handshake
        route = classify_inbound_request({"method": request.method, "params": request.params})
        if isinstance(route, InboundLadderRejection):
            raise MCPError(code=route.code, message=route.message, data=route.data)
        connection = Connection.from_envelope(route.protocol_version, route.client_info, route.client_capabilities)
        return ServerRunner(self._server, connection, None)

    async def _take_note(self, note: types.JSONRPCNotification) -> None:
        if note.method != "notifications/cancelled":
            context: Any = _Context()
            await self._with_handshake.on_notify(context, note.method, note.params)
        elif (request_id := cancelled_request_id_from_params(note.params)) in self._unanswered:
            self._unanswered[request_id].cut_short((b"", False))  # it gets no answer, and must not be repeated

    @contextlib.contextmanager
    def while_input_lasts(self) -> Iterator[anyio.CancelScope]:
        """A host that has closed our input may be dead, so nothing is waited for on its behalf."""
        with anyio.CancelScope() as scope:
            self._waits.add(scope)
            try:
                yield scope
            finally:
                self._waits.discard(scope)

    def end_input(self) -> None:
        self.has_input = False
        for scope in self._waits:
            scope.cancel()
