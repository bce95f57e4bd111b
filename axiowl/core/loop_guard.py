"""The loop guard: how many messages in a row agents have sent each other with no person between."""

from typing import NamedTuple

from axiowl.core.messages import Message


class Chain(NamedTuple):
    """The last message delivered to an agent."""

    hops: int = 0
    delivered_at: float = 0.0


def next_hop(chain: Chain, person_spoke_at: float) -> int:
    """For a send over MCP. A send from a shell is always hop 1."""
    return 1 if person_spoke_at > chain.delivered_at else chain.hops + 1


def refusal(message: Message, max_hops: int) -> str:
    return (
        f"loop guard: agents have sent {max_hops} messages in a row with no word from a person. "
        "Do not send again; ask your user whether to go on. "
        f"They can allow it by answering you, or with `axiowl release {message.sender_address}`"
    )
