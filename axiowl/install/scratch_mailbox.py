"""A mailbox for the length of one test, so that the test's mail reaches no real inbox."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from axiowl.core.agents import MAILBOX
from axiowl.core.errors import AxiOwlError
from axiowl.core.ids import new_message_id
from axiowl.transports.caller import Caller


@contextmanager
def scratch_mailbox(caller: Caller, purpose: str) -> Iterator[str]:
    """Yields its address."""
    wanted = {"name": f"{purpose}-{os.urandom(3).hex()}", "provider": MAILBOX}
    address = caller.call("add_agents", {"agents": [wanted]})[0]["address"]
    try:
        yield address
    finally:
        with suppress(AxiOwlError):  # which would hide the error that ended the test
            caller.call("read_inbox", reading(address))
            caller.call("remove_agent", {"name": address})


def reading(address: str, wait: float = 0.0) -> dict[str, Any]:
    """The arguments of a `read_inbox` that marks what it returns as read."""
    return {"name": address, "wait": wait, "read_key": new_message_id()}
