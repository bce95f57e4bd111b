"""The restart policy, for actors and child processes alike."""

import time
from collections import deque
from collections.abc import Callable

MAX_CRASHES = 8
WINDOW_SECONDS = 30.0
DOWN_SECONDS = 20.0


class Restarts:
    """Restart at once, then ever more slowly. After too many crashes, stay down for a while."""

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._recent: deque[float] = deque(maxlen=MAX_CRASHES)
        self._not_before = 0.0
        self._down = False
        self.count = 0
        self.last_error: str | None = None

    def note_crash(self, error: str) -> None:
        now = self._now()
        self.count, self.last_error = self.count + 1, error
        self._recent.append(now)
        crashes = sum(now - moment < WINDOW_SECONDS for moment in self._recent)
        self._down = crashes >= MAX_CRASHES
        self._not_before = now + (DOWN_SECONDS if self._down else 0.02 * (2 ** (crashes - 1) - 1))

    @property
    def pause(self) -> float:
        return max(0.0, self._not_before - self._now())

    @property
    def is_down(self) -> bool:
        return self._down and self.pause > 0
