"""No climbing: a session under approvals must not get its work done by one that has none."""

from axiowl.core.agents import LOCAL
from axiowl.core.messages import Message
from axiowl.core.settings import Settings


def may_climb(message: Message, settings: Settings) -> bool:
    """Whether the target's permissions matter. The node that holds the target is the one to check."""
    is_free = message.released or settings.allow_climbing or message.node_id != LOCAL
    return message.sender_permissions == "guarded" and not is_free


def climbs(message: Message, target_permissions: str, settings: Settings) -> bool:
    return target_permissions == "unrestricted" and may_climb(message, settings)


def waiting_for(message: Message) -> str:
    return (
        "a person to release it: its sender runs under approvals, and this session with approvals and "
        f"sandbox off; run `axiowl release {message.message_id}`, or set allow_climbing in config.toml"
    )
