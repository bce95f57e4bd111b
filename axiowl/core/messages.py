"""A message as the store keeps it, and as its sender and its reader are shown it."""

import time
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from axiowl.core.clock import timestamp

State = Literal[
    "rejected",
    "accepted_by_axiowl",
    "accepted_by_live_upstream_relay",
    "accepted_by_provider",
    "degraded",
    "unknown",
    "failed",
]
# What AxiOwl still has to do. A state says what is proven; a phase never shows in a receipt.
Phase = Literal[
    "queued",  # certainly not with the provider
    "gated",  # set aside until a person releases it
    "attempting",  # the provider may have it; later mail for that target waits
    "watching",  # handed over; the edge looks for further proof
    "settled",
]
IfClosed = Literal["resume", "wait"]

SYSTEM_SENDER = "axiowl"  # the sender id of failure notices
TOOL_RESULT = "tool_result"  # the method of a message returned by the recipient's own MCP call


class Message(Struct, frozen=True, kw_only=True, array_like=True, gc=False):
    """Everything but the body. Both ends are copied in, so that it outlives their rows."""

    message_id: str
    created_at: float
    seq: int = 0
    run_id: str = ""
    idempotency_key: str = ""
    reply_to: str = ""
    sender_id: str = ""
    sender_name: str = ""
    sender_address: str = ""
    sender_provider: str = ""
    sender_session_id: str = ""
    sender_node_id: str = ""
    sender_cwd: str = ""
    sender_reachable: bool = True
    sender_permissions: str = ""
    target_id: str = ""
    target_name: str = ""
    target_address: str = ""
    provider: str = ""
    session_id: str = ""
    node_id: str = ""
    cwd: str = ""
    strict: bool = False
    if_closed: IfClosed = "resume"
    body_bytes: int = 0
    body_sha256: str = ""
    hops: int = 0
    is_proven_reply: bool = False
    reply_id: str = ""
    # From here on, delivery's progress.
    state: State = "accepted_by_axiowl"
    phase: Phase = "queued"
    waiting_for: str = ""
    error: str = ""
    method: str = ""
    evidence: str = ""
    lost: str = ""
    seen: bool = False
    released: bool = False
    attempts: int = 0
    drops: int = 0
    attempted_at: float = 0.0
    unread: bool = False
    read_key: str = ""  # the MCP call that returned it, so that a repeat of that call can too

    @property
    def with_provider(self) -> bool:
        return self.state in ("accepted_by_provider", "degraded")


def as_tool_result(message: Message) -> Message:
    """The message, handed to its recipient's own MCP call instead of going through an edge."""
    evidence = "returned as the result of the session's own MCP call"
    return replace(
        message,
        state="unknown",
        phase="watching",
        waiting_for="",
        method=TOOL_RESULT,
        evidence=evidence,
        attempted_at=time.time(),
    )


class Letter(Struct, frozen=True, kw_only=True):
    """A message as its recipient reads it."""

    message_id: str
    sender: str = field(name="from")
    from_address: str
    to: str
    body: str
    created_at: str
    run_id: str | None
    reply_to: str | None

    @classmethod
    def of(cls, message: Message, body: str) -> "Letter":
        return cls(
            message_id=message.message_id,
            sender=message.sender_name,
            from_address=message.sender_address,
            to=message.target_name,
            body=body,
            created_at=timestamp(message.created_at),
            run_id=message.run_id or None,
            reply_to=message.reply_to or None,
        )


class Receipt(Struct, frozen=True, kw_only=True):
    """What is proven about one message."""

    message_id: str
    run_id: str | None
    state: State
    accepted_by_axiowl: bool
    accepted_by_provider: bool
    seen_in_conversation: bool
    replied: bool
    settled: bool  # AxiOwl has nothing left to try or to watch for
    sender: str | None = field(name="from")
    to: str | None
    to_address: str | None
    provider: str | None
    waiting_for: str | None
    error: str | None
    detail: str | None
    degraded: bool
    method_used: str | None
    evidence: str | None
    reply_message_id: str | None
    reply: Letter | None

    @classmethod
    def of(cls, message: Message, reply: Letter | None = None) -> "Receipt":
        return cls(
            message_id=message.message_id,
            run_id=message.run_id or None,
            state=message.state,
            accepted_by_axiowl=message.state != "rejected",
            accepted_by_provider=message.with_provider,
            seen_in_conversation=message.seen,
            replied=bool(message.reply_id),
            settled=message.phase == "settled",
            sender=message.sender_name or None,
            to=message.target_name or None,
            to_address=message.target_address or None,
            provider=message.provider or None,
            waiting_for=message.waiting_for or None,
            error=message.error or None,
            detail="axiowl_receipt_only" if message.state == "accepted_by_axiowl" else message.lost or None,
            degraded=message.state == "degraded",
            method_used=message.method or None,
            evidence=message.evidence or None,
            reply_message_id=message.reply_id or None,
            reply=reply,
        )
