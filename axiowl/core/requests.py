"""What clients can ask of the service."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from axiowl.core.agents import Node, Session
from axiowl.core.calls import Request
from axiowl.core.hosts import Check, HostCall, Place
from axiowl.core.limits import WAIT_SECONDS
from axiowl.core.messages import IfClosed, Letter, Receipt

Until = Literal["", "provider", "reply", "settled"]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]

# Messages


class Relayed(Struct, frozen=True):
    """What another node vouches for about a message that it passes to us."""

    node_id: str
    sender: Session | None
    hops: int = 0
    is_proven_reply: bool = False


class Send(Request[Receipt], frozen=True):
    """With `wait`, each change of the receipt is streamed before the last one is returned."""

    to: str = ""
    body: bytes = b""
    sender: str = ""  # as typed after --from
    from_node: str = ""
    host: HostCall | None = None
    relayed: Relayed | None = None
    message_id: str = ""  # chosen by the client, so that it can repeat the request safely
    run_id: str = ""
    reply_to: str = ""
    idempotency_key: str = ""
    strict: bool = False
    if_closed: IfClosed = "resume"
    wait: Until = ""
    timeout: Seconds = WAIT_SECONDS
    claim_reply: bool = False  # the reply is returned here instead of being delivered


class GetReceipt(Request[Receipt], frozen=True):
    """An id's first characters will do. With `wait` it streams like `Send`; "settled" waits to the end."""

    message_id: str
    wait: Until = ""
    timeout: Seconds = WAIT_SECONDS


class Validate(Request[Receipt], frozen=True):
    """Screen a send without storing or sending it. The receipt's `error` says why it would be refused."""

    send: Send


class NoteBadRequestFile(Request[None], frozen=True):
    reason: str


class Cancel(Request[Receipt], frozen=True):
    message_id: str


class Released(Struct, frozen=True):
    released: Literal["message", "chain"]
    subject: str


class Release(Request[Released], frozen=True):
    subject: str  # a message's id or an agent's name


class Page(Struct, frozen=True):
    mailbox: str
    letters: list[Letter]
    more: bool = False
    last_seq: int = 0


class ReadInbox(Request[Page], frozen=True):
    """Unread letters are lent: streamed as one page, and kept from other readers until `MarkRead` or
    the end of the call. With `read_key` they are marked at once, and the same key returns them again."""

    name: str = "me"
    host: HostCall | None = None
    include_read: bool = False
    after_seq: int = 0
    wait: Seconds = 0.0
    read_key: str = ""


class MarkRead(Request[None], frozen=True):
    message_ids: list[str]


class Activity(Struct, frozen=True):
    cursor: int
    message_ids: list[str]
    agents_changed: bool
    complete: bool  # False if the caller fell behind or the service restarted: read everything anew


class AwaitActivity(Request[Activity], frozen=True):
    """Returns once something has happened after `cursor`; at once for the first call."""

    cursor: int = 0


# Agents and nodes


class AgentRow(Struct, frozen=True, gc=False):
    agent_id: str
    display_name: str
    aliases: tuple[str, ...]
    provider: str
    provider_session_id: str
    node_id: str
    enabled: bool
    sendable: bool
    source: str
    first_seen_at: str
    last_seen_at: str
    last_verified_at: str
    last_error: str
    address: str
    live: bool
    cwd: str
    waiting: int = 0
    oldest_waiting_seconds: float | None = None


class ListAgents(Request[list[AgentRow]], frozen=True):
    include_all: bool = False
    refresh: bool = True  # discover local sessions first
    edges: tuple[str, ...] = ()  # only the rows with one of these as their provider


class WhoAmI(Request[AgentRow], frozen=True):
    host: HostCall


class FindAgent(Request[AgentRow], frozen=True):
    """Resolves a name as a send's target is resolved, sendable or not."""

    name: str


class Discovered(Struct, frozen=True):
    provider: str
    present: bool
    sessions: int = 0
    live: int = 0
    new: int = 0
    problems: tuple[str, ...] = ()
    error: str | None = None


class Discover(Request[list[Discovered]], frozen=True):
    what: str = "all"


class NewAgent(Struct, frozen=True):
    name: str
    provider: str
    session: str = ""
    node: str = ""
    aliases: tuple[str, ...] = ()
    enabled: bool | None = None


class AddAgents(Request[list[AgentRow]], frozen=True):
    """All or none. A row for the same session is updated."""

    agents: list[NewAgent]
    is_import: bool = False  # a name that is unchanged goes on following its provider


class EditAgent(Request[AgentRow], frozen=True):
    name: str
    enabled: bool | None = None
    add_aliases: tuple[str, ...] = ()
    remove_aliases: tuple[str, ...] = ()


class RemoveAgent(Request[AgentRow], frozen=True):
    name: str


class AddNode(Request[Node], frozen=True):
    node: Node


class RemoveNode(Request[Node], frozen=True):
    node_id: str


class ListNodes(Request[list[Node]], frozen=True):
    pass


class Created(Struct, frozen=True):
    agent: AgentRow
    receipt: Receipt


class Create(Request[Created], frozen=True):
    provider: str
    name: str
    cwd: str
    first: Send  # its `to` is filled in


class Renamed(Struct, frozen=True):
    agent: AgentRow
    old_name: str
    provider_renamed: bool
    note: str | None  # why only AxiOwl's own name changed


class Rename(Request[Renamed], frozen=True):
    name: str
    new_name: str


# Providers


class Locate(Request[dict[str, Place]], frozen=True):
    """Record where the providers are, from the caller's environment."""

    env: dict[str, str]


class CheckProvider(Request[list[Check]], frozen=True):
    provider: str


class Hook(Request[bytes], frozen=True):
    """One run of `axiowl hook PROVIDER ...`. The reply is what it prints."""

    provider: str
    arguments: list[str] = []
    stdin: bytes = b""
    env: dict[str, str] = {}
    parent_pid: int = 0


class Attach(Request[str], frozen=True):
    """Start a child ("mcp", or a provider's name) and return the address that it listens on."""

    child: str


# The service


class Health(Struct, frozen=True):
    name: str
    state: Literal["running", "starting", "idle", "restarting", "down"]
    restarts: int = 0
    pid: int | None = None
    last_error: str | None = None


class ServiceStatus(Struct, frozen=True):
    version: str
    pid: int
    endpoint: str
    role: str
    python: str
    actors: list[Health]
    agents: int
    nodes: int
    waiting_messages: int
    store_error: str | None


class Status(Request[ServiceStatus], frozen=True):
    pass


class Stop(Request[None], frozen=True):
    pass
