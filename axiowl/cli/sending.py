"""What the commands that send have in common. This is on the fast path."""

from __future__ import annotations

import os
import sys

from axiowl.cli.command import Parameter, UsageError
from axiowl.cli.output import Output
from axiowl.cli.receipts import progress_text
from axiowl.core.limits import BODY_BYTES, WAIT_SECONDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from axiowl.transports.caller import Caller

BODY = Parameter("body", "--body", metavar="TEXT", help="The message.")
STDIN = Parameter("stdin", "--stdin", kind=bool, help="Read the message from standard input (UTF-8, up to 1 MB).")
SENDER = Parameter("sender", "--from", metavar="AGENT", completes="agent", help="Who it is from; `me` is your mailbox.")
RUN_ID = Parameter("run_id", "--run-id", metavar="ID", help="A label shared by the messages of one piece of work.")
WAIT = Parameter("wait", "--wait", choices=("provider", "reply"), help="Wait for the provider's proof, or for a reply.")
TIMEOUT = Parameter(
    "timeout", "--timeout", kind=float, metavar="SECONDS", help=f"How long to wait (default {WAIT_SECONDS:.0f})."
)


def read_body(body: str | None, stdin: bool) -> bytes:
    """One byte past the limit is enough for the service to refuse it."""
    if stdin and body is not None:
        raise UsageError("give --body or --stdin, not both")
    if stdin:
        return sys.stdin.buffer.read(BODY_BYTES + 1) if sys.stdin else b""
    return os.fsencode(body or "")[: BODY_BYTES + 1]


def seconds(timeout: float | None, default: float = WAIT_SECONDS) -> float:
    if timeout is not None and not 0 <= timeout <= 1e9:
        raise UsageError("--timeout takes a number of seconds, 0 or more")
    return default if timeout is None else timeout


def final_receipts(output: Output, caller: Caller, op: str, requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Make the calls side by side, showing progress. An interrupt leaves the ids on screen."""
    receipts: dict[int, Any] = {caller.start(op, request): None for request in requests}
    left, shown = len(receipts), set()
    try:
        while left:
            call_id, is_last, receipts[call_id] = caller.next()
            left -= is_last
            if not is_last and (line := progress_text(receipts[call_id])) not in shown:
                shown.add(line)
                output.progress(line)
    except BaseException:
        for request, receipt in zip(requests, receipts.values(), strict=True):
            fate = "was accepted and stays on its way" if receipt else "may have been accepted"
            if op == "send" and (caller.has_connected and (not receipt or receipt["accepted_by_axiowl"])):
                output.warn(f"Message {request['message_id']} {fate}; see: axiowl receipt {request['message_id']}")
        raise
    return list(receipts.values())


def mark_replies_read(caller: Caller, receipts: list[dict[str, Any]]) -> None:
    """Once printed, a reply to a mailbox is not news any more."""
    if printed := [receipt["reply"]["message_id"] for receipt in receipts if receipt["reply"]]:
        caller.call("mark_read", {"message_ids": printed})
