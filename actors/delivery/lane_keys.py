"""Which messages keep their order: those to one session here, or to one other node.

A far agent can have several rows here, and its own node has a lane for it.
"""

from axiowl.core.agents import LOCAL
from axiowl.core.messages import Message
from axiowl.core.names import SessionKey
from axiowl.providers.table import BY_EDGE


def lane_key(edge: str, session_id: str, node_id: str) -> SessionKey:
    return node_id, BY_EDGE[edge].name if edge in BY_EDGE else edge, session_id if node_id == LOCAL else ""


def lane_of(message: Message) -> SessionKey:
    return lane_key(message.provider, message.session_id, message.node_id)
