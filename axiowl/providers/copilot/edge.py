"""Copilot CLI: open sessions through our extension, closed ones by a headless resume."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial

import anyio
from anyio import to_thread
from msgspec import Struct

from axiowl.core.agents import Caller, Findings, Permissions, Session
from axiowl.core.calls import Request
from axiowl.core.errors import AxiOwlError, Interrupted
from axiowl.core.hosts import Check, HostCall
from axiowl.providers.bridge import Bridge, BridgedEdge, watch_tool_result
from axiowl.providers.copilot import EDGE_NAME, SESSION_VARIABLE, copilot_home
from axiowl.providers.copilot.server import call_server
from axiowl.providers.copilot.state import VSCODE_CLIENT, SessionState, Stored, events_with, person_spoke_at
from axiowl.providers.edge import Attempt, Host
from axiowl.providers.installer import SERVER_NAME
from axiowl.providers.launching import folder_problem, program_of
from axiowl.providers.records import pauses
from axiowl.providers.resume import defer_if_resumed, marker_of, rejoin, resume
from axiowl.system.liveness import WHY_NO_RESUME

_LIVE, _RESUMED = "copilot_extension", "copilot_resume"
_NO_BRIDGE = (
    "the session is open without AxiOwl's extension; run `axiowl install copilot`, "
    "then restart that Copilot and trust its folder, or close it"
)
_PERMISSIONS: dict[object, Permissions] = {"manual": "guarded", "assisted": "guarded", "allow-all": "unrestricted"}
_SETTLE_SECONDS = 5.0  # for Copilot's files to follow what its extension has seen


class Outcome(Struct, frozen=True):
    is_seen: bool  # if not, Copilot is idle and does not have it
    refusal: str = ""


class Follow(Request[Outcome], frozen=True):
    """Streams one item if Copilot's queue shows the message."""

    message_id: str
    marker: str


class Deliver(Request[Outcome], frozen=True):
    """Send, then `Follow`."""

    message_id: str
    marker: str
    text: str


class IsWorking(Request[bool], frozen=True):
    pass


class SetName(Request[None], frozen=True):
    name: str


