"""What a thread's rollout file proves. Such a file may be huge, so it is searched from its end."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from axiowl.providers.prompts import Prompts
from axiowl.providers.records import json_object, lines_containing

OURS = "axiowl-"  # opens the client id of every message that we queue
# "starting": a turn has begun, and its prompt is not recorded yet.
Turn = Literal["starting", "running", "over", "aborted"]
Returned = Literal["whole", "cut", "absent"]

_TURNS: dict[str, Turn] = {
    "task_started": "starting",
    "UserMessage": "running",
    "task_complete": "over",
    "turn_aborted": "aborted",
}
_MARKS = tuple(f'"{kind}"'.encode() for kind in _TURNS)
_HEAD = 400  # a record's kind is within this many bytes of its start
_RECENT = 8 << 20


def _payload(line: bytes) -> dict[str, Any]:
    return _content(json_object(line))


def _content(record: dict[str, Any]) -> dict[str, Any]:
    """The record's payload, or the item that it completes."""
    payload = record.get("payload")
    if isinstance(payload, dict) and payload.get("type") == "item_completed":
        payload = payload.get("item")
    return payload if isinstance(payload, dict) else {}


def our_message_ids(lines: Iterable[bytes]) -> Iterator[str]:
    """Of the messages that these lines show entering a turn."""
    for line in lines:
        if f'"{OURS}'.encode() in line and (item := _payload(line)).get("type") in ("UserMessage", "user_message"):
            client_id = str(item.get("client_id"))
            if client_id.startswith(OURS):
                yield client_id.removeprefix(OURS)


def entered(path: Path, message_id: str) -> bool | None:
    """Whether the message is in the conversation. None if the file proves neither."""
    lines = list(lines_containing(path, message_id.encode()))
    if message_id in our_message_ids(lines):
        return True
    in_doubt = any(not (payload := _payload(line)) or payload.get("role") == "user" for line in lines)
    return None if in_doubt or not path.exists() else False


def turn_change(line: bytes) -> Turn | None:
    head = line[:_HEAD]
    return _TURNS.get(str(_payload(line).get("type"))) if any(mark in head for mark in _MARKS) else None


def last_turn(path: Path) -> Turn:
    return next(filter(None, map(turn_change, lines_containing(path, b'"event_msg"'))), "over")


def _typed_at(record: dict[str, Any]) -> str:
    item = _content(record)
    is_typed = item.get("type") == "UserMessage" and not str(item.get("client_id")).startswith(OURS)
    return str(record.get("timestamp")) if is_typed else ""


person_spoke_at = Prompts(b'"UserMessage"', _typed_at).person_spoke_at


def returned(path: Path, message_id: str) -> Returned:
    """Whether the result of one of our tools has put the message before the model."""
    for line in lines_containing(path, message_id.encode(), within_last=_RECENT):
        payload = _payload(line)
        if _is_output(payload):
            return _shown(payload)
        # In code mode a script gets the result, and may print only a part of it, such as the body.
        is_to_script = payload.get("type") == "McpToolCall" and str(payload.get("id")).startswith("exec-")
        if is_to_script and (output := _script_output_after(path, line)):
            return _shown(output)
    return "absent"


def _is_output(payload: dict[str, Any]) -> bool:
    return str(payload.get("type")).endswith("_call_output")


def _shown(output: dict[str, Any]) -> Returned:
    """Codex drops the middle of a long tool result."""
    return "cut" if " truncated…" in str(output.get("output")) else "whole"


def _script_output_after(path: Path, call: bytes) -> dict[str, Any] | None:
    """What the script printed on completing, if that came in the same turn as its call."""
    output = None
    for line in lines_containing(path, b'"payload"', within_last=_RECENT):
        if line == call:
            return output
        if turn_change(line) in ("over", "aborted"):
            output = None
        elif b"Script completed" in line[:_HEAD] and _is_output(payload := _payload(line)):
            output = payload
    return None
