"""Edges that reach live sessions through our plugin or extension inside the provider's program.

`bridge.cjs` is the other end, and docs/bridges.md the protocol.
"""

import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

import anyio
from anyio import to_thread

from axiowl.core.calls import Request
from axiowl.core.errors import BadRequest
from axiowl.core.messages import TOOL_RESULT
from axiowl.providers.edge import Attempt, Edge, Host
from axiowl.providers.installer import OwnFile, Setup
from axiowl.providers.records import pauses
from axiowl.transports.channel import Call, Channel
from axiowl.transports.dispatch import handles

T = TypeVar("T")

PROTOCOL = 1
GRACE_SECONDS = 2.0  # after the edge starts, for bridges to find it again
TOOL_TIMEOUT_MS = 300_000  # for a host's MCP entry: longer than `axiowl_ask` ever waits

_RETURN_SECONDS = 600.0
_RECORD_SECONDS = 1.0  # for a provider to write down a turn that has ended
_CLIENT = Path(__file__).with_name("bridge.cjs")
_BLANK_SETUP = "const setup = {};"


class Update(Request[None], frozen=True):
    """What a bridge says of itself, whenever that changes."""

    sessions: tuple[str, ...] = ()  # those that it can deliver to
    details: dict[str, Any] = {}  # the provider's own


class Hello(Request[None], frozen=True):
    """A bridge's first call, which is never answered: the bridge counts as connected while it is open."""

    protocol: int
    pid: int
    sessions: tuple[str, ...] = ()
    details: dict[str, Any] = {}


class Bridge:
    """One connected plugin or extension. `channel.ask` raises `Interrupted` once it has gone."""

    def __init__(self, channel: Channel, hello: Hello) -> None:
        self.channel, self.pid = channel, hello.pid
        self.sessions, self.details = hello.sessions, hello.details
        self.is_connected = True


class BridgedEdge(Edge):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._bridges: dict[Channel, Bridge] = {}
        self._grace_ends = anyio.current_time() + GRACE_SECONDS
        self._news = anyio.Event()

    @property
    def bridges(self) -> list[Bridge]:
        """The newest first."""
        return list(reversed(self._bridges.values()))

    @property
    def is_young(self) -> bool:
        """Whether bridges may still be on their way."""
        return anyio.current_time() < self._grace_ends

    def bridge_of(self, call: Call) -> Bridge | None:
        return self._bridges.get(call.channel)

    def holder_of(self, session_id: str) -> Bridge | None:
        return next((bridge for bridge in self.bridges if session_id in bridge.sessions), None)

    async def within_grace(self, find: Callable[[], T | None]) -> T | None:
        """What `find` finds among the bridges. A young edge gives them time to reconnect before it says None."""
        return await self.wait_for(find, self._grace_ends - anyio.current_time())

    async def wait_for(self, find: Callable[[], T | None], seconds: float) -> T | None:
        """Ask `find` now, and again after each `notify`, until it finds something or the time is up."""
        with anyio.move_on_after(seconds):
            while (found := find()) is None:
                await self._news.wait()
            return found
        return find()

    def notify(self) -> None:
        """Something that `wait_for` may be waiting for has happened. A change of the bridges counts by itself."""
        self._news.set()
        self._news = anyio.Event()

    async def bridge_changed(self, bridge: Bridge, before: tuple[str, ...]) -> None:
        """A bridge came, went or told of a change; `before` is what it held until then.

        The place to `announce` sessions and `wake` their mail. One that went holds no session.
        """

    @handles(Hello)
    def _greet(self, hello: Hello, call: Call) -> None:
        if hello.protocol != PROTOCOL:
            raise BadRequest("this bridge is from another version of AxiOwl; run `axiowl install`, then restart it")
        bridge = self._bridges[call.channel] = Bridge(call.channel, hello)
        call.on_cancel = lambda: self._part_with(bridge)
        self._note_change(bridge, ())

    @handles(Update)
    def _update(self, update: Update, call: Call) -> None:
        if bridge := self.bridge_of(call):
            before, bridge.sessions, bridge.details = bridge.sessions, update.sessions, update.details
            self._note_change(bridge, before)
        call.done()

    def _part_with(self, bridge: Bridge) -> None:
        self._bridges.pop(bridge.channel, None)
        before, bridge.sessions, bridge.is_connected = bridge.sessions, (), False
        self._note_change(bridge, before)

    def _note_change(self, bridge: Bridge, before: tuple[str, ...]) -> None:
        self.notify()
        self.host.tasks.start_soon(self.bridge_changed, bridge, before)


async def watch_tool_result(
    attempt: Attempt, is_recorded: Callable[[], bool], is_turn_over: Callable[[], Awaitable[bool]], records: str
) -> None:
    """All of `Edge.confirm_returned`. `is_recorded` runs in a thread."""
    working_at = anyio.current_time()
    with anyio.move_on_after(_RETURN_SECONDS):
        async for _ in pauses(0.05, 1.0):
            if not await is_turn_over():
                working_at = anyio.current_time()
            is_late = anyio.current_time() - working_at > _RECORD_SECONDS
            if await to_thread.run_sync(is_recorded):
                attempt.seen(TOOL_RESULT, f"a tool result in {records} holds the message's id")
                return
            if is_late:
                attempt.defer("the turn ended before the tool's result arrived; it is sent again", retry_in=0)
                return


def client_source(setup: Setup, **more: object) -> bytes:
    """`bridge.cjs`, bound to this state root: a provider's program may not see the user's variables."""
    values = json.dumps({"root": setup.layout.root, "executable": setup.executable, "env": setup.env, **more})
    return _CLIENT.read_text(encoding="utf-8").replace(_BLANK_SETUP, f"const setup = {values};", 1).encode()


def bridge_files(setup: Setup, folder: Path, *sources: Path) -> list[OwnFile]:
    """A provider's own scripts as they are, and beside them the client, which they load as `./bridge.cjs`."""
    scripts = [OwnFile(folder / source.name, source.read_bytes()) for source in sources]
    return [OwnFile(folder / _CLIENT.name, client_source(setup)), *scripts]
