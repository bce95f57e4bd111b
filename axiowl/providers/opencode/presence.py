"""Which OpenCode process has a session. OpenCode keeps no lock, so only our plugins can say."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from axiowl.core.agents import Permissions
from axiowl.providers.bridge import Bridge
from axiowl.system.hooking import SEES_OPEN_FILES, name_of

# A bridge's kind. A window has two: its screen, and the worker that runs its sessions.
SCREEN, WINDOW, SERVER, COMMAND = "screen", "window", "server", "command"


class Presence:
    """What the connected plugins say, at one moment."""

    def __init__(self, bridges: list[Bridge]) -> None:
        self._screens = [bridge for bridge in bridges if bridge.details.get("kind") == SCREEN]
        self.workers = [bridge for bridge in bridges if bridge.details.get("kind") != SCREEN]

    def live_ids(self) -> set[str]:
        """On a screen, in mid-turn, or used in a server, whose clients we cannot see."""
        live = {session_id for screen in self._screens for session_id in screen.sessions}
        for worker in self.workers:
            live.update(worker.sessions if worker.details.get("kind") == SERVER else worker.details.get("busy", ()))
        return live

    def busy_in(self, session_id: str) -> Bridge | None:
        return next((worker for worker in self.workers if session_id in worker.details.get("busy", ())), None)

    def worker_for(self, session_id: str, directory: str) -> Bridge | None:
        """Where a prompt must go for those who look at the session to see it; None if no process has it."""
        showing = {screen.pid for screen in self._screens if session_id in screen.sessions}

        def claim(worker: Bridge) -> tuple[bool, ...]:
            is_here = worker.details.get("directory") == directory
            # `opencode attach`, the web page and the desktop app show the sessions of a server.
            may_be_shown = worker.details.get("kind") == SERVER and is_here
            is_busy = session_id in worker.details.get("busy", ())
            # A window does not read a session anew, so one that it has left goes on running there.
            was_used = session_id in worker.sessions and not (showing and worker.details.get("kind") == WINDOW)
            return is_busy, worker.pid in showing, was_used, may_be_shown, is_here

        best = max(self.workers, key=claim, default=None)
        return best if best and any(claim(best)[:-1]) else None

    def permissions(self, session_id: str, directory: str) -> Permissions:
        worker = self.worker_for(session_id, directory)
        if not worker:
            return ""
        screens = [screen for screen in self._screens if screen.pid == worker.pid or session_id in screen.sessions]
        return "unrestricted" if any(each.details.get("asks_nothing") for each in (worker, *screens)) else "guarded"

    def known_pids(self) -> set[int]:
        """Processes whose sessions we know. A window's worker alone does not know what is on its screen."""
        workers = (worker for worker in self.workers if worker.details.get("kind") != WINDOW)
        return {bridge.pid for bridge in (*self._screens, *workers)}


def processes_using(database: Path) -> set[int]:
    """OpenCode processes that have this database open, apart from our own short-lived ones."""
    wanted, found = os.path.realpath(database), set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):  # it has ended, or is another user's
            if "opencode" in name_of(process) and process.ppid() != os.getpid() and _may_have_open(process, wanted):
                found.add(process.pid)
    return found


def _may_have_open(process: psutil.Process, path: str) -> bool:
    return not SEES_OPEN_FILES or any(file.path == path for file in process.open_files())
