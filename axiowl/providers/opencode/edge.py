"""OpenCode: open sessions through our plugin, closed ones by `opencode run`. Its database is the proof."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any
from urllib.parse import quote

from anyio import to_thread

from axiowl.core.agents import Caller, Findings, Session
from axiowl.core.calls import Request
from axiowl.core.errors import AxiOwlError, Interrupted
from axiowl.core.hosts import Check, HostCall
from axiowl.providers.bridge import Bridge, BridgedEdge, watch_tool_result
from axiowl.providers.edge import Attempt, Host
from axiowl.providers.launching import folder_problem, program_of
from axiowl.providers.opencode import EDGE_NAME, database_file
from axiowl.providers.opencode.database import Database, Manner, Row
from axiowl.providers.opencode.presence import COMMAND, Presence, processes_using
from axiowl.providers.opencode.server import call_server
from axiowl.providers.opencode.watch import LIVE, RESUMED, Watch
from axiowl.providers.resume import defer_if_resumed, rejoin, resume
from axiowl.transports.dispatch import handles
from axiowl.transports.eager import in_a_task

_STAMP = "_axiowl"
_CONNECT_SECONDS = 10.0  # for a plugin to reach a service that its own MCP call has just started


class Vouch(Request[str], frozen=True):
    """The session whose running tool call got this stamp, or nothing."""

    stamp: str


class SetTitle(Request[None], frozen=True):
    session_id: str
    title: str


class Activity(Request[None], frozen=True):
    """From the plugin: the session's records have changed, or it has had an error."""

    session_id: str
    error: str = ""


