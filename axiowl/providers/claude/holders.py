"""Running Claude Code processes, from the record that each keeps in `sessions/<pid>.json`."""

import functools
import os
from typing import Annotated

import msgspec
import psutil

from axiowl.system.process_table import entry_of, pid_space

SESSION_ID = r"^[\w-]{1,100}\Z"  # it becomes a file name and an argument


class Holder(msgspec.Struct, frozen=True, rename="camel", gc=False):
    """A process and the session that it has open. `/clear` and `/resume` change the session."""

    pid: int
    session_id: Annotated[str, msgspec.Meta(pattern=SESSION_ID)]
    cwd: str = ""
    proc_start: str = ""
    pid_domain: str = ""
    version: str = ""
    entrypoint: str = ""  # "cli" at a terminal
    inbox: str | None = msgspec.field(default=None, name="messagingSocketPath")
    name: str | None = None
    name_source: str | None = None
    status: str | None = None
    waiting_for: str | None = None
    started_at: float = 0.0  # these times are in milliseconds
    prompted_at: float | None = None  # typed at a terminal; a peer's message does not move it

    @property
    def key(self) -> tuple[int, float]:
        return self.pid, self.started_at

    @property
    def is_elsewhere(self) -> bool:
        """In another container or on another machine that shares the folder: its pid says nothing here."""
        space = pid_space()
        return self.pid_domain.startswith("linux:") and not (space and all(part in self.pid_domain for part in space))

    def is_running(self) -> bool:
        """A killed process leaves its record behind, and its pid may be given to another."""
        if self.is_elsewhere or not (entry := entry_of(self.pid)):
            return False
        if entry.start_ticks and self.proc_start.isdigit():
            return entry.start_ticks == self.proc_start
        try:
            return not self.started_at or psutil.Process(self.pid).create_time() <= self.started_at / 1000 + 2
        except psutil.Error:
            return False

    def is_suspended(self) -> bool:
        entry = entry_of(self.pid)
        return bool(entry and entry.is_suspended)

    def began_unrestricted(self) -> bool:
        return _began_unrestricted(*self.key)


_decode = msgspec.json.Decoder(Holder).decode


class Holders:
    """The records of one config folder."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.unreadable: list[int] = []  # as of the last `read_all`
        self._last: dict[int, Holder] = {}

    def path(self, pid: int) -> str:
        return os.path.join(self.folder, f"{pid}.json")

    def read(self, pid: int) -> Holder | None:
        try:
            with open(self.path(pid), "rb", buffering=0) as file:
                self._last[pid] = _decode(file.read())
        except FileNotFoundError:
            self._last.pop(pid, None)
        except (OSError, ValueError, msgspec.DecodeError, RecursionError):
            pass  # Claude rewrites it in place, so the last whole reading stands
        return self._last.get(pid)

    def read_all(self) -> list[Holder]:
        """Also those that ended processes left behind."""
        try:
            names = os.listdir(self.folder)
        except (FileNotFoundError, NotADirectoryError):
            names = []
        pids = [int(name[:-5]) for name in names if name.endswith(".json") and name[:-5].isdecimal()]
        self._last = {pid: holder for pid in pids if (holder := self.read(pid))}
        self.unreadable = [pid for pid in pids if pid not in self._last and os.path.exists(self.path(pid))]
        return list(self._last.values())

    def running(self) -> list[Holder]:
        return [holder for holder in self.read_all() if holder.is_running()]

    def doubt_about(self, session_id: str) -> str:
        """Why a session that no running process is known to hold may be open all the same."""
        for holder in self.read_all():
            if holder.session_id == session_id and holder.is_elsewhere:
                return (
                    "the session may be open in another container or on another machine; "
                    f"close it there or, if it is not open, remove {self.path(holder.pid)}"
                )
        for pid in filter(_is_claude, self.unreadable):
            return f"{self.path(pid)} cannot be read, so Claude Code process {pid} may have the session open; close it"
        return ""


def _command_line(pid: int) -> list[str]:
    try:
        return psutil.Process(pid).cmdline()
    except (psutil.Error, OverflowError):
        return []


def _is_claude(pid: int) -> bool:
    return any("claude" in word.lower() for word in _command_line(pid)[:2])


@functools.lru_cache(256)
def _began_unrestricted(pid: int, started_at: float) -> bool:
    flags = {"--dangerously-skip-permissions", "bypassPermissions", "--permission-mode=bypassPermissions"}
    return not flags.isdisjoint(_command_line(pid))
