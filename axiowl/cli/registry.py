"""`axiowl registry`."""

from __future__ import annotations

import os

from axiowl.cli.command import Parameter, UsageError, command
from axiowl.cli.listing import agent_line, node_line
from axiowl.cli.output import Output
from axiowl.transports.caller import call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_AGENT = (
    Parameter("agent", metavar="AGENT", completes="agent", help="A name, alias or address."),
    Parameter("name", "--name", metavar="AGENT", completes="agent", help="The same, as an option."),
)


def _one_of(argument: str | None, option: str | None, what: str) -> str:
    if (argument is None) == (option is None):
        raise UsageError(f"name exactly one {what}")
    return argument or option or ""


def _show(output: Output, verb: str, row: dict[str, Any]) -> None:
    output.show(
        row, f"{verb}: {agent_line(row)}" + (f" | aliases={', '.join(row['aliases'])}" if row["aliases"] else "")
    )


@command(
    "registry add-agent",
    Parameter("name", "--name", required=True, help="What to call it."),
    Parameter(
        "provider", "--provider", required=True, help="Its edge: mailbox, codex_cli, claude_code_cli, remote, ..."
    ),
    Parameter("session", "--session", metavar="ID", help="The provider's id for it; on another node, its name there."),
    Parameter("node", "--node", help="The node that it is on, with --provider remote."),
    Parameter("aliases", "--alias", many=True, metavar="NAME", help="Another name for it. May be repeated."),
)
def add_agent(
    output: Output, *, name: str, provider: str, session: str | None, node: str | None, aliases: list[str]
) -> None:
    """Add a mailbox, or name a session yourself. Discovery never changes what you set here."""
    agent = {"name": name, "provider": provider, "session": session or "", "node": node or "", "aliases": aliases}
    (row,) = call("add_agents", {"agents": [agent]})
    _show(output, "Registered", row)
    from axiowl.providers.table import EDGE_NAMES

    if row["provider"] not in EDGE_NAMES:
        output.warn(
            f"No edge is called {row['provider']!r}, so mail to it will fail. There are: {', '.join(EDGE_NAMES)}"
        )


@command("registry remove-agent", *_AGENT)
def remove_agent(output: Output, *, agent: str | None, name: str | None) -> None:
    """Remove a row. A session that its provider still has is found again; disable it instead."""
    _show(output, "Removed", call("remove_agent", {"name": _one_of(agent, name, "agent")}))


@command("registry enable", *_AGENT)
def enable(output: Output, *, agent: str | None, name: str | None) -> None:
    """Let an agent be messaged again."""
    _show(output, "Enabled", call("edit_agent", {"name": _one_of(agent, name, "agent"), "enabled": True}))


@command("registry disable", *_AGENT)
def disable(output: Output, *, agent: str | None, name: str | None) -> None:
    """Refuse messages to an agent, and leave it out of lists."""
    _show(output, "Disabled", call("edit_agent", {"name": _one_of(agent, name, "agent"), "enabled": False}))


@command(
    "registry alias",
    Parameter("agent", required=True, metavar="AGENT", completes="agent", help="A name, alias or address."),
    Parameter("aliases", required=True, many=True, metavar="ALIAS...", help="Other names for it."),
    Parameter("remove", "--remove", kind=bool, help="Take these aliases away instead."),
)
def alias(output: Output, *, agent: str, aliases: list[str], remove: bool) -> None:
    """Give an agent more names."""
    _show(
        output, "Updated", call("edit_agent", {"name": agent, "remove_aliases" if remove else "add_aliases": aliases})
    )


@command("registry import", Parameter("file", required=True, metavar="FILE", help="A table like registry/agents.tsv."))
def import_table(output: Output, *, file: str) -> None:
    """Add or update agents from a table, also as a spreadsheet saved it. One bad row changes nothing."""
    import msgspec

    from axiowl.store.importing import read_agents

    rows = call("add_agents", {"agents": msgspec.to_builtins(read_agents(file)), "is_import": True})
    output.show(rows, "\n".join([f"Imported {len(rows)} agents.", *map(agent_line, rows)]))


@command(
    "registry add-node",
    Parameter("node_id", "--id", required=True, metavar="NODE", help="Its name here, as in Reviewer@NODE."),
    Parameter("host", "--host", help="As you would give it to ssh. Leave it out for a node that only connects to us."),
    Parameter("user", "--user", help="The account there."),
    Parameter("key", "--key", metavar="PATH", help="A private key for ssh."),
    Parameter("port", "--port", kind=int, help="Its SSH port."),
    Parameter("program", "--program", metavar="PATH", help="Where `axiowl` is there, if it is not on the PATH."),
    Parameter(
        "exposes", "--expose", many=True, metavar="AGENT", help="Let it see and reach only these agents of ours."
    ),
)
def add_node(output: Output, *, key: str | None, port: int | None, exposes: list[str], **texts: str | None) -> None:
    """Add or change another machine, reached with your own ssh."""
    if port is not None and not 0 < port < 65536:
        raise UsageError("--port takes a number from 1 to 65535")
    path = os.path.abspath(os.path.expanduser(key)) if key else ""
    node = {**{name: text or "" for name, text in texts.items()}, "key": path, "port": port or 0, "exposes": exposes}
    added = call("add_node", {"node": node})
    output.show(added, f"Registered: {node_line(added)}")


@command(
    "registry remove-node",
    Parameter("node", metavar="NODE", help="Its name here."),
    Parameter("node_id", "--id", metavar="NODE", help="The same, as an option."),
)
def remove_node(output: Output, *, node: str | None, node_id: str | None) -> None:
    """Remove another machine and its agents."""
    removed = call("remove_node", {"node_id": _one_of(node, node_id, "node")})
    output.show(removed, f"Removed: {node_line(removed)}")