class OpenCodeEdge(BridgedEdge):
    finds_live_eagerly = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._watches: set[Watch] = set()
        self._were_live: set[str] = set()
        self._pids: set[int] = set()
        self._place, self._database = host.place, Database(database_file(host.place))

    @property
    def database(self) -> Database:
        if self.host.place is not self._place:
            self._database.keep_open(False)
            self._place, self._database = self.host.place, Database(database_file(self.host.place))
            self._database.keep_open(bool(self._pids))
        return self._database

    @property
    def presence(self) -> Presence:
        return Presence(self.bridges)

    # Sessions

    async def discover(self, live_only: bool) -> Findings:
        await self._let_plugins_connect()
        if not live_only:
            presence, database = self.presence, self.database
            return Findings(await to_thread.run_sync(lambda: _sessions_of(database.sessions(), presence)))
        return Findings(self._sessions(self.presence.live_ids()))

    async def session(self, session_id: str) -> Session | None:
        await self._let_plugins_connect(session_id)
        return next(iter(self._sessions({session_id})), None)

    def _sessions(self, ids: set[str]) -> list[Session]:
        return _sessions_of(self.database.sessions(*ids), self.presence) if ids else []

    async def _let_plugins_connect(self, session_id: str = "") -> None:
        """A young edge has not heard from every running OpenCode yet."""
        if self.is_young and session_id not in self.presence.live_ids() and (expected := set(await self._strangers())):
            await self.within_grace(lambda: True if expected <= self.presence.known_pids() else None)

    async def _strangers(self) -> list[int]:
        """Running OpenCode processes that may have any session open."""
        await in_a_task()
        found = await to_thread.run_sync(processes_using, self.database.path)
        return sorted(found - self.presence.known_pids())

    async def bridge_changed(self, bridge: Bridge, before: tuple[str, ...]) -> None:
        if (pids := {each.pid for each in self.bridges}) != self._pids:
            self._pids = pids
            self.database.keep_open(bool(pids))
        for watch in self._watches:
            if watch.session_id in (*before, *bridge.sessions) or not bridge.is_connected:
                watch.stir()
        live = self.presence.live_ids()
        changed, self._were_live = live ^ self._were_live, live
        try:
            self.host.announce(*self._sessions(changed))
        except AxiOwlError:
            return  # discovery reports it
        for session_id in changed | ({*before} ^ {*bridge.sessions}):
            await self.host.wake(EDGE_NAME, session_id)

    @handles(Activity)
    def _note(self, activity: Activity) -> None:
        for watch in self._watches:
            if watch.session_id == activity.session_id:
                watch.stir(activity.error)

    async def identify(self, call: HostCall) -> Caller:
        stamp = str(call.stamps.get(_STAMP, ""))
        instance = stamp.partition("/")[0]

        def issuer() -> Bridge | None:
            return next((bridge for bridge in self.bridges if bridge.details.get("instance") == instance), None)

        bridge = await self.wait_for(issuer, _CONNECT_SECONDS) if stamp else None
        caller_id = await bridge.channel.ask(Vouch(stamp)) if bridge else ""
        if not caller_id:
            raise AxiOwlError(
                "AxiOwl's OpenCode plugin did not vouch for this call, so its session is not known; "
                "run `axiowl install opencode`, then restart OpenCode"
            )
        database = self.database
        session = await self.session(database.root_of(caller_id))
        if not session:
            raise AxiOwlError(f"{database.path} has no session {caller_id}; run `axiowl install opencode` again")
        return Caller(session, "plugin", await to_thread.run_sync(database.person_spoke_at, session.session_id))

    # Delivery

    async def deliver(self, attempt: Attempt) -> None:
        session_id = attempt.message.session_id
        await self._let_plugins_connect(session_id)
        try:
            manner = self.database.manner(session_id)
        except AxiOwlError as error:
            attempt.defer(str(error))
            return
        if not manner:
            attempt.fail("OpenCode has no session with this id; run `axiowl list agents`")
            return
        if defer_if_resumed(self.host, attempt):
            return
        presence = self.presence
        worker = presence.worker_for(session_id, manner.directory)
        if worker and worker.details.get("kind") == COMMAND:
            attempt.defer("an `opencode run` is using the session; it is delivered when that ends")
        elif session_id in presence.live_ids():
            await self._hand_over(attempt, worker, manner)
        elif strangers := [] if worker else await self._strangers():
            attempt.defer(_may_be_open(strangers))
        elif attempt.defer_if_told_to_wait():
            pass
        elif worker:
            await self._hand_over(attempt, worker, manner)
        else:
            arguments = ["run", f"--session={session_id}", "--format=json", *manner.as_options()]
            watch = Watch(attempt, self.database, RESUMED)
            await resume(self.host, attempt, "opencode", arguments, manner.directory, watch.look)

    async def _hand_over(self, attempt: Attempt, worker: Bridge | None, manner: Manner) -> None:
        if not worker:
            attempt.defer(
                "the OpenCode window that shows the session is not connected in full; restart it if this lasts"
            )
            return
        watch = Watch(attempt, self.database, LIVE)
        with self._watching(watch):
            try:
                watch.expected_id = await worker.channel.ask(watch.request(manner))
            except Interrupted:
                pass
            except AxiOwlError as error:
                watch.stir(str(error))
            await watch.follow(lambda: self.presence, worker)

    async def recover(self, attempt: Attempt) -> None:
        if await rejoin(self.host, attempt, Watch(attempt, self.database, RESUMED).look):
            return
        await self._let_plugins_connect()
        watch = Watch(attempt, self.database, attempt.message.method or LIVE)
        with self._watching(watch):
            await watch.follow(lambda: self.presence, None)

    @contextmanager
    def _watching(self, watch: Watch) -> Iterator[None]:
        self._watches.add(watch)
        try:
            yield
        finally:
            self._watches.remove(watch)

    async def confirm_returned(self, attempt: Attempt) -> None:
        session_id, database = attempt.message.session_id, self.database
        await self._let_plugins_connect(session_id)

        async def is_turn_over() -> bool:
            return not self.presence.busy_in(session_id) and not await self._strangers()

        found = partial(database.has_tool_result, session_id, attempt.message.message_id)
        await watch_tool_result(attempt, found, is_turn_over, "OpenCode's database")

    # Create, rename, check

    async def create(self, edge: str, name: str, cwd: str) -> Session:
        made = await self._call_server(cwd, "POST", "/session", name)
        return await self._as_recorded(str(made.get("id")), name)

    async def rename(self, session: Session, name: str) -> Session:
        await self._let_plugins_connect(session.session_id)
        if worker := self.presence.worker_for(session.session_id, session.cwd):
            await worker.channel.ask(SetTitle(session.session_id, name))
        else:
            await self._call_server(session.cwd, "PATCH", f"/session/{quote(session.session_id, safe='')}", name)
        return await self._as_recorded(session.session_id, name)

    async def _call_server(self, cwd: str, method: str, path: str, title: str) -> dict[str, Any]:
        if problem := folder_problem(cwd):
            raise AxiOwlError(problem)
        program = program_of(self.host.place)
        return await call_server(program, self.host.place.env, cwd, method, path, {"title": title})

    async def _as_recorded(self, session_id: str, name: str) -> Session:
        session = await self.session(session_id)
        if not session or session.title != name:
            raise AxiOwlError("OpenCode's records do not show the session under that name; run `axiowl doctor`")
        return session

    async def check(self) -> list[Check]:
        await self._let_plugins_connect()
        if strangers := await self._strangers():
            detail = f"OpenCode runs without AxiOwl's plugins (pid {_listed(strangers)}), so mail may wait"
            return [Check("bridge", False, detail, "axiowl install opencode  # then restart those processes")]
        return [
            Check("bridge", True, f"all {len(self.presence.known_pids())} running OpenCode processes are connected")
        ]


def _sessions_of(rows: list[Row], presence: Presence) -> list[Session]:
    live, problem_of = presence.live_ids(), cache(folder_problem)
    used = live.union(*(worker.sessions for worker in presence.workers))
    return [
        Session(
            EDGE_NAME,
            session_id,
            title,
            directory,
            live=session_id in live,
            problem="" if session_id in live else problem_of(directory),
            permissions=presence.permissions(session_id, directory) if session_id in used else "",
        )
        for session_id, title, directory in rows
    ]


def _listed(pids: list[int]) -> str:
    return ", ".join(map(str, pids))


def _may_be_open(pids: list[int]) -> str:
    return (
        f"the session may be open in an OpenCode that has not loaded AxiOwl's plugins (pid {_listed(pids)}); "
        "run `axiowl install opencode` and restart that OpenCode, or close it"
    )


EDGE = OpenCodeEdge
