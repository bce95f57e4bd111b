"""What the live view shows, read anew whenever the service says that something happened."""

import time
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

import msgspec

from axiowl.core.agents import ME
from axiowl.core.messages import Message
from axiowl.core.requests import AgentRow
from axiowl.history import Filter, History
from axiowl.system.paths import Layout
from axiowl.transports.caller import Caller

_SHOWN = 100
_BODY_CHARACTERS = 20_000
_CALM_SECONDS = 0.15  # between pictures, however busy the service is


class Picture(NamedTuple):
    agents: list[AgentRow]
    messages: list[Message]  # newest first
    inbox: list[Message]
    bodies: dict[str, str]


class Feed:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._service = layout, Caller(layout)

    def pictures(self) -> Iterator[Picture]:
        """Blocks between pictures, until `stop`."""
        cursor, bodies = 0, dict[str, str]()
        with closing(History(self._layout)) as history, self._service as service:
            while True:
                cursor = service.call("await_activity", {"cursor": cursor})["cursor"]
                agents = service.call("list_agents", {"refresh": False})[:_SHOWN]
                messages = history.newest(Filter(), _SHOWN)[::-1]
                inbox = [
                    each for each in history.newest(Filter(target_id=ME), _SHOWN)[::-1] if each.state != "rejected"
                ]
                bodies = {
                    each.message_id: bodies.get(each.message_id) or _shortened(history.body(each), each)
                    for each in messages + inbox
                }
                yield Picture(msgspec.convert(agents, list[AgentRow]), messages, inbox, bodies)
                time.sleep(_CALM_SECONDS)

    def stop(self) -> None:
        self._service.interrupt()


def _shortened(body: str, message: Message) -> str:
    if len(body) <= _BODY_CHARACTERS:
        return body
    return f"{body[:_BODY_CHARACTERS]}\n… all of it: axiowl log --conversation {message.message_id}"
