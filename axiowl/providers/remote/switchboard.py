"""The nodes, and opening links to them and from them."""

import contextlib
import os
from pathlib import Path

from msgspec import Raw

from axiowl.core.agents import REMOTE, Node
from axiowl.core.calls import Request
from axiowl.core.enrolment import checked_node
from axiowl.core.errors import AxiOwlError, BadRequest, Interrupted
from axiowl.core.requests import AddNode
from axiowl.core.text import one_line
from axiowl.providers.edge import Host
from axiowl.providers.remote.acquaintances import Acquaintances
from axiowl.providers.remote.incoming import Incoming, UntoldStages
from axiowl.providers.remote.peer import Peer
from axiowl.providers.remote.protocol import Hello, Welcome
from axiowl.system.files import require_own
from axiowl.transports.channel import Call, Channel, Dispatch
from axiowl.transports.dispatch import Dispatcher, handles
from axiowl.transports.link import GREETING, Link
from axiowl.transports.ssh import LinkFailure, ProgramMissing, Refused, Ssh

# pipx and uv install to the second, which the PATH of a command run through SSH usually lacks.
_USUAL_PROGRAMS = "axiowl", "~/.local/bin/axiowl"
_AGENT_SOCKET = "SSH_AUTH_SOCK"


class AcceptLink(Request[None], frozen=True):
    """From `axiowl relay-session`. Streams the bytes to write."""

    pinned: str = ""
    has_shell: bool = False  # its key is not tied to a forced command


class LinkBytes(Request[None], frozen=True):
    data: bytes


class Switchboard:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._known = Acquaintances(Path(host.layout.root, "links.json"), host.settings.node_name)
        self._stages = UntoldStages(self._host.supervisor)
        self._accepted: dict[Channel, Link] = {}  # by the connection of their `relay-session`
        self.peers: dict[str, Peer] = {}

    def set_nodes(self, nodes: list[Node]) -> None:
        for node_id in self.peers.keys() - {node.node_id for node in nodes}:
            self.peers.pop(node_id).remove()
            self._known.forget(node_id)
        for node in nodes:
            if node.node_id in self.peers:
                self.peers[node.node_id].move(node)
            else:
                has_answered = self._known.has_answered(node.node_id)
                peer = self.peers[node.node_id] = Peer(node, self._try_mail, has_answered=has_answered)
                self._host.tasks.start_soon(peer.keep_calling, self._call)

    def _try_mail(self, peer: Peer) -> None:
        async def wake() -> None:
            with contextlib.suppress(Interrupted):
                await self._host.wake(REMOTE, "", peer.node.node_id)

        self._host.tasks.start_soon(wake)

    def _serving(self, node_id: str) -> Dispatch:
        return Dispatcher(self._host.tasks, Incoming(node_id, self._host.supervisor, self._stages))

    # Links that we open

    async def _call(self, peer: Peer) -> LinkFailure:
        if not self._host.place.program:
            return Refused("`ssh` is not on the PATH", "install OpenSSH, then run `axiowl discover remote`")
        failures = []
        for program in [peer.node.program] if peer.node.program else _USUAL_PROGRAMS:
            failures.append(await self._run_link(peer, program))
            if not isinstance(failures[-1], ProgramMissing):
                return failures[-1]
        return failures[0]

    async def _run_link(self, peer: Peer, program: str) -> LinkFailure:
        link, env = Link(self._serving(peer.node.node_id), is_inbound=False), self._ssh_environment()
        refusals: list[LinkFailure] = []

        async def introduce() -> None:
            try:
                welcome = await link.channel.ask(self._known.hello_to(peer.node.node_id))
                self._known.note_answer(peer.node.node_id, welcome.machine)
                self._keep_agent_socket(env)
            except (Interrupted, OSError) as error:
                link.close(one_line(str(error))[:300])
            except AxiOwlError as error:
                refusals.append(Refused(f"the node refused the link: {one_line(str(error))[:500]}"))
                link.close("it was refused")
            else:
                peer.known_as = one_line(welcome.known_as)
                peer.use(link)

        self._host.tasks.start_soon(introduce)
        try:
            await Ssh(peer.node, program).carry(link, self._host.place.program, env)
        except LinkFailure as failure:
            return failure
        finally:
            link.close("it was closed")
        return refusals[0] if refusals else LinkFailure(link.closed_because)

    def _ssh_environment(self) -> dict[str, str]:
        """A service that an agent's session started has no ssh-agent, so it tries the last one that was used."""
        env = dict(self._host.place.env)
        if _AGENT_SOCKET not in env:
            with contextlib.suppress(OSError):
                path = os.fsdecode((self._host.folder / "agent-socket").read_bytes())
                require_own(path)
                env[_AGENT_SOCKET] = path
        return env

    def _keep_agent_socket(self, env: dict[str, str]) -> None:
        if _AGENT_SOCKET in env:
            with contextlib.suppress(OSError):
                (self._host.folder / "agent-socket").write_bytes(os.fsencode(env[_AGENT_SOCKET]))

    # Links that other nodes open

    async def accept(self, request: AcceptLink, call: Call) -> None:
        pinned = checked_node(Node(request.pinned)).node_id if request.pinned else ""
        reception = _Reception(self, pinned, request.has_shell)
        link = reception.link = Link(Dispatcher(self._host.tasks, reception, otherwise=_refuse), is_inbound=True)
        self._accepted[call.channel] = link

        async def write(data: bytes) -> None:
            call.emit(data)

        try:
            call.emit(GREETING)
            await link.serve(write)
        finally:
            del self._accepted[call.channel]

    def feed(self, request: LinkBytes, call: Call) -> None:
        if link := self._accepted.get(call.channel):
            link.feed(request.data)

    async def welcome(self, hello: Hello, link: Link, pinned: str, *, has_shell: bool) -> Welcome:
        nodes = {node_id: peer.node for node_id, peer in self.peers.items()}
        node_id = self._known.name_caller(hello, nodes, pinned, has_shell=has_shell)
        if node_id not in self.peers:
            await self._host.ask(AddNode(Node(node_id)))  # the registry tells us of it before it answers
        if node_id not in self.peers:
            raise Interrupted("the node was removed just now")
        link.dispatch = self._serving(node_id)
        self.peers[node_id].use(link)
        return Welcome(self._known.machine, node_id)


class _Reception:
    """All that a link can do before it has a name."""

    link: Link

    def __init__(self, switchboard: Switchboard, pinned: str, has_shell: bool) -> None:
        self._switchboard, self._pinned, self._has_shell = switchboard, pinned, has_shell
        self._has_spoken = False

    @handles(Hello)
    async def hello(self, hello: Hello) -> Welcome:
        if self._has_spoken:
            raise BadRequest("a link says hello once")
        self._has_spoken = True
        return await self._switchboard.welcome(hello, self.link, self._pinned, has_shell=self._has_shell)


def _refuse(_op: str, _payload: Raw, call: Call) -> None:
    call.fail(BadRequest("a link starts with hello"))
