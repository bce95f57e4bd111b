"""All that one node can ask of another. A change that an older node would misread needs a new `link.PROTOCOL`."""

from typing import Annotated

from msgspec import Meta, Struct

from axiowl.core.agents import Session
from axiowl.core.calls import Request
from axiowl.core.limits import LABEL_CHARACTERS
from axiowl.core.messages import IfClosed, Receipt, State
from axiowl.core.progress import Stage
from axiowl.core.relaying import Roster

Label = Annotated[str, Meta(max_length=LABEL_CHARACTERS)]

# The stages that the sending node does not log for itself when it learns the state.
SHARED_STAGES = frozenset(
    {
        "accepted",
        "sender_resolved",
        "target_resolved",
        "route_resolved",
        "delivery_worker_handoff_started",
        "delivery_worker_handoff_failed",
        "provider_write_started",
        "delivery_interrupted",
        "released",
    }
)


class Welcome(Struct, frozen=True):
    machine: Label
    known_as: Label  # what the caller's agents are suffixed with there


class Hello(Request[Welcome], frozen=True):
    """The first call of the node that opened the link."""

    name: Label
    machine: Label  # public, and so only good for noticing mistakes
    token: Annotated[str, Meta(min_length=32, max_length=64)]  # told to this node alone


class Update(Struct, frozen=True, array_like=True, gc=False):
    """A message's progress on the node that holds its target, which has stored it or refused it."""

    state: State
    seen: bool
    settled: bool
    waiting_for: str
    error: str
    method: str
    evidence: str
    lost: str
    stages: list[Stage]  # logged since the last update

    @classmethod
    def of(cls, receipt: Receipt, stages: list[Stage]) -> "Update":
        lost = receipt.detail if receipt.degraded else ""
        texts = receipt.waiting_for or "", receipt.error or "", receipt.method_used or "", receipt.evidence or ""
        return cls(receipt.state, receipt.seen_in_conversation, receipt.settled, *texts, lost or "", stages)


class Offer(Request[Update | None], frozen=True):
    """Streams updates until the message is settled."""

    message_id: Annotated[str, Meta(min_length=36, max_length=36)]
    to: str
    body: bytes
    sender: Session | None = None
    run_id: str = ""
    reply_to: str = ""
    is_proven_reply: bool = False
    hops: Annotated[int, Meta(ge=0, le=2**31)] = 1
    strict: bool = False
    if_closed: IfClosed = "resume"


class Inquire(Request[Update | None], frozen=True):
    """Streams like `Offer`. None if the message never arrived."""

    message_id: Label


class Retract(Request[bool], frozen=True):
    message_id: Label


class AskRoster(Request[Roster], frozen=True):
    name: Label = ""
