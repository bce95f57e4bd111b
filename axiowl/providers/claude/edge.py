"""The Claude Code edge.

Reads: each process's record in `sessions/`, and the transcripts in `projects/`.
Runs: `claude -p`, only for a session that no process has open.
Proof: an enqueue row is acceptance, and a peer row with our id is the conversation. Claude's notices
tell of holds, refusals and drops. A write proves nothing.
"""

import uuid

import anyio

from axiowl.core.agents import Caller, Findings, Session
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Check, HostCall
from axiowl.providers.claude.catalog import Catalog
from axiowl.providers.claude.courier import Courier
from axiowl.providers.claude.returned import confirm_returned
from axiowl.providers.claude.runs import Runs
from axiowl.providers.edge import Attempt, Edge, Host
from axiowl.providers.launching import folder_problem


class ClaudeEdge(Edge):
    finds_live_eagerly = True

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._catalog = Catalog(host)
        self._runs = Runs(host, self._catalog)
        self._courier = Courier(host, self._catalog, self._runs)
        self._scanning = anyio.CapacityLimiter(1)

    async def run(self) -> None:
        self._courier.forget_old_postings()
        for session_id in {holder.session_id for _, holder in self._catalog.running()}:
            if run := self.host.headless.running(session_id):  # from before a restart
                self.host.tasks.start_soon(self._runs.see_out, run, session_id)

    async def discover(self, live_only: bool) -> Findings:
        if live_only:
            return Findings(list(self._catalog.live_sessions().values()))
        homes = self._catalog.homes()
        closed = await anyio.to_thread.run_sync(self._catalog.closed_sessions, homes, limiter=self._scanning)
        live = self._catalog.live_sessions()
        unreadable = [f"{home.holders.path(pid)} cannot be read" for home in homes for pid in home.holders.unreadable]
        others = [session for session in closed.sessions if session.session_id not in live]
        return Findings([*live.values(), *others], (*closed.problems, *unreadable))

    async def session(self, session_id: str) -> Session | None:
        return self._catalog.session(session_id)

    async def identify(self, call: HostCall) -> Caller:
        return self._catalog.caller(call)

    async def deliver(self, attempt: Attempt) -> None:
        await self._courier.deliver(attempt)

    async def recover(self, attempt: Attempt) -> None:
        await self._courier.recover(attempt)

    async def confirm_returned(self, attempt: Attempt) -> None:
        await confirm_returned(self._catalog, attempt)

    async def create(self, edge: str, name: str, cwd: str) -> Session:
        session_id = str(uuid.uuid4())
        await self._runs.give_name(self._catalog.usual_home(), session_id, cwd, name, None)
        return self._recorded(session_id)

    async def rename(self, session: Session, name: str) -> Session:
        session_id = session.session_id
        if self._catalog.holders_of(session_id):
            raise AxiOwlError("Claude Code renames an open session only from inside; type /rename there")
        if not (stored := self._catalog.stored(session_id)):
            raise AxiOwlError("Claude Code has no transcript of this session")
        home, summary = stored
        if obstacle := home.holders.doubt_about(session_id) or folder_problem(summary.cwd):
            raise AxiOwlError(obstacle)
        await self._runs.give_name(home, session_id, summary.cwd, name, summary)
        return self._recorded(session_id)

    async def check(self) -> list[Check]:
        return [
            Check(
                "inbox",
                False,
                f"the session {holder.name or holder.session_id} (Claude Code {holder.version}) has no inbox",
                "claude update, then restart that session without --bare",
            )
            for _, holder in self._catalog.running()
            if not holder.inbox
        ]

    def _recorded(self, session_id: str) -> Session:
        if not (session := self._catalog.session(session_id)):
            raise AxiOwlError("Claude Code kept no transcript of the session; open one yourself, then send to it")
        return session


EDGE = ClaudeEdge
