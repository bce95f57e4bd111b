"""What one transcript row proves about one message."""

from typing import Any, Literal

from axiowl.providers.claude.inbox import CLOSING_TAG

Meaning = Literal["", "held", "queued", "in-turn", "unexplained"]


def meaning_of(row: dict[str, Any], message_id: str) -> Meaning:
    """`unexplained` is the id in the conversation, in a row of no known shape: it may have been read."""
    kind, attachment = row.get("type"), row.get("attachment")
    if kind == "system":  # its preview is too short to tell which message
        return "held" if str(row.get("content")).startswith("Held peer message") else ""
    if kind == "queue-operation":
        return "queued" if row.get("operation") == "enqueue" and _carries(row.get("content"), message_id) else ""
    if kind not in ("user", "attachment") or "toolUseResult" in row:
        return ""
    # A message that starts a turn is a `user` row; in mid-turn it is an attachment.
    carrier = attachment if isinstance(attachment, dict) else row
    origin = carrier.get("origin")
    author = origin.get("kind") if isinstance(origin, dict) else None
    if _carries([carrier.get("prompt"), carrier.get("message")], message_id):
        return "in-turn" if author == "peer" else "unexplained"
    return "" if author in ("peer", "human") else "unexplained"


def _carries(content: object, message_id: str) -> bool:
    """Whether an envelope ends with the line that holds this id.

    A body that quotes the id cannot pass for it, because Claude escapes the tag in bodies. The frame's
    id would not do: a process with no terminal merges queued messages, and keeps the first id only.
    """
    if isinstance(content, str):
        return any(message_id in text.rpartition("\n")[2] for text in content.split(CLOSING_TAG)[:-1])
    parts = content.values() if isinstance(content, dict) else content if isinstance(content, list) else ()
    return any(_carries(part, message_id) for part in parts)
