"""The registry as TSV files, for people and spreadsheets."""

import csv
import io
from collections.abc import Iterable, Sequence
from functools import lru_cache

from axiowl.core.agents import Agent, Node
from axiowl.core.clock import timestamp
from axiowl.core.requests import AgentRow
from axiowl.core.text import one_line
from axiowl.system.files import replace_file

AGENT_COLUMNS = AgentRow.__struct_fields__[: AgentRow.__struct_fields__.index("waiting")]
# A spreadsheet runs a cell that starts with one of these, unless an apostrophe comes first.
GUARDED_STARTS = ("=", "+", "-", "@", "'")


@lru_cache(maxsize=1024)
def _moment(moment: float) -> str:
    return timestamp(moment) if moment else ""


def agent_row(agent: Agent) -> AgentRow:
    return AgentRow(
        agent.agent_id,
        agent.display_name,
        agent.all_aliases,
        agent.provider,
        agent.provider_session_id,
        agent.node_id,
        agent.enabled,
        agent.sendable,
        agent.source,
        _moment(agent.first_seen_at),
        _moment(agent.last_seen_at),
        _moment(agent.last_verified_at),
        agent.last_error,
        agent.address,
        agent.live,
        agent.cwd,
    )


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, tuple):
        value = ", ".join(item.replace("\\", "\\\\").replace(",", "\\,") for item in value)
    text = one_line(str(value))
    return f"'{text}" if text.startswith(GUARDED_STARTS) else text


def _lines(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue().encode()


def agent_line(agent: Agent) -> bytes:
    row = agent_row(agent)
    return _lines([[getattr(row, column) for column in AGENT_COLUMNS]])


def write_agents(path: str, lines: Iterable[bytes]) -> None:
    replace_file(path, _lines([AGENT_COLUMNS]) + b"".join(lines))


def write_nodes(path: str, nodes: Iterable[Node]) -> None:
    columns = Node.__struct_fields__
    replace_file(path, _lines([columns, *([getattr(node, column) or "" for column in columns] for node in nodes)]))
