"""`axiowl receipt`, `cancel` and `release`."""

from axiowl.cli import sending
from axiowl.cli.command import Parameter, command
from axiowl.cli.output import Output
from axiowl.cli.receipts import exit_code, receipt_text
from axiowl.transports.caller import Caller, call

_ID = Parameter("message_id", required=True, metavar="ID", help="A message's id, or its first characters.")


@command("receipt", _ID, sending.WAIT, sending.TIMEOUT)
def receipt(output: Output, *, message_id: str, wait: str | None, timeout: float | None) -> int:
    """Show what is proven about a message by now. The exit codes are those of `send`."""
    request = {"message_id": message_id, "wait": wait or "", "timeout": sending.seconds(timeout)}
    with Caller() as caller:
        (found,) = sending.final_receipts(output, caller, "get_receipt", [request])
    output.show(found, receipt_text(found, wait))
    return exit_code(found, wait)


@command("cancel", _ID)
def cancel(output: Output, *, message_id: str) -> None:
    """Withdraw a message that is still waiting."""
    withdrawn = call("cancel", {"message_id": message_id})
    output.show(withdrawn, f"Message {withdrawn['message_id']} to {withdrawn['to']} was withdrawn before delivery.")


@command(
    "release",
    Parameter("subject", required=True, metavar="NAME|ID", completes="agent", help="An agent, or a held message."),
)
def release(output: Output, *, subject: str) -> None:
    """Let an agent send again after the loop guard stopped it, or let a message held for you go."""
    result = call("release", {"subject": subject})
    what = (
        "Message {} is on its way." if result["released"] == "message" else "{} may send again; its chain starts anew."
    )
    output.show(result, what.format(result["subject"]))
