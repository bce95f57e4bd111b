"""`axiowl delivery-worker`."""

import hashlib
import os
from typing import Literal

import msgspec

from axiowl.cli.command import ACCEPTED, NOT_ACCEPTED, Parameter, command
from axiowl.cli.output import Output, to_json
from axiowl.cli.receipts import exit_code
from axiowl.core.errors import AxiOwlError
from axiowl.core.ids import as_uuid
from axiowl.core.limits import MCP_LINE_BYTES
from axiowl.transports.caller import Caller


class _Request(msgspec.Struct, forbid_unknown_fields=True):
    type: Literal["delivery_worker_request"]
    to: str
    body: str
    sender: str = msgspec.field(name="from")
    message_id: str = ""
    run_id: str = ""
    reply_to: str = ""
    strict: bool = False
    if_closed: Literal["resume", "wait"] = "resume"


@command(
    "delivery-worker",
    Parameter("path", "--request", required=True, metavar="FILE", help="A JSON file of type delivery_worker_request."),
    Parameter("validate_only", "--validate-only", kind=bool, help="Check it, send nothing, and keep the file."),
)
def delivery_worker(_: Output, *, path: str, validate_only: bool) -> int:
    """Deliver the message in a request file, print the edge's result as JSON, and remove the file.

    The file: {"type": "delivery_worker_request", "to": "Reviewer", "from": "me", "body": "Hello"}, and
    optionally message_id, run_id, reply_to, strict and if_closed.
    """
    with Caller() as caller:
        try:
            request, identity = _read(path)
        except (OSError, UnicodeDecodeError, msgspec.DecodeError, RecursionError, AxiOwlError) as error:
            reason = f"cannot use the request file {path}: {error}; see `axiowl delivery-worker --help`"
            caller.call("note_bad_request_file", {"reason": reason})
            _print({"state": "rejected", "error": reason})
            return NOT_ACCEPTED
        send = msgspec.structs.asdict(request)
        send |= {"body": request.body.encode(), "message_id": request.message_id or identity, "wait": "provider"}
        receipt = caller.call("validate", {"send": send}) if validate_only else caller.call("send", send)
    if validate_only:
        _print({**receipt, "state": "rejected" if receipt["error"] else "validated"})
        return NOT_ACCEPTED if receipt["error"] else ACCEPTED
    _print(receipt)
    if receipt["accepted_by_axiowl"]:
        os.unlink(path)
    return exit_code(receipt, "provider")


def _read(path: str) -> tuple[_Request, str]:
    """Also an id for this very file, so that running it again after a crash does not send it twice."""
    with open(path, encoding="utf-8-sig") as file:
        text, status = file.read(MCP_LINE_BYTES + 1), os.fstat(file.fileno())
    if len(text) > MCP_LINE_BYTES:
        raise AxiOwlError(f"it is over the limit of {MCP_LINE_BYTES:,} characters")
    identity = hashlib.sha256(f"{status.st_ino} {status.st_mtime_ns} {text}".encode()).digest()
    return msgspec.json.decode(text, type=_Request), as_uuid(identity)


def _print(receipt: dict[str, object]) -> None:
    result = {
        name: receipt.get(name) for name in ("message_id", "provider", "state", "method_used", "evidence", "error")
    }
    flags = {"accepted": bool(receipt.get("accepted_by_provider")), "degraded": bool(receipt.get("degraded"))}
    print(to_json({"type": "delivery_worker_result", **result, **flags}), flush=True)
