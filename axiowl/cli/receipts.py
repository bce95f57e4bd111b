"""Receipts and letters for people, and the exit code that a receipt earns."""

from __future__ import annotations

from axiowl.cli.command import ACCEPTED, DELIVERY_FAILED, NOT_ACCEPTED, NOT_PROVEN
from axiowl.system.paths import Layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Fields = dict[str, Any]

_BOUNDARY = "Receipt boundary: provider delivery, provider wake-up, and provider reply are not implied."


def exit_code(receipt: Fields, wait: str | None) -> int:
    if not receipt["accepted_by_axiowl"]:
        return NOT_ACCEPTED
    if receipt["state"] == "failed":
        return DELIVERY_FAILED
    is_proven = receipt["replied"] or not wait or (wait == "provider" and receipt["accepted_by_provider"])
    return ACCEPTED if is_proven else NOT_PROVEN


def receipt_text(receipt: Fields, wait: str | None = None) -> str:
    identity = f"Message ID: {receipt['message_id']}"
    if not receipt["accepted_by_axiowl"]:
        return f"Message not accepted: {receipt['error']}\n{identity}"
    facts = [identity, f"Delivery state: {receipt['state']}", f"Provider: {receipt['provider']}"]
    if receipt["state"] == "failed":
        opening = "Message accepted by AxiOwl, but provider delivery failed."
        return "\n".join([opening, *facts, f"Reason: {receipt['error']}"])
    if receipt["state"] == "accepted_by_axiowl" and not receipt["replied"]:
        lines = ["AxiOwl handoff receipt: MCP/CLI request accepted by AxiOwl.", *facts]
        lines += [f"Delivery log: {Layout().delivery_log}", _BOUNDARY]
    else:
        lines = ["Message accepted by AxiOwl.", *facts]
    more = {
        "Evidence": receipt["evidence"],
        "Lost": receipt["detail"] if receipt["degraded"] else None,
        "In the conversation": "yes" if receipt["seen_in_conversation"] else None,
        "Replied": f"yes, in message {receipt['reply_message_id']}" if receipt["replied"] else None,
        "Waiting for": receipt["waiting_for"],
        "Not proven": receipt["error"],
    }
    lines += [f"{label}: {value}" for label, value in more.items() if value]
    if exit_code(receipt, wait) == NOT_PROVEN:
        missing = "No reply came" if wait == "reply" else "The provider did not confirm it"
        lines.append(f"{missing} in time. Do not send it again; follow it with: axiowl trace {receipt['message_id']}")
    if receipt["reply"]:
        lines += ["", letter_text(receipt["reply"])]
    return "\n".join(lines)


def progress_text(receipt: Fields) -> str:
    state = "in the conversation" if receipt["seen_in_conversation"] else receipt["state"]
    reason = f"; waiting for: {receipt['waiting_for']}" if receipt["waiting_for"] else ""
    return f"{receipt['message_id']} to {receipt['to']}: {state}{reason}"


def letter_text(letter: Fields) -> str:
    about = [letter["created_at"][:19] + "Z", f"id {letter['message_id']}"]
    about += [f"reply to {letter['reply_to']}"] if letter["reply_to"] else []
    return f"Message from {letter['from']} ({', '.join(about)})\n{letter['body']}"
