"""`axiowl create` and `axiowl rename`."""

import os

from axiowl.cli import sending
from axiowl.cli.command import Parameter, command
from axiowl.cli.listing import agent_line
from axiowl.cli.output import Output
from axiowl.cli.receipts import exit_code, receipt_text
from axiowl.core.ids import new_message_id
from axiowl.transports.caller import Caller, call


@command(
    "create",
    Parameter("provider", "--provider", required=True, completes="provider", help="Such as codex or claude."),
    Parameter("name", "--name", required=True, help="The new session's name."),
    Parameter("cwd", "--cwd", metavar="DIR", help="Its working folder (default: this one)."),
    sending.SENDER,
    sending.BODY,
    sending.STDIN,
    sending.RUN_ID,
    sending.WAIT,
    sending.TIMEOUT,
)
def create(
    output: Output,
    *,
    provider: str,
    name: str,
    cwd: str | None,
    sender: str | None,
    body: str | None,
    stdin: bool,
    run_id: str | None,
    wait: str | None,
    timeout: float | None,
) -> int:
    """Create a session with a provider, and send it its first message. Waits for the provider's proof."""
    first = {"body": sending.read_body(body, stdin), "sender": sender or "", "run_id": run_id or ""}
    first["message_id"] = new_message_id()
    follow = {"message_id": first["message_id"], "wait": wait or "provider", "timeout": sending.seconds(timeout)}
    folder = os.path.abspath(os.path.expanduser(cwd or "."))
    with Caller() as caller:
        caller.call("locate", {"env": dict(os.environ)})
        output.progress(f"Creating {name}...")
        agent = caller.call("create", {"provider": provider, "name": name, "cwd": folder, "first": first})["agent"]
        output.say(f"Created: {agent_line(agent)} | session={agent['provider_session_id']}")
        (receipt,) = sending.final_receipts(output, caller, "get_receipt", [follow])
        output.show({**receipt, "agent": agent}, receipt_text(receipt, wait or "provider"))
        sending.mark_replies_read(caller, [receipt])
    return exit_code(receipt, wait or "provider")


@command(
    "rename",
    Parameter("agent", required=True, metavar="AGENT", completes="agent", help="A name, alias or address."),
    Parameter("new_name", required=True, metavar="NEW", help="Its new name."),
)
def rename(output: Output, *, agent: str, new_name: str) -> None:
    """Rename a session, in its provider too where that can be done. The old name goes on working."""
    result = call("rename", {"name": agent, "new_name": new_name})
    lines = [f"Renamed {result['old_name']}: {agent_line(result['agent'])}"]
    if result["provider_renamed"]:
        lines.append("The provider's records show the new name.")
    elif result["note"]:
        lines.append(f"Only AxiOwl's own name changed: {result['note']}")
    output.show(result, "\n".join(lines))
