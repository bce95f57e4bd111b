"""The registry's tables. A list of names is kept as lines, which no name can contain."""

import msgspec
from msgspec.structs import astuple

from axiowl.core.agents import Agent, Node
from axiowl.store.database import Reader, Statement

_AGENT_COLUMNS = ", ".join(Agent.__struct_fields__)
_NODE_COLUMNS = ", ".join(Node.__struct_fields__)
_SAVE_AGENT = f"REPLACE INTO agents ({_AGENT_COLUMNS}) VALUES ({', '.join('?' * len(Agent.__struct_fields__))})"


def _names(lines: str) -> tuple[str, ...]:
    return tuple(lines.split("\n")) if lines else ()


def load_agents(reader: Reader) -> list[Agent]:
    rows = reader.rows(f"SELECT {_AGENT_COLUMNS} FROM agents")
    return msgspec.convert([(*row[:-2], _names(row[-2]), _names(row[-1])) for row in rows], list[Agent], strict=False)


def save_agent(agent: Agent) -> Statement:
    return _SAVE_AGENT, (*astuple(agent)[:-2], "\n".join(agent.aliases), "\n".join(agent.former_names))


def delete_agent(agent_id: str) -> Statement:
    return "DELETE FROM agents WHERE agent_id = ?", (agent_id,)


def load_nodes(reader: Reader) -> list[Node]:
    return [Node(*row[:-1], exposes=_names(row[-1])) for row in reader.rows(f"SELECT {_NODE_COLUMNS} FROM nodes")]  # type: ignore[misc]


def save_node(node: Node) -> Statement:
    values = (*astuple(node)[:-1], "\n".join(node.exposes))
    return f"REPLACE INTO nodes ({_NODE_COLUMNS}) VALUES ({', '.join('?' * len(values))})", values


def delete_node(node_id: str) -> Statement:
    return "DELETE FROM nodes WHERE node_id = ?", (node_id,)
