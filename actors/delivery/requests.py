"""What only delivery, the supervisor and the edge host say to each other."""

from axiowl.actors.messages import Deliver
from axiowl.core.calls import Request


class DeliverBehind(Request[None], frozen=True):
    """For a provider with a window: it is deferred unless the attempt before it is still on its way."""

    deliver: Deliver
    behind: str  # that attempt's message id; empty if there is none


class WindDown(Request[None], frozen=True):
    """Start no more attempts, and give those under way a moment to end."""
