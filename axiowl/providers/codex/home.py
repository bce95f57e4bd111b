"""Codex's folder: where its files are, and which threads some process holds."""

import os
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import Any

import anyio
import psutil

from axiowl.core.hosts import Place
from axiowl.providers.codex import codex_home
from axiowl.providers.records import json_object
from axiowl.system.locks import is_locked, try_lock

_LOCKS = "thread-writer-locks"
_GREETING_SECONDS = 0.03  # lets a client that has only just connected say its name
_parse_toml = lru_cache(1)(tomllib.loads)  # the settings are read at every look at a queue


class Home:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.path = codex_home(place)
        self.config = self.path / "config.toml"
        self.socket = self.path / "app-server-control" / "app-server-control.sock"
        self._locks = str(self.path / _LOCKS)

    def database(self, name: str) -> Path:
        """The newest of `<name>_<version>.sqlite`. It may not exist."""
        chosen = self._settings().get("sqlite_home") or self.place.env.get("CODEX_SQLITE_HOME") or ""
        folder = self.path / os.path.expanduser(str(chosen))
        versions = [path.stem.removeprefix(f"{name}_") for path in folder.glob(f"{name}_*.sqlite")]
        return folder / f"{name}_{max(filter(str.isdecimal, versions), key=int, default='0')}.sqlite"

    def _settings(self) -> dict[str, Any]:
        try:
            return _parse_toml(self.config.read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return {}

    def held(self) -> set[str]:
        """The threads that a process has open. One that was killed leaves its file, unlocked."""
        try:
            names = os.listdir(self._locks)
        except OSError:
            return set()
        return self._locked([name.removesuffix(".lock") for name in names if _is_thread_lock(name)])

    def is_held(self, thread_id: str) -> bool:
        return os.path.exists(self._lock_of(thread_id)) and bool(self._locked([thread_id]))

    def _lock_of(self, thread_id: str) -> str:
        return os.path.join(self._locks, f"{thread_id}.lock")

    def _locked(self, thread_ids: list[str]) -> set[str]:
        if not thread_ids:
            return set()
        # Codex waits for this lock before it takes a thread's, so our probe can never make it fail.
        turnstile = try_lock(self._lock_of(".coordination"))
        if turnstile is None:  # a thread is being opened or closed this instant
            return set(thread_ids)
        try:
            return {thread_id for thread_id in thread_ids if is_locked(self._lock_of(thread_id))}
        finally:
            os.close(turnstile)

    def daemon_pid(self) -> int:
        """0 if no daemon listens."""
        try:
            pid = json_object((self.path / "app-server-daemon" / "daemon.pid").read_bytes()).get("pid")
        except OSError:
            return 0
        return pid if isinstance(pid, int) and pid > 0 and self.socket.exists() else 0

    async def daemon_has_had_a_client(self) -> bool:
        """Codex labels every later session with the name of the daemon's first client, which must not be us.

        Holding a thread is not enough: a restarted daemon reopens its threads by itself.
        """
        if len(clients := self._daemon_sockets()) < 2:
            return False
        await anyio.sleep(_GREETING_SECONDS)
        return len(clients & self._daemon_sockets()) > 1  # one is the listener

    def _daemon_sockets(self) -> set[int]:
        """Its descriptors on the control socket, once it holds a thread."""
        if not (pid := self.daemon_pid()):
            return set()
        try:
            daemon = psutil.Process(pid)
            paths = (Path(file.path) for file in daemon.open_files())
            if not any(path.parent.name == _LOCKS and _is_thread_lock(path.name) for path in paths):
                return set()
            address = os.path.realpath(self.socket)
            return {each.fd for each in daemon.net_connections("unix") if str(each.laddr) == address}
        except (psutil.Error, ValueError):  # the second where there are no Unix sockets
            return set()


def _is_thread_lock(name: str) -> bool:
    return name.endswith(".lock") and not name.startswith(".")
