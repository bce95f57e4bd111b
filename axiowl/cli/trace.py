"""`axiowl trace`."""

from contextlib import closing

import msgspec

from axiowl import telling
from axiowl.cli.command import Parameter, UsageError, command
from axiowl.cli.output import Output
from axiowl.core.errors import AxiOwlError
from axiowl.core.messages import Receipt
from axiowl.history import Filter, History, Trace
from axiowl.system.paths import Layout


@command(
    "trace",
    Parameter("message_id", metavar="ID", help="A message's id, or its first characters."),
    Parameter("last", "--last", kind=bool, help="The newest message."),
    Parameter("run_id", "--run-id", metavar="ID", help="Every message of this run."),
)
def trace(output: Output, *, message_id: str | None, last: bool, run_id: str | None) -> None:
    """Where is my message? Its stages, what is proven, what is not, and what to try next."""
    if bool(message_id) + last + bool(run_id) != 1:
        raise UsageError("give a message's id, or --last, or --run-id")
    with closing(History(Layout())) as history:
        if run_id:
            messages = history.newest(Filter(run_id=run_id), -1)
            if not messages:
                raise AxiOwlError(f"no message has the run id {run_id!r}; `axiowl log` lists the ones that are kept")
        else:
            messages = [history.find(message_id) if message_id else history.last()]
        traces = history.traces(messages, run_id or messages[0].message_id)
    data = [_as_data(each) for each in traces]
    texts = (
        "\n".join([telling.heading(each.message), *telling.timeline(each), *telling.verdict(each)]) for each in traces
    )
    output.show(data if run_id else data[0], "\n\n".join(texts))


def _as_data(trace: Trace) -> object:
    receipt = msgspec.to_builtins(Receipt.of(trace.message))
    return {**receipt, **msgspec.to_builtins({"stages": trace.steps, "diagnosis": trace.diagnosis})}
