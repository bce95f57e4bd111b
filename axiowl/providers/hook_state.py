"""What a hook-driven edge knows of each session."""

from collections import deque
from dataclasses import dataclass, field

import anyio
import msgspec

from axiowl.providers.edge import Attempt
from axiowl.system.liveness import is_running

SEPARATOR = "\n\n"  # between messages that one hook prints
_BATCH_CHARACTERS = 100_000


class Lasting(msgspec.Struct, omit_defaults=True):
    """What has to outlive the edge's process."""

    edge: str = ""
    owner: tuple[int, str] | None = None  # the pid and birth of the program that last ran a hook
    handed: str = ""  # the last message that may have reached the provider
    created_in: str = ""  # the folder of a session that we made
    asked_of: tuple[int, str] | None = None  # the program that a hook last asked for a one-time step


@dataclass
class Slot:
    """The output of one running hook."""

    method: str
    limit: int | None  # in UTF-16 units, as JavaScript counts
    attempts: list[Attempt] = field(default_factory=list)
    size: int = 0
    is_open: bool = True
    changed: anyio.Event = field(default_factory=anyio.Event)

    def take(self, attempt: Attempt) -> bool:
        size = self.size + len(attempt.text.encode("utf-16-le")) // 2
        if self.is_open and size <= (self.limit or (_BATCH_CHARACTERS if self.attempts else size)):
            self.attempts.append(attempt)
            self.size = size + len(SEPARATOR)
            self.changed.set()
            return True
        self.close()
        return False

    def close(self) -> None:
        self.is_open = False
        self.changed.set()


@dataclass
class Chat:
    """What hooks have told of one session."""

    lasting: Lasting = field(default_factory=Lasting)
    busy: bool = False
    heard_at: float = 0.0  # when a hook last ran, on the monotonic clock
    slot: Slot | None = None
    ahead: int = 0  # messages on another route and not yet in a turn: a hook must not overtake them
    unprinted: set[Attempt] = field(default_factory=set)
    person_spoke_at: float = 0.0
    awaits_result: bool = False  # its last call that can return mail has shown no result
    returned: deque[set[str]] = field(default_factory=lambda: deque(maxlen=8))  # ids in our tools' latest results

    @property
    def owner_runs(self) -> bool:
        return self.lasting.owner is not None and is_running(*self.lasting.owner)
