"""The pipeline actor: every request that needs a name resolved before another actor can act on it."""

import time
from collections.abc import Hashable

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from axiowl.actors.actor import Actor, Surroundings
from axiowl.actors.messages import (
    CheckEdge,
    Collect,
    CountWaiting,
    Event,
    Refresh,
    ReleaseMessage,
    ResetChain,
    Rows,
    Trail,
    to_child,
    trail_of,
)
from axiowl.actors.relaying import Relaying
from axiowl.actors.resolving import LOCAL_PROVIDERS, calling_agent, find_agent
from axiowl.actors.screening import Screening
from axiowl.actors.sessions import Sessions
from axiowl.actors.turns import Turns
from axiowl.core.agents import MAILBOX
from axiowl.core.errors import AxiOwlError
from axiowl.core.messages import Receipt
from axiowl.core.requests import (
    AgentRow,
    CheckProvider,
    FindAgent,
    Hook,
    ListAgents,
    NoteBadRequestFile,
    ReadInbox,
    Release,
    Released,
    Send,
    Validate,
    WhoAmI,
)
from axiowl.providers.table import providers_called
from axiowl.store.views import agent_row
from axiowl.transports.bus import Port
from axiowl.transports.channel import Call
from axiowl.transports.dispatch import HANDED_ON, handles
from axiowl.transports.eager import in_a_task


class Pipeline(Actor):
    name = "pipeline"
    part_types = Sessions, Relaying

    def __init__(self, around: Surroundings, port: Port, tasks: TaskGroup) -> None:
        super().__init__(around, port, tasks)
        self._turns = Turns()
        self._relaying = Relaying(around, port, self._turns)
        self.parts = Sessions(port), self._relaying

    @handles(Send, eager=True)
    async def send(self, request: Send, call: Call) -> object:
        if request.relayed:
            node_id = request.relayed.node_id
            self._relaying.require_own_id(node_id, request.message_id)
            await in_a_task()
            # If a cut link dropped this one, the next would overtake it.
            with anyio.CancelScope(shield=True):
                asker = self._relaying.asker(node_id, request.reply_to)
                await self._admit_in_turn(node_id, Screening(self.port, request, asker), call)
        else:
            line = request.sender, request.host and request.host.parent_pid, request.to
            await self._admit_in_turn(line, Screening(self.port, request), call)
        return HANDED_ON

    async def _admit_in_turn(self, line: Hashable, screening: Screening, call: Call) -> None:
        """Sends that were made without waiting for receipts keep their order, though one may need discovery."""
        with self._turns.take(line) as turn:
            admit = await screening.run()
            await turn.wait()
            self.port.hand_on(admit, call)

    @handles(Validate)
    async def validate(self, request: Validate) -> Receipt:
        message = (await Screening(self.port, request.send).run()).message
        outcome = "send_rejected" if message.error else "delivery_worker_validation_accepted"
        self.port.tell(
            trail_of(message, [], [Event(outcome, {"target": message.target_name, "reason": message.error})])
        )
        return Receipt.of(replace(message, state="rejected"))

    @handles(NoteBadRequestFile)
    def note_bad_request_file(self, request: NoteBadRequestFile) -> None:
        self.port.tell(Trail(events=[Event("delivery_worker_request_parse_failed", {"reason": request.reason[:1000]})]))

    @handles(ReadInbox)
    async def read_inbox(self, request: ReadInbox, call: Call) -> object:
        if request.host:
            reader = await calling_agent(self.port, request.host)
        else:
            reader = await find_agent(self.port, request.name)
            if reader.provider != MAILBOX:
                raise AxiOwlError(
                    f"{reader.display_name} is a {reader.provider} agent, and only a mailbox has an inbox; "
                    f"`axiowl log --agent {reader.address}` shows its messages"
                )
        self.port.hand_on(Collect(reader, replace(request, host=None)), call)
        return HANDED_ON

    @handles(WhoAmI)
    async def who_am_i(self, request: WhoAmI) -> AgentRow:
        return agent_row(await calling_agent(self.port, request.host))

    @handles(FindAgent)
    async def find(self, request: FindAgent) -> AgentRow:
        return agent_row(await find_agent(self.port, request.name))

    @handles(ListAgents)
    async def list_agents(self, request: ListAgents) -> list[AgentRow]:
        if request.refresh:
            await self.port.ask(Refresh(LOCAL_PROVIDERS))
        waiting, now = await self.port.ask(CountWaiting(with_unread=True)), time.time()

        def with_mail(row: AgentRow) -> AgentRow:
            count, oldest = waiting[row.agent_id]
            return replace(row, waiting=count, oldest_waiting_seconds=round(max(0.0, now - oldest), 1))

        rows = await self.port.ask(Rows(request.include_all, request.edges))
        return [with_mail(row) if row.agent_id in waiting else row for row in rows]

    @handles(Release)
    async def release(self, request: Release) -> Released:
        if message_id := await self.port.ask(ReleaseMessage(request.subject)):
            return Released("message", message_id)
        agent = await find_agent(self.port, request.subject)
        await self.port.ask(ResetChain(agent.agent_id))
        return Released("chain", agent.address)

    @handles(Hook)
    def hook(self, request: Hook, call: Call) -> None:
        provider = providers_called(request.provider)[0]
        declared = provider.variables + provider.session_variables + provider.secret_variables
        env = {name: request.env[name] for name in declared if name in request.env}
        self.port.hand_on(to_child(provider.name, replace(request, env=env)), call)

    @handles(CheckProvider)
    def check_provider(self, request: CheckProvider, call: Call) -> None:
        self.port.hand_on(to_child(providers_called(request.provider)[0].name, CheckEdge()), call)
