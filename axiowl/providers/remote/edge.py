"""The edge for other machines."""

import anyio
from msgspec.structs import replace

from axiowl.core.agents import Findings, Node
from axiowl.core.enrolment import as_agent_of
from axiowl.core.errors import AxiOwlError, Interrupted
from axiowl.core.hosts import Check
from axiowl.core.messages import Message
from axiowl.core.relaying import AskNode, KeepLinks, Roster
from axiowl.core.requests import ListNodes
from axiowl.core.text import one_line
from axiowl.providers.edge import Attempt, Edge, Host
from axiowl.providers.remote.outgoing import Outgoing
from axiowl.providers.remote.peer import Peer
from axiowl.providers.remote.protocol import AskRoster, Retract
from axiowl.providers.remote.switchboard import AcceptLink, LinkBytes, Switchboard
from axiowl.transports.channel import Call
from axiowl.transports.dispatch import handles
from axiowl.transports.ssh import LinkFailure

_DISCOVERY_SECONDS = 25.0
# A send waits for these, and goes into the queue when they run out.
_LOOK_UP_SECONDS, _LOOK_UP_WHEN_DOWN_SECONDS = 10.0, 1.0


class RemoteEdge(Edge):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._switchboard = Switchboard(host)
        self._has_nodes = anyio.Event()

    async def run(self) -> None:
        while not self._has_nodes.is_set():
            try:
                nodes = await self.host.ask(ListNodes())
            except Interrupted:
                continue
            if not self._has_nodes.is_set():
                self._set_nodes(nodes)

    def _set_nodes(self, nodes: list[Node]) -> None:
        self._switchboard.set_nodes(nodes)
        self._has_nodes.set()

    async def _peers(self) -> dict[str, Peer]:
        if not self._has_nodes.is_set():  # any pause after that would let messages change places
            await self._has_nodes.wait()
        return self._switchboard.peers

    @handles(KeepLinks)
    def keep_links(self, request: KeepLinks, call: Call) -> None:
        self._set_nodes(request.nodes)
        if not request.nodes:
            call.done()

    @handles(AcceptLink)
    async def accept_link(self, request: AcceptLink, call: Call) -> None:
        await self._peers()
        await self._switchboard.accept(request, call)

    @handles(LinkBytes)
    def link_bytes(self, request: LinkBytes, call: Call) -> None:
        self._switchboard.feed(request, call)

    # Mail

    async def deliver(self, attempt: Attempt) -> None:
        node_id = attempt.message.node_id
        if peer := (await self._peers()).get(node_id):
            await Outgoing(attempt, peer).send()
        else:
            attempt.fail(f"node {node_id} was removed; add it again with `axiowl registry add-node`, and send anew")

    async def recover(self, attempt: Attempt) -> None:
        if peer := (await self._peers()).get(attempt.message.node_id):
            await Outgoing(attempt, peer).recover()
        else:
            attempt.give_up(f"node {attempt.message.node_id} was removed before it said what became of the message")

    async def withdraw(self, message: Message) -> bool:
        peer = (await self._peers()).get(message.node_id)
        if peer is None:
            return False
        try:
            return await (await peer.reach()).channel.ask(Retract(message.message_id))
        except (LinkFailure, Interrupted) as error:
            raise AxiOwlError(
                f"message {message.message_id} has left for node {message.node_id}, and cannot be withdrawn "
                f"while the link is down ({error}); try again when it is back, or run `axiowl cancel` there"
            ) from None

    # Who is there

    @handles(AskNode)
    async def ask_node(self, request: AskNode) -> Roster:
        peer = (await self._peers()).get(request.node_id)
        if peer is None:
            return Roster([])
        is_down = peer.link is None and peer.failure is not None
        return await _roster(peer, request.name, _LOOK_UP_WHEN_DOWN_SECONDS if is_down else _LOOK_UP_SECONDS)

    async def discover(self, live_only: bool) -> Findings:
        answers = await self._ask_all()
        rosters = {peer.node.node_id: answer for peer, answer in answers if isinstance(answer, Roster)}
        faults = {
            peer.node.node_id: f"node {peer.node.node_id}: {answer}"
            for peer, answer in answers
            if _is_fault(peer, answer)
        }
        sessions = [session for roster in rosters.values() for session in roster.sessions]
        # With a problem in the findings, absent agents stop being live and stay sendable.
        return Findings(sessions, tuple(faults.values()), (*rosters, *faults))

    async def check(self) -> list[Check]:
        return [_check(peer, answer) for peer, answer in await self._ask_all()]

    async def _ask_all(self) -> list[tuple[Peer, Roster | LinkFailure]]:
        answers: list[tuple[Peer, Roster | LinkFailure]] = []

        async def ask(peer: Peer) -> None:
            try:
                answers.append((peer, await _roster(peer, "", _DISCOVERY_SECONDS)))
            except LinkFailure as failure:
                answers.append((peer, failure))

        peers = await self._peers()
        async with anyio.create_task_group() as tasks:
            for peer in peers.values():
                tasks.start_soon(ask, peer)
        return sorted(answers, key=lambda answer: answer[0].node.node_id)


async def _roster(peer: Peer, name: str, seconds: float) -> Roster:
    with anyio.move_on_after(seconds):
        link = await peer.reach()
        try:
            roster = await link.channel.ask(AskRoster(name))
        except AxiOwlError as error:
            raise LinkFailure(one_line(str(error))[:500]) from None
        sessions = [as_agent_of(peer.node.node_id, session) for session in roster.sessions if session.session_id]
        return replace(roster, sessions=sessions)
    raise LinkFailure(f"it did not answer within {seconds:.0f} s", "run `axiowl doctor` again, here and there")


def _is_fault(peer: Peer, answer: Roster | LinkFailure) -> bool:
    """A node that only connects to us comes and goes as it likes."""
    return isinstance(answer, LinkFailure) and bool(peer.node.host or peer.link)


def _check(peer: Peer, answer: Roster | LinkFailure) -> Check:
    name = f"node {peer.node.node_id}"
    if isinstance(answer, LinkFailure):
        return Check(name, not _is_fault(peer, answer), answer.cause, answer.fix or "axiowl discover remote")
    opener = "it opened the link" if peer.link and peer.link.is_inbound else f"it knows us as {peer.known_as}"
    return Check(name, True, f"connected, with {len(answer.sessions)} agents in reach; {opener}")


EDGE = RemoteEdge
