"""The process that runs one provider's edge."""

import math
from importlib import import_module
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from axiowl.actors.child_process import ChildProcess, run_child
from axiowl.actors.delivery.lane_keys import lane_of
from axiowl.actors.delivery.requests import DeliverBehind
from axiowl.actors.messages import (
    CheckEdge,
    ChildStart,
    CreateSession,
    Deliver,
    FindSessions,
    Identify,
    MovePlace,
    Observe,
    RenameSession,
    Wake,
    Withdraw,
)
from axiowl.core import climbing
from axiowl.core.agents import LOCAL, Caller, Findings, Session
from axiowl.core.calls import R, Request
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Check
from axiowl.core.messages import Message
from axiowl.core.names import SessionKey
from axiowl.core.progress import Report
from axiowl.core.requests import Hook
from axiowl.providers.edge import Attempt, Edge
from axiowl.providers.headless import Headless
from axiowl.system.files import make_private_folder
from axiowl.system.paths import Layout
from axiowl.transports.channel import Call
from axiowl.transports.dispatch import handles
from axiowl.transports.eager import in_a_task

SILENT_ATTEMPT_SECONDS = 180.0
_DOUBT_SECONDS = 1.0


class EdgeHost(ChildProcess):
    def __init__(self, start: ChildStart, tasks: TaskGroup) -> None:
        super().__init__(start, tasks)
        self.layout, self.settings, self.place = Layout(start.root), start.settings, start.place
        self.folder = Path(self.layout.runtime, start.name)
        make_private_folder(str(self.folder))
        self.headless = Headless(self.layout, start.name, start.settings.max_headless_resumes)
        self._edge: Edge = import_module(f"axiowl.providers.{start.name}.edge").EDGE(self)
        self.door_owner = self._edge
        self._at_work: dict[str, anyio.Event] = {}  # by message id; set when that call has ended
        self._last_in_line: dict[SessionKey, str] = {}  # by lane, until one is deferred

    async def run(self) -> None:
        self.tasks.start_soon(self._edge.run)
        await anyio.sleep(60)  # recovery may still want to read what a run left
        self.headless.clean_up()

    # What the edge may ask

    async def wake(self, edge: str, session_id: str, node_id: str = LOCAL) -> str | None:
        return await self.supervisor.ask(Wake(edge, session_id, node_id))

    def announce(self, *sessions: Session) -> None:
        self.supervisor.tell(Observe(self.start.name, Findings(list(sessions)), "some"))

    async def ask(self, request: Request[R]) -> R:
        return await self.supervisor.ask(request)

    # What the service asks

    @handles(DeliverBehind)
    async def deliver_behind(self, request: DeliverBehind, call: Call) -> None:
        message = request.deliver.message
        lane = lane_of(message)
        if request.behind and self._last_in_line.get(lane) != request.behind:
            call.emit(Report("deferred", retry_in=0))
            return
        self._last_in_line[lane] = message.message_id
        try:
            await self.deliver(request.deliver, call)
        except BaseException:
            self._last_in_line.pop(lane, None)
            raise

    @handles(Deliver)
    async def deliver(self, request: Deliver, call: Call) -> None:
        message_id = request.message.message_id
        if request.step == "recover" and (earlier := self._at_work.get(message_id)):
            await earlier.wait()  # a cancelled attempt may still be finishing its write
        ended = self._at_work[message_id] = anyio.Event()
        try:
            if request.step == "deliver" and await self._would_climb(request.message):
                call.emit(Report("gated", climbing.waiting_for(request.message)))
            else:
                if request.step == "recover" and request.message.phase == "watching":
                    self.tasks.start_soon(self._end_doubt, call)
                await self._run_step(request, call)
        finally:
            ended.set()
            if self._at_work.get(message_id) is ended:
                del self._at_work[message_id]

    @staticmethod
    async def _end_doubt(call: Call) -> None:
        """Later mail waits for a recovery's first word, and one that only goes on watching has none."""
        await anyio.sleep(_DOUBT_SECONDS)
        call.emit(None)

    async def _run_step(self, request: Deliver, call: Call) -> None:
        message = request.message
        # A session's own call may last as long as its turn does.
        with anyio.move_on_after(SILENT_ATTEMPT_SECONDS if message.phase == "attempting" else math.inf) as silence:

            def report(report: Report) -> None:
                silence.deadline = math.inf
                if report.kind == "deferred":
                    self._last_in_line.pop(lane_of(message), None)
                call.emit(report)

            await getattr(self._edge, request.step)(Attempt(message, request.text, report))
        if silence.cancelled_caught:
            raise AxiOwlError(f"the edge said nothing for {SILENT_ATTEMPT_SECONDS:.0f} s")

    async def _would_climb(self, message: Message) -> bool:
        session = await self._edge.session(message.session_id) if climbing.may_climb(message, self.settings) else None
        return session is not None and climbing.climbs(message, session.permissions, self.settings)

    @handles(Withdraw)
    async def withdraw(self, request: Withdraw) -> bool:
        return await self._edge.withdraw(request.message)

    @handles(FindSessions, eager=True)
    async def find_sessions(self, request: FindSessions) -> Findings:
        if not (request.live_only and self._edge.finds_live_eagerly):
            await in_a_task()
        return await self._edge.discover(request.live_only)

    @handles(Identify)
    async def identify(self, request: Identify) -> Caller | None:
        return await self._edge.identify(request.call)

    @handles(CreateSession)
    async def create(self, request: CreateSession) -> Session:
        return await self._edge.create(request.edge, request.name, request.cwd)

    @handles(RenameSession)
    async def rename(self, request: RenameSession) -> Session:
        session = await self._edge.session(request.session_id)
        if session is None:
            raise AxiOwlError("its provider has no record of this session")
        return await self._edge.rename(session, request.name)

    @handles(Hook)
    async def hook(self, request: Hook) -> bytes:
        return await self._edge.hook(request)

    @handles(CheckEdge)
    async def check(self, _: CheckEdge) -> list[Check]:
        return await self._edge.check()

    @handles(MovePlace)
    def move(self, request: MovePlace) -> None:
        self.place = request.place


if __name__ == "__main__":
    run_child(EdgeHost)
