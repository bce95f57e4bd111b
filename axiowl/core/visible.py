"""What the recipient sees."""

import json

from axiowl.core.messages import SYSTEM_SENDER, Message
from axiowl.core.text import one_line

OPENING = "Message from "  # edges tell a delivered message from a person's prompt by it


def visible_body(message: Message, body: str, tool_name: str) -> str:
    """Every form holds the message id, which is how edges find it in a provider's records."""
    return f"{OPENING}{one_line(message.sender_name)}\n\n{body}\n\n{_closing(message, tool_name)}"


def _closing(message: Message, tool_name: str) -> str:
    if message.sender_id == SYSTEM_SENDER:
        return f"This is notice {message.message_id} from AxiOwl itself. It needs no reply."
    if not message.sender_reachable:
        return (
            "WARNING: THIS SENDER CANNOT BE ANSWERED. AxiOwl has no route back to it, "
            f"so give any answer to your user instead. (Message {message.message_id})"
        )
    call = {"to": message.sender_address, "body": "<full reply>", "receiptForMessageId": message.message_id}
    if message.run_id:
        call["runId"] = message.run_id
    arguments = json.dumps(call, ensure_ascii=False)
    return f"If requested to, respond with this exact MCP tool call:\n{tool_name}({arguments})"


def failure_notice(message: Message) -> str:
    outcome = "was not delivered" if message.state == "failed" else "may not have been delivered"
    return (
        f"Your message {message.message_id} to {message.target_name} {outcome} (state: {message.state}).\n"
        f"Reason: {message.error}\n"
        f"For each step, run: axiowl trace {message.message_id}"
    )
