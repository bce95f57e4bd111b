"""The registry actor: who there is."""

import time
from collections.abc import Iterable

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from axiowl.actors.actor import Actor, Surroundings
from axiowl.actors.link_keeper import LinkKeeper
from axiowl.actors.messages import AgentsChanged, CountRows, Observe, Resolution, Resolve, Rows, SetName, Wake
from axiowl.actors.registry_views import Views
from axiowl.actors.resolving import ResolveForNode, RowsForNode
from axiowl.core import enrolment
from axiowl.core.agents import LOCAL, MAILBOX, ME, REMOTE, Agent, Node, Session
from axiowl.core.errors import AxiOwlError
from axiowl.core.names import Directory, Match, checked_name
from axiowl.core.relaying import Roster
from axiowl.core.requests import (
    AddAgents,
    AddNode,
    AgentRow,
    EditAgent,
    ListNodes,
    NewAgent,
    RemoveAgent,
    RemoveNode,
)
from axiowl.providers.table import BY_EDGE
from axiowl.store import agents as tables
from axiowl.store.database import Statement
from axiowl.store.views import agent_row
from axiowl.transports.bus import Port
from axiowl.transports.dispatch import handles


class Registry(Actor):
    name = "registry"

    def __init__(self, around: Surroundings, port: Port, tasks: TaskGroup) -> None:
        super().__init__(around, port, tasks)
        providers = {edge: provider.name for edge, provider in BY_EDGE.items()}
        self._directory = Directory(providers, tables.load_agents(around.reader))
        self._nodes = {node.node_id: node for node in tables.load_nodes(around.reader)}
        self._views = Views(around.layout, self._directory.rows, self._nodes)
        self._links = LinkKeeper(self._nodes, port, tasks)
        if ME not in self._directory.rows:
            self._record([enrolment.own_mailbox(time.time())])

    async def run(self) -> None:
        await self._views.keep_current()

    def stop(self) -> None:
        self._views.write_if_stale()

    # What the service sees for itself

    @handles(Resolve)
    def resolve(self, request: Resolve) -> Resolution:
        directory = self._directory
        if request.mailbox:
            sender = Match((self._mailbox(request.mailbox),), by_id=True)
        elif request.session:
            row = enrolment.observed(directory, request.session, "host", time.time())
            self._record([row])
            sender = Match((row,), by_id=True)
        else:
            sender = directory.match(request.sender, request.from_node.strip().lower() or None)
        target = directory.match(request.to)
        if request.is_final:
            sender, target = self._with_nearest(request.sender, sender), self._with_nearest(request.to, target)
        return Resolution(sender, target)

    @handles(ResolveForNode)
    def resolve_for_node(self, request: ResolveForNode) -> Resolution:
        assert request.session
        node = self._node(request.session.node_id)
        sender = enrolment.observed(self._directory, request.session, "host", time.time())
        self._record([sender])
        reach = self._within_reach(node, request.asker_id)
        target = reach.match(request.to, LOCAL)
        if request.is_final and not target.best:
            target = Match(nearest=reach.only(_local(reach)).nearest(request.to))
        return Resolution(Match((sender,), by_id=True), target)

    @handles(RowsForNode)
    def roster(self, request: RowsForNode) -> Roster:
        reach = self._within_reach(self._node(request.node_id))
        sessions = [
            Session(REMOTE, each.agent_id, each.display_name, each.cwd, each.live, "", each.permissions)
            for each in _local(reach)
            if each.reachable
        ]
        target = reach.match(request.name, LOCAL).only
        return Roster(sessions, knows_name=target is not None and target.reachable)

    def _within_reach(self, node: Node, asker_id: str = "") -> Directory:
        """To a node with limits, our other agents do not exist: not in lists, ties or suggestions."""
        directory = self._directory
        if not node.exposes:
            return directory
        asker = [directory.rows[asker_id]] if asker_id in directory.rows else []
        return directory.only([*directory.exposed(node.exposes), *asker])

    def _with_nearest(self, typed: str, match: Match) -> Match:
        return match if match.best or not typed else Match(nearest=self._directory.nearest(typed))

    def _mailbox(self, name: str) -> Agent:
        mailbox = next((each for each in self._directory.called(name, LOCAL) if each.provider == MAILBOX), None)
        if mailbox is None:
            mailbox = enrolment.added(self._directory, NewAgent(name, MAILBOX), False, time.time())
            self._record([mailbox])
        return mailbox

    @handles(Observe)
    def observe(self, request: Observe) -> int:
        directory, now = self._directory, time.time()
        before, found = len(directory.rows), set()

        def sightings() -> Iterable[Agent]:
            for session in request.findings.sessions:
                if session.node_id == LOCAL or session.node_id in self._nodes:  # else it was removed meanwhile
                    row = enrolment.observed(directory, session, "discovery", now)
                    found.add(row.agent_id)
                    yield row

        self._record(sightings())
        if request.scope != "some":
            anywhere = request.scope == "all" and not request.findings.problems
            self._record(
                [
                    enrolment.missed(agent, anywhere=anywhere)
                    for agent in (directory.rows if anywhere else directory.live).values()
                    if agent.agent_id not in found
                    and agent.node_id in request.findings.nodes
                    and directory.provider_of(agent.provider) == request.provider
                ]
            )
        return len(directory.rows) - before

    def _record(self, rows: Iterable[Agent]) -> None:
        statements = []
        for row in rows:
            old = self._directory.rows.get(row.agent_id)
            if row is not old:
                self._directory.put(row)
                statements.append(tables.save_agent(row))
                if row.live and old and not old.live:
                    self.port.tell(Wake(row.provider, row.provider_session_id, row.node_id))
        if statements:
            self.around.writer.insist(statements)
            self._changed()

    def _changed(self) -> None:
        self._views.mark_stale()
        self.port.tell(AgentsChanged())

    @handles(Rows)
    def rows(self, request: Rows) -> list[AgentRow]:
        agents = [agent for agent in self._directory.rows.values() if request.include_all or agent.reachable]
        if request.edges:
            agents = [agent for agent in agents if agent.provider in request.edges]
        agents.sort(key=lambda agent: (not agent.reachable, not agent.live, agent.display_name.casefold()))
        return [agent_row(agent) for agent in agents]

    @handles(CountRows)
    def count(self, _: CountRows) -> tuple[int, int]:
        return len(self._directory.rows), len(self._nodes)

    # What the user changes: answered once it is on disk

    @handles(AddAgents)
    async def add_agents(self, request: AddAgents) -> list[AgentRow]:
        with _Change(self._directory) as change:
            for wanted in request.agents:
                has_edge = wanted.provider.strip().lower() in BY_EDGE
                row = enrolment.added(self._directory, wanted, has_edge, time.time(), is_import=request.is_import)
                if row.provider == REMOTE:
                    self._node(row.node_id)
                change.put(row)
            return await self._commit(change)

    @handles(EditAgent)
    async def edit_agent(self, request: EditAgent) -> AgentRow:
        agent = self._named(request.name)
        with _Change(self._directory) as change:
            change.put(enrolment.edited(agent, request.enabled, request.add_aliases, request.remove_aliases))
            return (await self._commit(change))[0]

    @handles(SetName)
    async def set_name(self, request: SetName) -> AgentRow:
        agent, name = self._named(request.agent_id), checked_name(request.name)
        with _Change(self._directory) as change:
            change.put(enrolment.renamed(self._directory, agent, name, by_user=request.by_user))
            return (await self._commit(change))[0]

    @handles(RemoveAgent)
    async def remove_agent(self, request: RemoveAgent) -> AgentRow:
        agent = self._named(request.name)
        if agent.agent_id == ME:
            raise AxiOwlError("the mailbox `me` always exists; remove another agent instead")
        with _Change(self._directory) as change:
            change.remove(agent)
            await self._commit(change)
        return agent_row(agent)

    @handles(AddNode)
    async def add_node(self, request: AddNode) -> Node:
        node = enrolment.checked_node(request.node)
        node = replace(node, exposes=tuple(map(checked_name, node.exposes)))
        with anyio.CancelScope(shield=True):
            await self.around.writer.commit([tables.save_node(node)])
        self._nodes[node.node_id] = node
        self._links.tell_edge()
        self._changed()
        return node

    @handles(RemoveNode)
    async def remove_node(self, request: RemoveNode) -> Node:
        node = self._node(request.node_id)
        with _Change(self._directory) as change:
            for agent in [each for each in self._directory.rows.values() if each.node_id == node.node_id]:
                change.remove(agent)
            change.statements.append(tables.delete_node(node.node_id))
            await self._commit(change)
        self._nodes.pop(node.node_id, None)
        self._links.tell_edge()
        self._changed()
        return node

    @handles(ListNodes)
    def list_nodes(self, _: ListNodes) -> list[Node]:
        return sorted(self._nodes.values(), key=lambda node: node.node_id)

    async def _commit(self, change: "_Change") -> list[AgentRow]:
        with anyio.CancelScope(shield=True):
            await self.around.writer.commit(change.statements)
        self._changed()
        return [agent_row(row) for row in change.rows]

    def _named(self, typed: str) -> Agent:
        match = self._with_nearest(typed, self._directory.match(typed))
        if not match.best:
            raise AxiOwlError(f"no agent is called {typed!r}; {match.describe_nearest()}")
        if match.only is None:
            raise AxiOwlError(f"{typed!r} is ambiguous; {match.describe_tie()}")
        return match.only

    def _node(self, typed: str) -> Node:
        if node := self._nodes.get(typed.strip().lower()):
            return node
        raise AxiOwlError(f"no node is called {typed!r}; see `axiowl list nodes`, or `axiowl registry add-node --help`")


def _local(directory: Directory) -> list[Agent]:
    return [agent for agent in directory.rows.values() if agent.node_id == LOCAL]


class _Change:
    """Rows changed at once, so that discovery builds on them, and put back if the change fails."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._before: dict[str, Agent | None] = {}
        self.rows: list[Agent] = []
        self.statements: list[Statement] = []

    def put(self, row: Agent) -> None:
        self._before.setdefault(row.agent_id, self._directory.rows.get(row.agent_id))
        self._directory.put(row)
        self.rows.append(row)
        self.statements.append(tables.save_agent(row))

    def remove(self, row: Agent) -> None:
        self._before.setdefault(row.agent_id, row)
        self._directory.remove(row.agent_id)
        self.statements.append(tables.delete_agent(row.agent_id))

    def __enter__(self) -> "_Change":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for agent_id, row in self._before.items() if kind else ():
            if row:
                self._directory.put(row)
            elif agent_id in self._directory.rows:
                self._directory.remove(agent_id)
