"""Where a message is: the strongest fact proven, what is not, whose turn it is, and what to try."""

from msgspec import Struct

from axiowl.core.agents import LOCAL, MAILBOX
from axiowl.core.messages import SYSTEM_SENDER, Message


class Diagnosis(Struct, frozen=True):
    proven: str
    stage: str | None = None  # the first that failed or is still unproven
    has_failed: bool = False
    reason: str | None = None
    layer: str | None = None
    try_next: str | None = None


_REFUSERS = {
    "accepted": ("the request", "axiowl send --help"),
    "sender_resolved": ("the registry", "axiowl list agents"),
    "target_resolved": ("the registry", "axiowl discover all"),
    "route_resolved": ("the route", "axiowl list agents --all"),
}


def diagnose(message: Message, failed_stage: str | None) -> Diagnosis:
    """`failed_stage` is the last stage that the log shows as an error."""
    message_id, reason = message.message_id, message.error or message.waiting_for or None
    edge = (
        f"the {message.provider} edge" if message.node_id == LOCAL else f"the link to {message.node_id}, or that node"
    )
    if message.state == "rejected":
        layer, command = _REFUSERS.get(failed_stage or "", ("the pipeline", "axiowl doctor"))
        if message.error.startswith("loop guard"):
            layer, command = "the loop guard", f"axiowl release {message.sender_address}"
        return Diagnosis("AxiOwl refused it; nothing was sent", failed_stage, True, reason, layer, command)
    if message.reply_id:
        return Diagnosis(f"{message.target_name} replied", try_next=f"axiowl log --conversation {message_id}")
    if message.with_provider:
        return _after_the_provider(message)
    stored, stage = "AxiOwl stored it", "provider_write_succeeded"
    if message.state == "failed":
        is_cancelled = message.error.startswith("cancelled")
        owner, advice = ("a person", None) if is_cancelled else (edge, "axiowl doctor")
        return Diagnosis(f"{stored}, and it was not delivered", "provider_write_failed", True, reason, owner, advice)
    if message.phase == "gated":
        return Diagnosis(stored, stage, False, reason, "the guard against climbing", f"axiowl release {message_id}")
    if (release := f"axiowl release {message_id}") in message.waiting_for:
        return Diagnosis(stored, stage, False, reason, f"the guard against climbing on {message.node_id}", release)
    wait = f"axiowl receipt {message_id} --wait provider"
    if message.state == "unknown":
        command = f"axiowl provider smoke-test --to {message.target_address}" if message.phase == "settled" else wait
        return Diagnosis("it was handed over, with no proof either way", stage, False, reason, edge, command)
    proven = (
        stored if message.state == "accepted_by_axiowl" else f"it is in the outbox of the link to {message.node_id}"
    )
    is_as_asked = not reason or message.if_closed == "wait"
    return Diagnosis(proven, stage, False, reason, edge, wait if is_as_asked else "axiowl doctor")


def _after_the_provider(message: Message) -> Diagnosis:
    wait = f"axiowl receipt {message.message_id} --wait reply"
    if message.provider == MAILBOX:
        proven = f"it is in the mailbox {message.target_name}, {'unread' if message.unread else 'and was read'}"
        layer, command = (
            "whoever reads that mailbox",
            f"axiowl inbox {message.target_address}" if message.unread else wait,
        )
    elif message.method == MAILBOX:
        proven, layer, command = f"it is in a mailbox on {message.node_id}", "whoever reads that mailbox", wait
    elif message.seen:
        proven, layer, command = f"it entered a turn of {message.target_name}", "the recipient's model", wait
    else:
        proven = f"the provider confirmed that {message.target_name} has it"
        reason = message.waiting_for or None
        return Diagnosis(proven, "seen_in_conversation", False, reason, f"the provider ({message.provider})", wait)
    if message.sender_id == SYSTEM_SENDER:
        return Diagnosis(proven)
    return Diagnosis(proven, "reply_received", False, "no reply has named it; it may need none", layer, command)
