"""Sessions that a window has open but has not locked.

A window that resumes a session reads its history at once, and locks it only at the first prompt. A headless
resume in between would fork it. The one trace that names both the process and the session is the window's log.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from axiowl.providers.records import Tail, json_object
from axiowl.system.liveness import birth_of, is_running

_LOG_NAME = re.compile(r"process-(\d+)-(\d+)\.log")
_SHOWN = re.compile(rb"\S+ \[INFO\] Registering foreground session: ([\w-]+)")
_CLOCK_SLACK_SECONDS = 60


class _Window:
    def __init__(self, pid: int, birth: str, log: Path) -> None:
        self.pid, self.birth, self._log = pid, birth, Tail(log, 0)
        self._shown: list[str] = []

    def sessions(self, listed: Callable[[], set[str]]) -> set[str]:
        """The one on its screen, and earlier ones that it has not struck off."""
        self._shown += [found[1].decode() for line in self._log.read() if (found := _SHOWN.match(line))]
        earlier = listed().intersection(self._shown) if len(self._shown) > 1 else set()
        return earlier.union(self._shown[-1:])


class Windows:
    def __init__(self, home: Path) -> None:
        self._logs, self._list = home / "logs", home / "open-sessions-state.json"
        self._by_log: dict[str, _Window | None] = {}

    def listed(self) -> set[str]:
        """Copilot's own list of windows' sessions, which keeps those of a window that was hung up on."""
        try:
            return set(json_object(self._list.read_bytes()))
        except OSError:
            return set()

    def open_ids(self) -> set[str]:
        try:
            names = os.listdir(self._logs)
        except OSError:
            return set()
        self._by_log = {name: self._by_log[name] if name in self._by_log else self._meet(name) for name in names}
        found = set()
        for name, window in self._by_log.items():
            if window and not is_running(window.pid, window.birth):
                self._by_log[name] = None
            elif window:
                with suppress(OSError):
                    found |= window.sessions(self.listed)
        return found

    def _meet(self, name: str) -> _Window | None:
        if parts := _LOG_NAME.fullmatch(name):
            began, pid = int(parts[1]) / 1000, int(parts[2])
            with suppress(psutil.Error):
                # A process younger than the log has only been given its pid.
                if (birth := birth_of(pid)) and psutil.Process(pid).create_time() < began + _CLOCK_SLACK_SECONDS:
                    return _Window(pid, birth, self._logs / name)
        return None
