"""What actors and child processes say to each other. Clients cannot send these."""

from typing import Any, Literal

import msgspec
from msgspec import Raw, Struct

from axiowl.core.agents import Agent, Caller, Findings, Session
from axiowl.core.calls import Request
from axiowl.core.hosts import Check, HostCall, Place
from axiowl.core.messages import Message, Receipt
from axiowl.core.names import Match
from axiowl.core.progress import Stage
from axiowl.core.requests import AgentRow, Discovered, Health, Page, ReadInbox, Until
from axiowl.core.settings import Settings
from axiowl.transports.doors import Doors

# To evidence


class Event(Struct, frozen=True, array_like=True):
    event_type: str
    fields: dict[str, Any] = {}
    at: float = 0.0  # 0 is now


class Trail(Request[None], frozen=True):
    """Records about one message, or with no message id about the service."""

    message_id: str = ""
    run_id: str = ""
    provider: str = ""
    target: str = ""
    session_id: str = ""
    node_id: str = ""
    stages: list[Stage] = []
    events: list[Event] = []
    is_create: bool = False


def trail_of(message: Message, stages: list[Stage], events: list[Event]) -> Trail:
    where = message.provider, message.target_name, message.session_id, message.node_id
    return Trail(message.message_id, message.run_id, *where, stages, events)


class AgentsChanged(Request[None], frozen=True):
    pass


class LogError(Request[str | None], frozen=True):
    pass


# To the registry


class Resolution(Struct, frozen=True):
    sender: Match
    target: Match


class Resolve(Request[Resolution], frozen=True):
    """A sender given as a `session` or a `mailbox` is registered on first use."""

    to: str = ""
    sender: str = ""
    from_node: str = ""
    session: Session | None = None
    mailbox: str = ""
    is_final: bool = False  # a miss comes with the nearest names


class Observe(Request[int], frozen=True):
    """Returns how many rows are new."""

    provider: str
    findings: Findings
    scope: Literal["all", "live", "some"]


class SetName(Request[AgentRow], frozen=True):
    agent_id: str
    name: str
    by_user: bool


class Rows(Request[list[AgentRow]], frozen=True):
    include_all: bool
    edges: tuple[str, ...]


class CountRows(Request[tuple[int, int]], frozen=True):
    """Agents and nodes."""


# To discovery


class Refresh(Request[list[Discovered]], frozen=True):
    providers: tuple[str, ...]
    live_only: bool = False
    max_age: float = 0.0  # a pass this recent will do
    deadline: float = 8.0  # whatever has not answered by then is reported, and goes on


class GetPlace(Request[Place], frozen=True):
    provider: str


# To delivery


class Admit(Request[Receipt], frozen=True):
    """The end of the pipeline: a message to store, or in state `rejected` one to keep a note of."""

    message: Message
    body: str = ""
    stages: list[Stage] = []
    events: list[Event] = []
    mcp_call: dict[str, Any] | None = None  # the fields of its `mcp_inbound_send_receipt` event
    person_spoke_at: float = 0.0
    wait: Until = ""
    timeout: float = 0.0
    claim_reply: bool = False
    target_permissions: str = ""


class Collect(Request[Page], frozen=True):
    reader: Agent
    how: ReadInbox


class Wake(Request[str | None], frozen=True):
    edge: str
    session_id: str
    node_id: str


class ReleaseMessage(Request[str | None], frozen=True):
    """Returns its whole id, or None if there is no such message."""

    message_id: str


class ResetChain(Request[None], frozen=True):
    agent_id: str


class CountWaiting(Request[dict[str, tuple[int, float]]], frozen=True):
    """For each agent id, how many messages have not reached it, and when the oldest was sent."""

    with_unread: bool = False


# To the keeper of child processes


class ToChild(Request[Raw], frozen=True):
    child: str
    name: str
    payload: Raw
    only_if_running: bool = False


def to_child(child: str, request: Request[Any], *, only_if_running: bool = False) -> ToChild:
    return ToChild(child, request.op, Raw(msgspec.msgpack.encode(request)), only_if_running)


class ChildStart(Struct, frozen=True):
    """The first line of a child's standard input."""

    name: str
    token: str
    root: str
    supervisor: str
    doors: Doors
    settings: Settings
    place: Place


class ChildReady(Request[None], frozen=True):
    name: str
    token: str


class ChildHealth(Request[list[Health]], frozen=True):
    pass


# To any child


class Ping(Request[bool], frozen=True):
    """Returns whether a shim or a bridge is connected to it."""


class OpenDoor(Request[str], frozen=True):
    """Returns the address on which it takes shims or bridges."""


# To an edge


class Deliver(Request[None], frozen=True):
    """Streams `Report`s."""

    message: Message
    text: str
    step: Literal["deliver", "recover", "confirm_returned"]


class Withdraw(Request[bool], frozen=True):
    message: Message


class FindSessions(Request[Findings], frozen=True):
    live_only: bool


class Identify(Request[Caller | None], frozen=True):
    call: HostCall


class CreateSession(Request[Session], frozen=True):
    edge: str
    name: str
    cwd: str


class RenameSession(Request[Session], frozen=True):
    session_id: str
    name: str


class CheckEdge(Request[list[Check]], frozen=True):
    pass


class MovePlace(Request[None], frozen=True):
    place: Place
