"""One message in one chat's queue. The host's echo proves that it is queued, and its turn that it was taken up."""

from contextlib import suppress
from datetime import datetime
from typing import Any

import anyio

from axiowl.core.messages import Message
from axiowl.core.progress import Report
from axiowl.providers.edge import Attempt
from axiowl.providers.resume import marker_of
from axiowl.providers.vscode_copilot.chats import ChatState
from axiowl.providers.vscode_copilot.protocol import Connection, HostGone

METHOD = "vscode_agent_host"
_TURN = "the chat's running turn, or an approval in it, to end"
_STALLED = "the person to retry or move on: the chat's last turn ended in an error, which stops its queue"
_FAILURE_SECONDS = 30.0
_REQUEUE_SECONDS = 5.0  # to send a queued message at once, the editor removes it and sends its text anew


async def enqueue(attempt: Attempt, connection: Connection, chat: ChatState) -> None:
    message = {"text": attempt.text, "origin": {"kind": "user"}, **chat.selections}
    queued = {"type": "chat/pendingMessageSet", "kind": "queued", "id": attempt.message.message_id}
    await connection.dispatch(chat.resource, **queued, message=message)


async def follow(attempt: Attempt, connection: Connection, chat: ChatState) -> None:
    """From the host's queue to its turn."""
    queued_id, marker = attempt.message.message_id, marker_of(attempt)

    def report_queued(waiting_for: str) -> None:
        attempt.accepted(METHOD, "the host echoed it into the chat's queue", waiting_for=waiting_for)

    def is_ours(action: dict[str, Any]) -> bool:
        text = str(action.get("message", {}).get("text"))
        return queued_id in (action.get("id"), action.get("queuedMessageId")) or marker in text

    report_queued(_STALLED if chat.is_stalled else _TURN if chat.active_turn else "")
    with anyio.CancelScope() as removed:
        while True:
            match action := await connection.next_action(chat.resource):
                case {"type": "chat/turnStarted"} if is_ours(action):
                    attempt.seen(METHOD, f"chat/turnStarted for it, as turn {action.get('turnId')}")
                    return await _note_early_failure(attempt, connection, chat)
                case {"type": "chat/turnStarted" | "chat/turnResume"}:
                    report_queued(_TURN)
                case {"type": "chat/error", "part": {"resumable": True}}:
                    report_queued(_STALLED)
                case {"type": "chat/turnCancelled"}:
                    report_queued("the person's next prompt, if the stopped turn has paused the chat's queue")
                case {"type": "chat/pendingMessageRemoved"} if is_ours(action):
                    removed.deadline = anyio.current_time() + _REQUEUE_SECONDS
                case {"type": "chat/pendingMessageSet"} if is_ours(action):
                    queued_id, removed.deadline = str(action.get("id")), float("inf")
    return attempt.fail("it was removed from the chat's queue in VS Code; ask its user before sending it again")


async def _note_early_failure(attempt: Attempt, connection: Connection, chat: ChatState) -> None:
    """Such as for want of a login. The chat shows the message and the error, and so should `axiowl trace`."""
    with anyio.move_on_after(_FAILURE_SECONDS), suppress(HostGone):
        while True:
            match await connection.next_action(chat.resource):
                case {"type": "chat/error", "part": {"error": {"errorType": str(kind)}}}:
                    reason = f"its turn ended in an error ({kind}) before any answer; look at that chat"
                    return attempt.report(Report("noted", reason, stage="provider_turn_failed"))
                case {"type": "chat/responsePart" | "chat/toolCallStart" | "chat/turnComplete" | "chat/turnCancelled"}:
                    return None
    return None


async def rejoin(attempt: Attempt, connection: Connection, chat: ChatState) -> bool:
    """Take up an attempt that was cut short. False if the chat certainly does not have the message."""
    marker = marker_of(attempt)
    if turn := next((turn for turn in chat.all_turns if marker in turn.message.text), None):
        attempt.seen(METHOD, f"turn {turn.id} in the host's state of the chat")
    elif any(marker in queued.message.text for queued in chat.pending):
        await follow(attempt, connection, chat)
    elif chat.turns_next_cursor and not _reaches_back_to(chat, attempt.message.attempted_at):
        attempt.give_up("delivery was interrupted, and the host shows only the chat's later turns")
    else:
        return False
    return True


async def withdraw(message: Message, connection: Connection, chat: ChatState) -> bool:
    if all(queued.id != message.message_id for queued in chat.queued_messages):
        return False
    await connection.dispatch(chat.resource, type="chat/pendingMessageRemoved", kind="queued", id=message.message_id)
    taken = (action.fields for action in connection.unread_actions())
    return all(message.message_id not in (each.get("queuedMessageId"), each.get("id")) for each in taken)


def _reaches_back_to(chat: ChatState, moment: float) -> bool:
    try:
        return datetime.fromisoformat(chat.turns[0].started_at).timestamp() < moment
    except (IndexError, ValueError):
        return False
