"""Proof for a message that goes back as the result of the session's own MCP call."""

from pathlib import Path

import anyio

from axiowl.core.messages import TOOL_RESULT
from axiowl.providers.claude.catalog import Catalog
from axiowl.providers.claude.posting import FLUSH_SECONDS
from axiowl.providers.edge import Attempt
from axiowl.providers.records import Tail, json_object, lines_containing, pauses, size_of


async def confirm_returned(catalog: Catalog, attempt: Attempt) -> None:
    session_id, needle = attempt.message.session_id, attempt.message.message_id.encode()
    tail: Tail | None = None
    quiet_since: float | None = None
    async for _ in pauses(first=0.02):
        now = anyio.current_time()
        holders = catalog.holders_of(session_id)
        is_working = any(holder.status in ("busy", "waiting") for _, holder in holders)
        quiet_since = None if is_working else quiet_since or now
        is_over = quiet_since is not None and now - quiet_since > FLUSH_SECONDS
        if not tail and (path := catalog.transcript(session_id)):
            tail = Tail(path, max(0, size_of(path) - 2**18))
        if tail and any(needle in line and _is_shown(line, needle) for line in tail.read()):
            break
        if is_over:
            if not tail:
                return
            if await anyio.to_thread.run_sync(is_in_a_result, tail.path, needle):
                break
            attempt.defer("the call that was to return it ended without it", retry_in=0)
            return
    attempt.seen(TOOL_RESULT, "its id is in a tool result in the transcript")


def is_in_a_result(transcript: Path, needle: bytes) -> bool:
    """A subagent's calls look like its session's, but it keeps a transcript of its own."""
    paths = [transcript, *transcript.with_suffix("").glob("subagents/**/*.jsonl")]
    return any(_is_shown(line, needle) for path in paths for line in lines_containing(path, needle))


def _is_shown(line: bytes, needle: bytes) -> bool:
    """Beside what the model is shown, a row may keep the raw result of which Claude cut that."""
    row = json_object(line)
    return row.get("type") in ("user", "attachment") and needle.decode() in str(row.get("message") or row)
