"""The Agent Host Protocol: JSON-RPC on a WebSocket that a running host announces in a file."""

import itertools
import uuid
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

import anyio
import msgspec
from msgspec import Raw, Struct
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from axiowl.core.errors import AxiOwlError
from axiowl.providers.records import json_object
from axiowl.providers.surrogates import decode_leniently
from axiowl.providers.vscode_copilot import HOST_FOLDER
from axiowl.system.liveness import birth_of
from axiowl.system.unix import connect_raw

ROOT = "ahp-root://"
NO_SUCH_SESSION = -32001
_VERSION = "0.9.0"
_ANSWER_SECONDS = 60.0
_CONNECT_SECONDS = 10.0
_LOOPBACK = {"localhost": "localhost", "127.0.0.1": "127.0.0.1", "::1": "[::1]", "0.0.0.0": "127.0.0.1"}


class HostGone(AxiOwlError):
    """The connection could not be made, or ended. What was sent on it may have arrived."""


class Refused(AxiOwlError):
    """The host answered no."""

    number = 0


class _Address(Struct, frozen=True):
    type: Literal["socket", "tcp"]
    path: str = ""
    host: str = ""
    port: int = 0


class _Entry(Struct, frozen=True, rename="camel"):
    schema_version: Literal[2]
    type: str
    pid: int
    connection_token: str
    endpoint: _Address
    protocol_version: str = _VERSION


class AgentHost(NamedTuple):
    data: Path  # the user data folder that it belongs to
    entry: _Entry
    announced_at: float

    def __str__(self) -> str:
        return f"VS Code's agent host (pid {self.entry.pid}, protocol {self.entry.protocol_version})"


def running_hosts(data_folders: Iterable[Path]) -> tuple[list[AgentHost], list[str]]:
    """An editor's own host first; and the announcements of running hosts that could not be understood."""
    hosts, problems = [], []
    for data in data_folders:
        folder = data / HOST_FOLDER / "local-endpoint"
        for file in (*folder.glob("entries/*.json"), folder / "metadata.json"):
            announcements, at = _announcements_in(file)
            for fields in announcements:
                if isinstance(fields, dict) and isinstance(fields.get("pid"), int) and birth_of(fields["pid"]):
                    try:
                        hosts.append(AgentHost(data, msgspec.convert(fields, _Entry), at))
                    except msgspec.ValidationError as error:
                        problems.append(f"{file} announces an agent host in a form that AxiOwl does not know: {error}")
    return sorted(hosts, key=lambda host: host.entry.type != "editor"), problems


def _announcements_in(file: Path) -> tuple[list[Any], float]:
    try:
        content, at = msgspec.json.decode(file.read_bytes()), file.stat().st_mtime
    except (OSError, msgspec.DecodeError):
        return [], 0.0
    return content if isinstance(content, list) else [content], at


class Action(NamedTuple):
    channel: str
    fields: dict[str, Any]
    own_number: int | None  # if this connection dispatched it
    refusal: str


class _Failure(Struct):
    code: int = 0
    message: str = ""


class _Frame(Struct):
    id: int | str | None = None
    method: str = ""
    params: Raw = Raw(b"{}")
    result: Raw = Raw(b"null")
    error: _Failure | None = None


_decode_frame = msgspec.json.Decoder(_Frame).decode