class CopilotEdge(BridgedEdge):
    finds_live_eagerly = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._place, self._state = host.place, SessionState(copilot_home(host.place))
        self._were_live: set[str] = set()

    @property
    def state(self) -> SessionState:
        if self.host.place is not self._place:
            self._place = self.host.place
            if (home := copilot_home(self._place)) != self._state.home:
                self._state = SessionState(home)
        return self._state

    # Sessions

    async def discover(self, live_only: bool) -> Findings:
        modes = self._open_modes()
        if live_only:
            found = self._find(self.state.windows.listed() | self._were_live | modes.keys(), modes)
        else:
            found = await to_thread.run_sync(lambda: self._find(self.state.all_ids(), modes))
        live = [session for session in found.sessions if session.live]
        self._were_live = {session.session_id for session in live}
        return Findings(live, found.problems) if live_only else found

    async def session(self, session_id: str) -> Session | None:
        return next(iter(self._find([session_id], self._open_modes()).sessions), None)

    def _open_modes(self) -> dict[str, Permissions]:
        """The sessions that are open whatever their locks say, each with its permissions if they show."""
        unknown: dict[str, Permissions] = dict.fromkeys(self.state.windows.open_ids(), "")
        return unknown | {
            session_id: _PERMISSIONS.get(bridge.details.get("permission_mode"), "")
            for bridge in self.bridges
            for session_id in bridge.sessions
        }

    def _find(self, ids: Iterable[str], modes: dict[str, Permissions]) -> Findings:
        state, sessions, problems, problem_of = self.state, [], [], cache(folder_problem)
        for session_id in ids:
            try:
                stored = state.read(session_id)
                if not stored or stored.workspace.client_name == VSCODE_CLIENT:
                    continue
                name, cwd, _ = stored.workspace
                if session_id in modes or (stored.holds and stored.is_open()):
                    sessions.append(Session(EDGE_NAME, session_id, name, cwd, True, "", modes.get(session_id, "")))
                elif stored.has_transcript:  # a resume does not restore "allow all"
                    sessions.append(Session(EDGE_NAME, session_id, name, cwd, False, problem_of(cwd), "guarded"))
            except (OSError, ValueError) as error:
                problems.append(f"Copilot session {session_id} cannot be read: {error}")
        return Findings(sessions, tuple(problems))

    def _stored(self, session_id: str) -> Stored | None:
        try:
            return self.state.read(session_id)
        except (OSError, ValueError) as error:
            raise AxiOwlError(f"Copilot's record of the session cannot be read ({error}); open it once") from None

    def holder_of(self, session_id: str) -> Bridge | None:
        """The oldest: a later one is someone's `copilot --resume -p` beside the window."""
        return next((bridge for bridge in reversed(self.bridges) if session_id in bridge.sessions), None)

    async def _holder_if_open(self, session_id: str) -> Bridge | None:
        if (bridge := self.holder_of(session_id)) or not self.state.is_open(session_id):
            return bridge
        return await self.within_grace(lambda: self.holder_of(session_id))

    async def bridge_changed(self, bridge: Bridge, before: tuple[str, ...]) -> None:
        for session_id in {*before, *bridge.sessions}:
            with anyio.move_on_after(_SETTLE_SECONDS):
                async for _ in pauses(0.05):  # the lock goes a moment after the extension
                    if self.holder_of(session_id) or not self.state.is_open(session_id):
                        break
            if session := await self.session(session_id):
                self.host.announce(session)
            await self.host.wake(EDGE_NAME, session_id)

    async def identify(self, call: HostCall) -> Caller | None:
        session_id = call.env.get(SESSION_VARIABLE)
        if not session_id:
            raise AxiOwlError(f"Copilot gave its MCP server no {SESSION_VARIABLE}; update Copilot CLI")
        stored = self._stored(session_id)
        if stored and stored.workspace.client_name == VSCODE_CLIENT:
            return None
        await self._holder_if_open(session_id)  # it knows the permission mode
        session = await self.session(session_id)
        if not session:
            raise AxiOwlError(f"{self.state.home} has no session {session_id}; run `axiowl install copilot` again")
        return Caller(session, SESSION_VARIABLE, person_spoke_at(self.state.transcript(session_id)))

    # Delivery

    async def deliver(self, attempt: Attempt) -> None:
        message = attempt.message
        bridge = await self._holder_if_open(message.session_id)
        if defer_if_resumed(self.host, attempt):
            return
        if bridge:
            if not await self._follow(attempt, bridge, Deliver(message.message_id, marker_of(attempt), attempt.text)):
                await self.recover(attempt)
        elif self.state.is_open(message.session_id):
            attempt.defer(_NO_BRIDGE)
        elif not (session := await self.session(message.session_id)):
            attempt.fail("Copilot has no conversation with this id to resume; run `axiowl list agents`")
        elif WHY_NO_RESUME:
            attempt.defer(WHY_NO_RESUME)
        elif not attempt.defer_if_told_to_wait():
            arguments = [f"--resume={session.session_id}", "--output-format", "json"]
            await resume(self.host, attempt, "copilot", arguments, session.cwd, partial(self._look, attempt, _RESUMED))

    async def _follow(self, attempt: Attempt, bridge: Bridge, request: Deliver | Follow) -> bool:
        """False if the extension went away before the message's fate was known."""

        def on_queued(_: object) -> None:
            waiting_for = "Copilot's running turn, or an open dialog, to reach its next step"
            attempt.accepted(_LIVE, "listed in the session's pending messages", waiting_for=waiting_for)

        try:
            outcome = await bridge.channel.ask(request, on_queued)
        except Interrupted:
            return False
        except AxiOwlError as error:
            if await self.wait_for(lambda: None if bridge.is_connected else True, _SETTLE_SECONDS):
                return False
            if not await self._look(attempt, _LIVE):
                attempt.give_up(f"Copilot could not say what became of the message ({error})")
            return True
        if outcome.is_seen:
            attempt.seen(_LIVE, "user.message event with this message")
        elif await self._look(attempt, _LIVE):
            pass
        elif outcome.refusal:
            attempt.fail(f"Copilot refused the message ({outcome.refusal}); look at that session, then send again")
        else:
            attempt.defer("Copilot does not have it, as after an aborted turn; it is sent again", retry_in=0)
        return True

    async def _look(self, attempt: Attempt, method: str) -> str:
        message, marker = attempt.message, marker_of(attempt)
        prompts = events_with(self.state.transcript(message.session_id), "user.message", message.message_id)
        if not await to_thread.run_sync(any, (marker in str(prompt.get("content")) for prompt in prompts)):
            return ""
        attempt.seen(method, "user.message with this message in events.jsonl")
        return "seen"

    async def recover(self, attempt: Attempt) -> None:
        message = attempt.message
        if await rejoin(self.host, attempt, partial(self._look, attempt, _RESUMED)):
            return
        async for _ in pauses(0.1, 5.0):
            bridge = await self._holder_if_open(message.session_id)
            is_open = self.state.is_open(message.session_id)
            if await self._look(attempt, message.method or _LIVE):
                return
            if bridge:
                if await self._follow(attempt, bridge, Follow(message.message_id, marker_of(attempt))):
                    return
            elif is_open:  # it may yet be in Copilot's queue
                attempt.held(_NO_BRIDGE)
            else:
                attempt.defer("the session closed before it took the message; it is sent again", retry_in=0)
                return

    async def confirm_returned(self, attempt: Attempt) -> None:
        message, transcript = attempt.message, self.state.transcript(attempt.message.session_id)

        def is_recorded() -> bool:
            return any(events_with(transcript, "tool.execution_complete", message.message_id))

        await watch_tool_result(attempt, is_recorded, partial(self._is_turn_over, message.session_id), "events.jsonl")

    async def _is_turn_over(self, session_id: str) -> bool:
        if bridge := self.holder_of(session_id):
            with suppress(AxiOwlError):
                return not await bridge.channel.ask(IsWorking())
        return not self.state.is_open(session_id)

    # Create, rename, check

    async def create(self, edge: str, name: str, cwd: str) -> Session:
        session_id = str(uuid.uuid4())
        this = {"sessionId": session_id}
        await call_server(
            program_of(self.host.place),
            self.host.place.env,
            ("session.create", {**this, "workingDirectory": cwd, "clientName": SERVER_NAME, "name": name}),
            ("session.name.set", {**this, "name": name}),
            ("sessions.save", this),
        )
        return await self._once_named(session_id, name)

    async def rename(self, session: Session, name: str) -> Session:
        this = {"sessionId": session.session_id}
        if bridge := await self._holder_if_open(session.session_id):
            await bridge.channel.ask(SetName(name))
        elif self.state.is_open(session.session_id):
            raise AxiOwlError("the session is open without AxiOwl's extension; type /rename there")
        elif WHY_NO_RESUME:
            raise AxiOwlError(WHY_NO_RESUME)
        else:
            await call_server(
                program_of(self.host.place),
                self.host.place.env,
                ("session.resume", {**this, "disableResume": True}),
                ("session.name.set", {**this, "name": name}),
            )
        return await self._once_named(session.session_id, name)

    async def _once_named(self, session_id: str, name: str) -> Session:
        with anyio.move_on_after(_SETTLE_SECONDS):
            async for _ in pauses():
                if (session := await self.session(session_id)) and session.title == name.strip():
                    return session
        raise AxiOwlError("Copilot's records do not show the session under that name; run `axiowl doctor`")

    async def check(self) -> list[Check]:
        live = [session for session in (await self.discover(live_only=False)).sessions if session.live]
        bare = [
            session.title or session.session_id
            for session in live
            if not await self._holder_if_open(session.session_id) and not self.host.headless.running(session.session_id)
        ]
        if bare:
            detail = f"open without AxiOwl's extension, so their mail waits: {', '.join(bare)}"
            return [Check("bridge", False, detail, "axiowl install copilot  # then restart those sessions")]
        return [Check("bridge", True, f"all {len(live)} open sessions are connected")]


EDGE = CopilotEdge
