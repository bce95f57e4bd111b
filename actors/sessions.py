"""Creating and renaming sessions, as part of the pipeline actor."""

import os

import anyio
from msgspec.structs import replace

from axiowl.actors.actor import ask_child
from axiowl.actors.messages import CreateSession, Observe, RenameSession, Resolve, SetName, Trail
from axiowl.actors.resolving import find_agent, resolve
from axiowl.actors.screening import Screening
from axiowl.core import refusals
from axiowl.core.agents import MAILBOX, ME, Findings
from axiowl.core.errors import AxiOwlError, Interrupted
from axiowl.core.ids import new_message_id
from axiowl.core.names import checked_name
from axiowl.core.progress import Stage
from axiowl.core.requests import AddAgents, AgentRow, Create, Created, NewAgent, Rename, Renamed, Send
from axiowl.providers.table import BY_EDGE, providers_called
from axiowl.transports.bus import Port
from axiowl.transports.dispatch import handles

_PROVIDER_SECONDS = 180.0


class Sessions:
    def __init__(self, port: Port) -> None:
        self._port = port

    @handles(Create)
    async def create(self, request: Create) -> Created:
        first = replace(request.first, to=request.name, message_id=request.first.message_id or new_message_id())
        about = Trail(first.message_id, first.run_id, request.provider, request.name, is_create=True)
        step = "create_requested"

        def passed(detail: str, next_step: str) -> None:
            nonlocal step
            self._port.tell(replace(about, stages=[Stage(step, detail)]))
            step = next_step

        try:
            name, edge = checked_name(request.name), _edge_called(request.provider)
            passed(f"provider={edge} cwd={request.cwd}", "create_validated")
            await self._check_before_creating(first, name, request.cwd)
            passed("sender, body, name and folder are usable", "provider_session_created")
            agent = await self._make(edge, name, request.cwd)
            about = replace(about, provider=edge, session_id=agent.provider_session_id, node_id=agent.node_id)
            passed(f"found in the provider's records; registered as {agent.address}", "first_message_sent")
            receipt = await self._port.ask(await Screening(self._port, replace(first, to=agent.agent_id)).run())
        except AxiOwlError as error:
            self._port.tell(replace(about, stages=[Stage(step, str(error), ok=False)]))
            raise AxiOwlError(str(error)) from None  # never as `Interrupted`: a repeat could make a second one
        outcome = Stage(step, f"state={receipt.state} {receipt.error or ''}".strip(), ok=not receipt.error)
        self._port.tell(replace(about, stages=[outcome]))
        return Created(agent, receipt)

    async def _check_before_creating(self, first: Send, name: str, cwd: str) -> None:
        refusals.checked_body(first)
        refusals.require_sender(first)
        if not await anyio.Path(cwd).is_dir() or not os.path.isabs(cwd):
            raise AxiOwlError(f"{cwd} is not a folder; make it, or choose another with --cwd")
        found, _ = await resolve(self._port, Resolve(name, first.sender, first.from_node), [])
        if problem := refusals.sender_problem(first.sender, found.sender):
            raise AxiOwlError(problem)
        if found.target.best and (other := found.target.best[0]).reachable:
            raise AxiOwlError(f"{other.address} answers to {name!r} already; send to it, or choose another name")

    async def _make(self, edge: str, name: str, cwd: str) -> AgentRow:
        if edge == MAILBOX:
            return (await self._port.ask(AddAgents([NewAgent(name, MAILBOX)])))[0]
        provider = BY_EDGE[edge]
        with anyio.move_on_after(_PROVIDER_SECONDS):
            session = await ask_child(self._port, provider.name, CreateSession(edge, name, cwd))
            await self._port.ask(Observe(provider.name, Findings([session]), "some"))
            agent = (await self._port.ask(Resolve(session=session))).sender.best[0]
            return await self._port.ask(SetName(agent.agent_id, name, by_user=session.title != name))
        raise AxiOwlError(f"{provider.title} did not finish in time; look for the session in `axiowl list agents`")

    @handles(Rename)
    async def rename(self, request: Rename) -> Renamed:
        name, agent = checked_name(request.new_name), await find_agent(self._port, request.name)
        if agent.agent_id == ME:
            raise AxiOwlError("the mailbox `me` keeps its name; give it another with `axiowl registry alias me NAME`")
        others = (await self._port.ask(Resolve(name))).target.best
        if other := next((each for each in others if each.live and each.agent_id != agent.agent_id), None):
            raise AxiOwlError(f"{other.address} answers to {name!r} already; choose another name")
        provider, renamed, note = BY_EDGE.get(agent.provider), False, None
        if provider:
            note = f"{provider.title} did not answer in time"
            try:
                with anyio.move_on_after(_PROVIDER_SECONDS):
                    session = await ask_child(self._port, provider.name, RenameSession(agent.provider_session_id, name))
                    renamed = session.title == name
                    note = None if renamed else f"{provider.title}'s records still show {session.title!r}"
            except Interrupted:
                raise
            except AxiOwlError as error:
                note = str(error)
        row = await self._port.ask(SetName(agent.agent_id, name, by_user=not renamed))
        return Renamed(row, agent.display_name, renamed, note)


def _edge_called(word: str) -> str:
    """A provider's own name means its first edge, unless an edge has that very name."""
    wanted = word.strip().lower().replace("-", "_")
    if wanted == MAILBOX or wanted in BY_EDGE:
        return wanted
    return next(iter(providers_called(word)[0].edges))