class Connection:
    """For one task. It never offers tools or takes a session over, so the host asks nothing of it."""

    def __init__(self, host: AgentHost, socket: ClientConnection) -> None:
        self.host, self._socket = host, socket
        self.client_id = f"axiowl-{uuid.uuid4()}"
        self._numbers = itertools.count(1)
        self._unread: deque[_Frame] = deque()

    async def call(self, method: str, channel: str, kind: Any = Any, /, **params: object) -> Any:
        """The result as `kind`."""
        number = next(self._numbers)
        with anyio.move_on_after(_ANSWER_SECONDS):
            await self._send({"id": number, "method": method, "params": {"channel": channel, **params}})
            while (frame := await self._receive()).id != number or frame.method:
                self._unread.append(frame)
            if frame.error:
                refused = Refused(f"{self.host} refused {method}: {frame.error.message[:300]}")
                refused.number = frame.error.code
                raise refused
            try:
                return msgspec.json.decode(frame.result, type=kind)
            except msgspec.DecodeError as error:
                raise Refused(f"{self.host} answered {method} in a form that AxiOwl does not know: {error}") from None
        raise HostGone(f"{self.host} did not answer {method}")

    async def dispatch(self, channel: str, **action: object) -> None:
        """Returns once the host has applied the action. What it did before that stays unread."""
        number = next(self._numbers)
        with anyio.move_on_after(_ANSWER_SECONDS):
            params = {"channel": channel, "clientSeq": number, "action": action}
            await self._send({"method": "dispatchAction", "params": params})
            while (echo := self._as_action(frame := await self._receive())).own_number != number:
                self._unread.append(frame)
            if echo.refusal:
                raise Refused(f"{self.host} refused {action['type']}: {echo.refusal[:300]}")
            return
        raise HostGone(f"{self.host} did not confirm {action['type']}")

    def unread_actions(self) -> list[Action]:
        return [self._as_action(frame) for frame in self._unread]

    async def next_action(self, channel: str) -> dict[str, Any]:
        while True:
            action = self._as_action(self._unread.popleft() if self._unread else await self._receive())
            if action.channel == channel and not action.refusal:
                return action.fields

    def _as_action(self, frame: _Frame) -> Action:
        params = json_object(bytes(frame.params)) if frame.method == "action" else {}
        origin = params.get("origin") or {}
        own_number = origin.get("clientSeq") if origin.get("clientId") == self.client_id else None
        refusal = str(params.get("rejectionReason") or "")
        return Action(params.get("channel", ""), params.get("action", {}), own_number, refusal)

    async def _send(self, message: dict[str, object]) -> None:
        try:
            await self._socket.send(msgspec.json.encode({"jsonrpc": "2.0", **message}), text=True)
        except WebSocketException:
            raise HostGone(f"{self.host} closed the connection") from None

    async def _receive(self) -> _Frame:
        try:
            return decode_leniently(_decode_frame, await self._socket.recv(decode=False))
        except WebSocketException:
            raise HostGone(f"{self.host} closed the connection") from None
        except msgspec.DecodeError:
            return _Frame()


async def _open_socket(host: AgentHost) -> ClientConnection:
    address, query = host.entry.endpoint, urlencode({"tkn": host.entry.connection_token})
    # A snapshot is a whole conversation. A host that is merely busy must not be dropped for a late pong.
    options: dict[str, Any] = {"max_size": None, "compression": None, "ping_interval": None, "close_timeout": 1}
    if address.type == "socket":
        return await connect(f"ws://localhost/?{query}", sock=await connect_raw(address.path), **options)
    if address.host not in _LOOPBACK:
        raise OSError(f"{address.host} is not this machine")
    return await connect(f"ws://{_LOOPBACK[address.host]}:{address.port}/?{query}", proxy=None, **options)


@asynccontextmanager
async def connected(host: AgentHost) -> AsyncIterator[Connection]:
    try:
        with anyio.fail_after(_CONNECT_SECONDS):
            socket = await _open_socket(host)
    except (OSError, WebSocketException) as error:
        raise HostGone(f"{host} cannot be reached: {str(error) or 'it did not answer'}") from None
    try:
        connection = Connection(host, socket)
        # A newer host is spoken to in its own version: every answer's shape is checked anyway.
        versions = list({host.entry.protocol_version, _VERSION})
        await connection.call("initialize", ROOT, protocolVersions=versions, clientId=connection.client_id)
        yield connection
    finally:
        with anyio.CancelScope(shield=True), suppress(WebSocketException):
            await socket.close()
