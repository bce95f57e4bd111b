"""`axiowl send`."""

from axiowl.cli import sending
from axiowl.cli.command import Parameter, UsageError, command
from axiowl.cli.output import Output
from axiowl.cli.receipts import exit_code, receipt_text
from axiowl.core.ids import new_message_id, new_run_id
from axiowl.core.limits import RECIPIENTS
from axiowl.transports.caller import Caller


@command(
    "send",
    Parameter(
        "to",
        "--to",
        "--target",
        many=True,
        metavar="AGENT",
        completes="agent",
        help="A name, alias, address or session id. Repeat it for several recipients.",
    ),
    sending.BODY,
    sending.STDIN,
    sending.SENDER,
    Parameter("from_node", "--from-node", metavar="NODE", help="The node that the sender is on."),
    sending.RUN_ID,
    Parameter("strict", "--strict", kind=bool, help="Allow no fallback, and no sender that cannot be answered."),
    Parameter("reply_to", "--reply-to", metavar="ID", help="The message that this one answers."),
    Parameter("key", "--idempotency-key", metavar="KEY", help="Sending again with this key repeats only the receipt."),
    Parameter(
        "if_closed",
        "--if-closed",
        choices=("resume", "wait"),
        default="resume",
        help="Resume a closed session headless, or wait until it is opened.",
    ),
    sending.WAIT,
    sending.TIMEOUT,
)
def send(
    output: Output,
    *,
    to: list[str],
    body: str | None,
    stdin: bool,
    sender: str | None,
    from_node: str | None,
    run_id: str | None,
    strict: bool,
    reply_to: str | None,
    key: str | None,
    if_closed: str,
    wait: str | None,
    timeout: float | None,
) -> int:
    """Send a message, and print a receipt that claims only what is proven.

    Example: axiowl send --to Reviewer --from me --body "Is the build green?" --wait reply

    Exit codes: 0 reached what was asked for, 1 not accepted, 2 usage, 3 delivery failed, 4 not proven in time.
    """
    if len(to) > RECIPIENTS:
        raise UsageError(f"a send takes at most {RECIPIENTS} recipients")
    is_several = len(to) > 1
    targets = list({target.strip().casefold(): target for target in to}.values()) or [""]
    shared = {
        "timeout": sending.seconds(timeout),
        "body": sending.read_body(body, stdin),
        "sender": sender or "",
        "from_node": from_node or "",
        "run_id": run_id or (new_run_id() if is_several else ""),
        "strict": strict,
        "reply_to": reply_to or "",
        "if_closed": if_closed,
        "wait": wait or "",
    }
    requests = [
        {
            **shared,
            "to": target,
            "message_id": new_message_id(),
            "idempotency_key": f"{key} {target.strip().casefold()}" if key and is_several else key or "",
        }
        for target in targets
    ]
    with Caller() as caller:
        receipts = sending.final_receipts(output, caller, "send", requests)
        texts = [receipt_text(receipt, wait) for receipt in receipts]
        if is_several:
            texts = [f"To {target}:\n{text}" for target, text in zip(targets, texts, strict=True)]
            output.show(receipts, "\n\n".join([f"Run ID: {shared['run_id']}", *texts]))
        else:
            output.show(receipts[0], texts[0])
        sending.mark_replies_read(caller, receipts)
    return min(filter(None, (exit_code(receipt, wait) for receipt in receipts)), default=0)
