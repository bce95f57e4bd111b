"""Which chat made an MCP call. Cursor tells only our `preToolUse` hook, so the hook vouches for the call."""

import hmac
import os
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import HostCall
from axiowl.providers.cursor import TICKET
from axiowl.system.files import replace_file

_MATCH_SECONDS = 15.0
_KEPT = 1000


class _Issued(NamedTuple):
    ticket: str
    chat_id: str
    call: tuple[str, str]  # the tool, and the digest of its arguments
    at: float


class Tickets:
    """A ticket is signed, so that a call which the shim repeats after a restart keeps its sender."""

    def __init__(self, key_file: Path) -> None:
        if not key_file.exists():
            replace_file(str(key_file), os.urandom(32), durable=True)
        self._key = key_file.read_bytes()
        self._issued: deque[_Issued] = deque(maxlen=_KEPT)
        self._spent_on: dict[str, tuple[int, str]] = {}

    def issue(self, chat_id: str, tool: str, digest: str) -> str:
        ticket = self._signed(f"{chat_id}.{os.urandom(8).hex()}", tool)
        self._issued.append(_Issued(ticket, chat_id, (tool, digest), time.monotonic()))
        return ticket

    def redeem(self, call: HostCall) -> tuple[str, str] | None:
        """The chat's id and what showed it; None if no hook spoke for this call."""
        ticket = call.stamps.get(TICKET)
        if isinstance(ticket, str) and ticket.isascii():
            genuine = self._signed(ticket.rpartition(".")[0], call.tool)
            if hmac.compare_digest(ticket, genuine) and self._spend(ticket, call):
                return ticket.partition(".")[0], "preToolUse hook ticket"
        # Cursor may not have passed the hook's ticket on.
        matching = [
            each
            for each in self._issued
            if each.call == (call.tool, call.arguments_digest)
            and time.monotonic() - each.at < _MATCH_SECONDS
            and self._spent_on.get(each.ticket) in (None, (call.parent_pid, call.request_id))
        ]
        if len({each.chat_id for each in matching}) > 1:
            raise AxiOwlError(
                "two Cursor chats made this same call at once, so its sender cannot be told; "
                f"call again in {_MATCH_SECONDS:.0f} seconds"
            )
        if not matching:
            return None
        self._spend(matching[0].ticket, call)
        return matching[0].chat_id, "preToolUse hook, matched by the call's arguments"

    def _signed(self, head: str, tool: str) -> str:
        return f"{head}.{hmac.digest(self._key, f'{head} {tool}'.encode(), 'sha256').hex()[:32]}"

    def _spend(self, ticket: str, call: HostCall) -> bool:
        """A ticket serves one request, however often that is repeated."""
        if len(self._spent_on) > 2 * _KEPT:
            del self._spent_on[next(iter(self._spent_on))]
        request = call.parent_pid, call.request_id
        return self._spent_on.setdefault(ticket, request) == request
