"""`axiowl mcp-server`."""

from axiowl.cli.command import Parameter, UsageError, command
from axiowl.cli.output import Output
from axiowl.mcp.shim import Shim
from axiowl.system.paths import Layout


@command(
    "mcp-server",
    Parameter("mailbox", "--mailbox", metavar="NAME", help="For a host with no edge: send and read as this mailbox."),
)
def mcp_server(_: Output, *, mailbox: str | None) -> None:
    """Speak MCP on standard input and output. `axiowl install` has your agents run this."""
    if mailbox is not None and not mailbox.strip():
        raise UsageError("--mailbox needs a name")
    Shim(Layout(), mailbox or "").run()
