"""`axiowl list` and `axiowl discover`."""

from __future__ import annotations

import os

from axiowl.cli.command import ACCEPTED, NOT_ACCEPTED, Parameter, command
from axiowl.cli.output import Output
from axiowl.system.paths import Layout
from axiowl.transports.caller import Caller, call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@command(
    "list agents", Parameter("include_all", "--all", kind=bool, help="Also those that cannot be sent to, and why.")
)
def list_agents(output: Output, *, include_all: bool) -> None:
    """List the sessions and mailboxes that can be messaged, live ones first."""
    rows = call("list_agents", {"include_all": include_all})
    lines = [] if output.json else [agent_line(row) for row in rows]
    if all(row["source"] == "builtin" for row in rows):
        lines.append(
            f"No other agents are registered in {Layout().agents_view}. Open a session, or run `axiowl discover all`."
        )
    output.show(rows, "\n".join(lines))


def agent_line(row: dict[str, Any]) -> str:
    fields = {
        "provider": row["provider"],
        "node": row["node_id"],
        "address": row["address"],
        "live": "yes" if row["live"] else "no",
        "cwd": row["cwd"],
        "waiting": f"{row['waiting']} (oldest {age(row['oldest_waiting_seconds'])})" if row["waiting"] else "",
        "unavailable": "disabled" if not row["enabled"] else "" if row["sendable"] else row["last_error"],
    }
    line = " | ".join([row["display_name"], *(f"{name}={value}" for name, value in fields.items() if value)])
    return line.replace("\n", " ")


def age(seconds: float) -> str:
    for unit, size in ("d", 86400), ("h", 3600), ("min", 60):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit}"
    return f"{seconds:.0f} s"


@command("list nodes")
def list_nodes(output: Output) -> None:
    """List the other machines."""
    nodes = call("list_nodes", {})
    lines = [node_line(node) for node in nodes]
    output.show(
        nodes, "\n".join(lines) or f"No nodes are registered in {Layout().nodes_view}; see `axiowl registry add-node`."
    )


def node_line(node: dict[str, Any]) -> str:
    fields = {**node, "node_id": "", "host": node["host"] or "(connects to us)", "exposes": ", ".join(node["exposes"])}
    return " | ".join([node["node_id"], *(f"{name}={value}" for name, value in fields.items() if value)])


@command(
    "discover",
    Parameter("what", default="all", metavar="PROVIDER", completes="provider", help="`all`, a provider, or `remote`."),
)
def discover(output: Output, *, what: str) -> int:
    """Look for providers' sessions now, and record where this shell finds their programs."""
    with Caller() as caller:
        caller.call("locate", {"env": dict(os.environ)})
        results = caller.call("discover", {"what": what})
    lines = []
    for result in results:
        found = f"{result['sessions']} sessions, {result['live']} live, {result['new']} new"
        absent = "no nodes are registered" if result["provider"] == "remote" else "not found on this machine"
        outcome = f"failed: {result['error']}" if result["error"] else found if result["present"] else absent
        lines += [f"{result['provider']}: {outcome}", *(f"  skipped: {problem}" for problem in result["problems"])]
    output.show(results, "\n".join(lines) or "Mailboxes need no discovery.")
    is_empty_handed = any(each["error"] or (each["problems"] and not each["sessions"]) for each in results)
    return NOT_ACCEPTED if is_empty_handed else ACCEPTED
