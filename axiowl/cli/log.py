"""`axiowl log`."""

from contextlib import closing
from typing import get_args

from axiowl import telling
from axiowl.cli.command import Parameter, UsageError, command
from axiowl.cli.output import Output
from axiowl.core.messages import Message, State
from axiowl.history import Filter, History
from axiowl.system.paths import Layout
from axiowl.transports.caller import Caller

_FOLLOWED = 5000  # messages whose last shown state is remembered


@command(
    "log",
    Parameter(
        "agents", "--agent", many=True, metavar="AGENT", completes="agent", help="To or from it. Twice: between them."
    ),
    Parameter("run_id", "--run-id", metavar="ID", help="Of this run."),
    Parameter(
        "state", "--state", choices=get_args(State), metavar="STATE", help=f"One of {', '.join(get_args(State))}."
    ),
    Parameter("text", "--text", help="Whose body holds this, in any letter case."),
    Parameter(
        "conversation", "--conversation", metavar="ID", help="This message and all that replies tie to it, in full."
    ),
    Parameter("limit", "--limit", "-n", kind=int, default=20, metavar="N", help="How many of the newest."),
    Parameter("full", "--full", kind=bool, help="Whole bodies."),
    Parameter("follow", "--follow", "-f", kind=bool, help="Go on printing changes; with --json, one object a line."),
)
def log(
    output: Output,
    *,
    agents: list[str],
    run_id: str | None,
    state: str | None,
    text: str | None,
    conversation: str | None,
    limit: int,
    full: bool,
    follow: bool,
) -> None:
    """List messages, oldest first, with how far each got."""
    if not 0 <= limit < 2**31 or len(text or "") > 1000:
        raise UsageError("--limit takes a count of 0 or more, and --text at most 1,000 characters")
    layout = Layout()
    with closing(History(layout)) as history, Caller(layout) as service:
        wanted = Filter(tuple(map(history.agent_ids, agents)), run_id=run_id or "", state=state or "", text=text or "")

        def read(count: int) -> list[Message]:
            if conversation:
                return history.by_ids(history.conversation(history.find(conversation)), wanted)
            return history.newest(wanted, count)

        def line(message: Message) -> str:
            return "" if output.json else _line(message, history.body(message), full or bool(conversation))

        if not follow:
            messages = read(limit)
            entries = [history.entry(message) for message in messages] if output.json else None
            output.show(entries, "\n".join(map(line, messages)).rstrip() or "No messages match.")
            return
        activity = service.call("await_activity", {})
        newest = max((message.seq for message in history.newest(Filter(), 1)), default=0)
        messages, shown = read(limit), dict[str, str]()
        while True:
            for message in messages:
                if shown.get(message.message_id) != (word := telling.furthest(message)):
                    shown[message.message_id], newest = word, max(newest, message.seq)
                    output.show(history.entry(message), line(message))
            shown = dict(list(shown.items())[-_FOLLOWED:])
            activity = service.call("await_activity", {"cursor": activity["cursor"]})
            if activity["complete"] and not conversation:
                messages = history.by_ids(activity["message_ids"], wanted)
            else:
                messages = [each for each in read(_FOLLOWED) if each.seq > newest or each.message_id in shown]


def _line(message: Message, body: str, is_full: bool) -> str:
    start = f"{telling.local_time(message.created_at)}  {message.message_id[:8]}  {telling.furthest(message):15}"
    text = body or f"({message.error})"
    if is_full:
        # Indented, so that no body can pass for the start of another message.
        return f"{start}  {telling.between(message)}\n" + "".join(f"    {line}\n" for line in text.splitlines())
    return f"{start}  {telling.between(message)}: {telling.preview(text, 60)}"
