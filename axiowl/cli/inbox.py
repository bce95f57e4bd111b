"""`axiowl inbox`."""

import sys

from axiowl.cli import sending
from axiowl.cli.command import ACCEPTED, NOT_PROVEN, Parameter, command
from axiowl.cli.output import Output, to_json
from axiowl.cli.receipts import letter_text
from axiowl.transports.caller import Caller

_FOREVER = 1e9


@command(
    "inbox",
    Parameter("name", default="me", metavar="NAME", completes="agent", help="The mailbox."),
    Parameter("wait", "--wait", kind=bool, help="If there is no message, wait for one."),
    Parameter("include_read", "--all", kind=bool, help="Also show messages that were read before."),
    Parameter("timeout", "--timeout", kind=float, metavar="SECONDS", help="Stop waiting then, with exit code 4."),
)
def inbox(output: Output, *, name: str, wait: bool, include_read: bool, timeout: float | None) -> int:
    """Print a mailbox's unread messages, oldest first, and mark them read."""
    request = {"name": name, "include_read": include_read, "wait": sending.seconds(timeout, _FOREVER) if wait else 0}
    count, page = 0, {"more": True, "last_seq": 0, "mailbox": name}
    if wait:
        output.progress(f"Waiting for a message to {name}; Ctrl-C stops.")
    with Caller() as caller:
        while page["more"]:
            loan = caller.start(
                "read_inbox", {**request, "after_seq": page["last_seq"], **({"wait": 0} if count else {})}
            )
            answer = caller.next()[2]
            caller.let_run(loan)
            page, letters = answer, answer["letters"]
            if output.json:  # one array, a page at a time
                items = ", ".join(map(to_json, letters))
                sys.stdout.write(f"{'[' if not count else ', ' if letters else ''}{items}{'' if page['more'] else ']'}")
                print(end="" if page["more"] else "\n", flush=True)
            else:
                output.say("\n" * bool(count and letters) + "\n\n".join(map(letter_text, letters)))
            count += len(letters)
            if letters:
                caller.call("mark_read", {"message_ids": [letter["message_id"] for letter in letters]})
    if not count:
        output.say(f"No {'' if include_read else 'unread '}messages for {page['mailbox']}.")
    return NOT_PROVEN if wait and not count else ACCEPTED
