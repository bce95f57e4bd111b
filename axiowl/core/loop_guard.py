"""The loop guard: how many messages in a row agents have sent each other with no person between."""

import math
from typing import NamedTuple

from axiowl.core.messages import Message

_SLACK_SECONDS = 5.0


class Chain(NamedTuple):
    """The last message delivered to an agent."""

    hops: int = 0
    delivered_at: float = 0.0


def next_hop(chain: Chain, person_spoke_at: float, now: float = math.inf) -> int:
    """For a send over MCP. A send from a shell is always hop 1.

    A prompt dated in the future was typed before the clock was set back, and must not switch the guard off.
    """
    return 1 if chain.delivered_at < person_spoke_at <= now + _SLACK_SECONDS else chain.hops + 1


def refusal(message: Message, max_hops: int) -> str:
    return (
        f"loop guard: agents have sent {max_hops} messages in a row with no word from a person. "
        "Do not send again; ask your user whether to go on. "
        f"They can allow it by answering you, or with `axiowl release {message.sender_address}`"
    )
