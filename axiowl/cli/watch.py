"""`axiowl watch`."""

import sys

from axiowl.cli.command import UsageError, command
from axiowl.cli.output import Output
from axiowl.system.paths import Layout
from axiowl.transports.caller import call


@command("watch")
def watch(output: Output) -> None:
    """A live view of agents, messages and your inbox, where you can answer, cancel and release."""
    if output.json or not sys.stdout.isatty():
        raise UsageError("the live view needs a terminal; in a pipe, use `axiowl log --follow --json`")
    call("status", {})  # a service that cannot start is explained before the screen is taken
    from axiowl.watch.app import Watch

    Watch(Layout()).run()
