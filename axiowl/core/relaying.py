"""What the service and its edge for other machines say to each other. Neither clients nor nodes can send these."""

from msgspec import Struct

from axiowl.core.agents import Node, Session
from axiowl.core.calls import Request
from axiowl.core.messages import Receipt

# To the edge


class KeepLinks(Request[None], frozen=True):
    """The nodes as they are now. The call lasts while there are any, and so does the edge."""

    nodes: list[Node]


class Roster(Struct, frozen=True):
    sessions: list[Session]
    knows_name: bool = False  # also by an alias or address that only that node has


class AskNode(Request[Roster], frozen=True):
    """Targeted discovery on one node. Fails if the node cannot be reached."""

    node_id: str
    name: str


# From the edge, on behalf of a node


class RosterFor(Request[Roster], frozen=True):
    """The agents of ours that this node may see."""

    node_id: str
    name: str = ""


class FollowRelayed(Request[Receipt | None], frozen=True):
    """Streams the receipts of a message that this node passed to us. None if it never did."""

    node_id: str
    message_id: str


class CancelRelayed(Request[bool], frozen=True):
    node_id: str
    message_id: str


class FollowStages(Request[None], frozen=True):
    """Streams `(message id, stages)` as they are logged, for every message that came from another node."""
