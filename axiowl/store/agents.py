"""The registry's tables.

An agent is a JSON array of its fields, which loads three times as fast as columns do. A node's list of
names is kept as lines, which no name can contain.
"""

import msgspec
from msgspec.structs import astuple

from axiowl.core.agents import Agent, Node
from axiowl.store.database import Reader, Statement, store_error

_NODE_COLUMNS = ", ".join(Node.__struct_fields__)


def _names(lines: str) -> tuple[str, ...]:
    return tuple(lines.split("\n")) if lines else ()


def load_agents(reader: Reader) -> list[Agent]:
    ((rows,),) = reader.rows("SELECT CAST('[' || coalesce(group_concat(fields), '') || ']' AS BLOB) FROM agents")
    try:
        return msgspec.json.decode(rows, type=list[Agent])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise store_error(reader.path, error) from None


def save_agent(agent: Agent) -> Statement:
    return "REPLACE INTO agents VALUES (?, ?)", (agent.agent_id, msgspec.json.encode(agent).decode())


def delete_agent(agent_id: str) -> Statement:
    return "DELETE FROM agents WHERE agent_id = ?", (agent_id,)


def load_nodes(reader: Reader) -> list[Node]:
    return [Node(*row[:-1], exposes=_names(row[-1])) for row in reader.rows(f"SELECT {_NODE_COLUMNS} FROM nodes")]  # type: ignore[misc]


def save_node(node: Node) -> Statement:
    values = (*astuple(node)[:-1], "\n".join(node.exposes))
    return f"REPLACE INTO nodes ({_NODE_COLUMNS}) VALUES ({', '.join('?' * len(values))})", values


def delete_node(node_id: str) -> Statement:
    return "DELETE FROM nodes WHERE node_id = ?", (node_id,)
