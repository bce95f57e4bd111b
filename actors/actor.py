"""What every actor is given."""

from typing import ClassVar, NamedTuple

from anyio.abc import TaskGroup

from axiowl.actors.messages import to_child
from axiowl.core.calls import R, Request
from axiowl.core.settings import Settings
from axiowl.store.database import Reader
from axiowl.store.writer import Writer
from axiowl.system.paths import Layout
from axiowl.transports.bus import Port
from axiowl.transports.channel import decode
from axiowl.transports.doors import Doors


class Surroundings(NamedTuple):
    """The disk and the sockets. Each actor keeps to its own tables and files."""

    layout: Layout
    settings: Settings
    doors: Doors
    reader: Reader
    writer: Writer
    starter_env: dict[str, str]


class Actor:
    """Built anew from the store at each restart. If `run` or a task in `tasks` raises, it has crashed."""

    name: ClassVar[str]
    part_types: ClassVar[tuple[type, ...]] = ()  # the classes of `parts`

    def __init__(self, around: Surroundings, port: Port, tasks: TaskGroup) -> None:
        self.around, self.port, self.tasks = around, port, tasks
        self.parts: tuple[object, ...] = ()  # further objects with handlers

    async def run(self) -> None:
        pass

    def stop(self) -> None:
        """Last words, after the mailbox has been emptied."""


async def ask_child(port: Port, child: str, request: Request[R]) -> R:
    reply: R = decode(await port.ask(to_child(child, request)), request.reply_type)
    return reply
