"""The edge of both `codex_cli` and `codex`. The name says who made a thread; its present holder decides the route."""

from contextlib import suppress
from weakref import WeakValueDictionary

import anyio

from axiowl.core.agents import Caller, Findings, Session
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Check, HostCall
from axiowl.core.messages import Message
from axiowl.providers.codex import codex_home
from axiowl.providers.codex.callers import Callers
from axiowl.providers.codex.delivery import Delivery
from axiowl.providers.codex.rpc import PrivateServer
from axiowl.providers.codex.state import Codex
from axiowl.providers.codex.threads import TERMINAL
from axiowl.providers.edge import Attempt, Edge, Host
from axiowl.providers.records import pauses

_WATCH_FOR_OPENING_SECONDS = 3600  # each retry of the waiting mail renews it


class CodexEdge(Edge):
    finds_live_eagerly = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._deliveries: WeakValueDictionary[str, Delivery] = WeakValueDictionary()
        self._awaited: set[str] = set()  # closed threads that mail waits for
        self._callers = Callers()
        self._codex = Codex(host.place, host.tasks, self._changed)

    @property
    def codex(self) -> Codex:
        home, place = self._codex.home, self.host.place
        if home.place is not place:
            if codex_home(place) == home.path:
                home.place = place
            else:
                self._codex.threads.close()
                self.host.tasks.start_soon(self._codex.servers.close)
                self._codex = Codex(place, self.host.tasks, self._changed)
        return self._codex

    def _changed(self, thread_id: str, is_news: bool) -> None:
        if delivery := self._deliveries.get(thread_id):
            delivery.stir()
        if is_news and (session := self._codex.session(thread_id)):
            self.host.announce(session)

    async def discover(self, live_only: bool) -> Findings:
        codex = self.codex
        if held := codex.home.held():
            await codex.servers.daemon()
        live = held | codex.servers.loaded.keys()
        sessions: list[Session] = []
        problems: list[str] = []
        if not live_only:
            sessions, problems = await anyio.to_thread.run_sync(codex.threads.sessions, live)
        unlisted = map(codex.thread, live.difference(session.session_id for session in sessions))
        sessions += [thread.session(live=True) for thread in unlisted if thread and not thread.is_helper]
        return Findings(sessions, tuple(problems))

    async def session(self, session_id: str) -> Session | None:
        codex = self.codex
        if session_id not in codex.servers.loaded and codex.home.is_held(session_id):
            await codex.servers.daemon()
        return codex.session(session_id)

    async def identify(self, call: HostCall) -> Caller | None:
        return self._callers.identify(self.codex, call)

    async def confirm_returned(self, attempt: Attempt) -> None:
        await self._callers.confirm_returned(self.codex, attempt)

    async def deliver(self, attempt: Attempt) -> None:
        thread_id = attempt.message.session_id
        session = await self.session(thread_id)
        if not session and not self.codex.is_live(thread_id):
            attempt.fail(f"Codex has no session {thread_id} in {self.codex.home.path}; see `axiowl list agents`")
        elif session and session.problem:
            attempt.fail(session.problem)
        elif session and not session.live and attempt.defer_if_told_to_wait():
            if thread_id not in self._awaited:
                self._awaited.add(thread_id)
                self.host.tasks.start_soon(self._wake_when_opened, attempt.message)
        else:
            await self._delivery(thread_id).send(attempt)

    async def recover(self, attempt: Attempt) -> None:
        await self.session(attempt.message.session_id)
        await self._delivery(attempt.message.session_id).recover(attempt)

    async def withdraw(self, message: Message) -> bool:
        return await self._delivery(message.session_id).withdraw(message.message_id)

    def _delivery(self, thread_id: str) -> Delivery:
        delivery = self._deliveries.get(thread_id)
        if not delivery or not delivery.pending:
            delivery = self._deliveries[thread_id] = Delivery(self.host, self.codex, thread_id)
        return delivery

    async def _wake_when_opened(self, message: Message) -> None:
        """Only the daemon tells when it opens a thread, and we may not be its client yet."""
        with anyio.move_on_after(_WATCH_FOR_OPENING_SECONDS):
            async for _ in pauses(first=0.2, longest=1.0):
                if self.codex.is_live(message.session_id):
                    break
        self._awaited.discard(message.session_id)
        with suppress(AxiOwlError):
            await self.host.wake(message.provider, message.session_id)

    async def create(self, edge: str, name: str, cwd: str) -> Session:
        if edge != TERMINAL:
            raise AxiOwlError(f"{edge} sessions are made in the desktop app or the IDE; use --provider {TERMINAL}")
        codex = self.codex
        # Made closed, so that its first turn is a headless one like any other.
        server = await PrivateServer.open(codex.home, self.host.tasks)
        try:
            thread_id = (await server.call("thread/start", cwd=cwd))["thread"]["id"]
            await server.call("thread/name/set", threadId=thread_id, name=name)
        finally:
            with anyio.CancelScope(shield=True):
                await server.close()
        return self._named(thread_id, name, server.version)

    async def rename(self, session: Session, name: str) -> Session:
        async with self.codex.servers.any() as server:
            await server.call("thread/name/set", threadId=session.session_id, name=name)
        return self._named(session.session_id, name, server.version)

    def _named(self, thread_id: str, name: str, version: str) -> Session:
        session = self.codex.session(thread_id)
        if not session or session.title != name.strip():
            raise AxiOwlError(f"Codex {version} took the name, but its records do not show it; run `axiowl doctor`")
        return session

    async def check(self) -> list[Check]:
        codex = self.codex
        try:
            async with codex.servers.any() as server:
                await server.call("thread/loaded/list", limit=1)
        except AxiOwlError as error:
            return [Check("Codex app server", False, str(error), "axiowl install codex")]
        if codex.servers.daemon_is_hung:
            return [Check("Codex app server", False, "the daemon does not answer", "codex app-server daemon restart")]
        detail = f"Codex {server.version} answers"
        if slow := len(codex.home.held() - codex.servers.loaded.keys()):
            detail += f"; {slow} open sessions are outside its daemon, and take up to 10 s to notice a message"
        return [Check("Codex app server", True, detail)]


EDGE = CodexEdge
