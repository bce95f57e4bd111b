"""Codex's threads as its files list them. Nothing here starts a process or writes."""

import os
import sqlite3
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from axiowl.core.agents import Permissions, Session
from axiowl.providers.codex.home import Home
from axiowl.providers.launching import without_folder
from axiowl.providers.records import json_object, open_database

TERMINAL, APP = "codex_cli", "codex"
_TERMINAL_ORIGINATORS = ("codex-tui", "codex_exec", "codex_cli_rs", "axiowl")
# In the order of `_from_row`. A column that this Codex lacks is read as empty.
_COLUMNS = "id name cwd rollout_path source originator thread_source archived approval_mode sandbox_policy"
_LONGEST_FIRST_LINE = 1 << 20


class Thread(NamedTuple):
    id: str
    name: str = ""
    cwd: str = ""
    rollout: str = ""
    edge: str = TERMINAL
    is_helper: bool = False  # a sub-agent or a side job: nobody addresses it
    archived: bool = False
    permissions: Permissions = ""

    def session(self, live: bool, is_folder: Callable[[str], bool] = os.path.isdir) -> Session:
        problem = ""
        if self.archived:
            problem = f"it is archived; run `codex unarchive {self.id}`"
        elif not live and self.cwd and not is_folder(self.cwd):
            problem = without_folder(self.cwd)
        return Session(self.edge, self.id, self.name, self.cwd, live, problem, self.permissions)


class _Index:
    """Codex's own table of threads, kept open because opening it takes a millisecond. Raises `sqlite3.Error`."""

    def __init__(self, path: Path) -> None:
        self._folder, self._opened_at = path.parent, _changed_at(path.parent)
        self._connection = open_database(path, timeout=0.2)
        self._connection.text_factory = lambda raw: raw.decode(errors="replace")
        self._select = ""
        self._all: tuple[object, list[Thread]] = None, []

    def is_current(self) -> bool:
        """Codex replaces the file after damage, and starts another after an upgrade."""
        return _changed_at(self._folder) == self._opened_at

    def get(self, thread_id: str) -> Thread | None:
        return next(iter(self._threads("WHERE id = ?", thread_id)), None)

    def all(self) -> list[Thread]:
        version = self._connection.execute("PRAGMA data_version").fetchall()
        if version != self._all[0]:
            self._all = version, self._threads("")
        return self._all[1]

    def close(self) -> None:
        self._connection.close()

    def _threads(self, clause: str, *values: str) -> list[Thread]:
        if not self._select:
            present = {row[1] for row in self._connection.execute("PRAGMA table_info(threads)")}
            cells = (f"coalesce(cast({name} AS TEXT), '')" if name in present else "''" for name in _COLUMNS.split())
            self._select = f"SELECT {', '.join(cells)} FROM threads"
        return [_from_row(*row) for row in self._connection.execute(f"{self._select} {clause}", values)]


class Threads:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._indexes: dict[str, _Index] = {}  # one for each use, so that a listing holds up no look-up
        self._listing = threading.Lock()
        self._from_rollouts: dict[str, Thread] = {}  # while the index cannot be read

    def get(self, thread_id: str) -> Thread | None:
        """None for a thread with neither a turn nor a name."""
        try:
            return self._index("get").get(thread_id)
        except sqlite3.Error:
            self._close("get")
            return self._from_rollouts.get(thread_id) or self._find_rollout(thread_id)

    def sessions(self, live: set[str]) -> tuple[list[Session], list[str]]:
        """Every session, and what could not be read. It blocks, and may run in a worker thread."""
        problems: list[str] = []
        with self._listing:
            try:
                threads, self._from_rollouts = self._index("all").all(), {}
            except sqlite3.Error as error:
                self._close("all")
                if (index := self._home.database("state")).exists():
                    problems.append(f"{index} cannot be read ({error}); sessions were read from their rollout files")
                threads = self._read_rollouts(problems)
        is_folder = cache(os.path.isdir)
        return [each.session(each.id in live, is_folder) for each in threads if not each.is_helper], problems

    def close(self) -> None:
        self._close("get")
        with self._listing:
            self._close("all")

    def _index(self, use: str) -> _Index:
        if use not in self._indexes or not self._indexes[use].is_current():
            self._close(use)
            self._indexes[use] = _Index(self._home.database("state"))
        return self._indexes[use]

    def _close(self, use: str) -> None:
        if index := self._indexes.pop(use, None):
            index.close()

    def _read_rollouts(self, problems: list[str]) -> list[Thread]:
        known = {thread.rollout: thread for thread in self._from_rollouts.values()}
        names, found = self._names(), {}
        for path in self._home.path.glob("sessions/*/*/*/rollout-*.jsonl"):
            if thread := known.get(str(path)) or _from_rollout(path):
                found[thread.id] = thread._replace(name=names.get(thread.id, ""))
            else:
                problems.append(f"{path} does not open with a session's description")
        self._from_rollouts = found
        return list(found.values())

    def _find_rollout(self, thread_id: str) -> Thread | None:
        paths = self._home.path.glob("sessions/*/*/*/rollout-*.jsonl")
        thread = next((_from_rollout(path) for path in paths if path.stem.endswith(f"-{thread_id}")), None)
        if not thread or thread.id != thread_id:
            return None
        thread = thread._replace(name=self._names().get(thread_id, ""))
        self._from_rollouts = self._from_rollouts | {thread_id: thread}
        return thread

    def _names(self) -> dict[str, str]:
        try:
            rows = map(json_object, (self._home.path / "session_index.jsonl").read_bytes().splitlines())
        except OSError:
            return {}
        return {_text(row, "id"): _text(row, "thread_name") for row in rows}


def from_server(described: dict[str, Any]) -> Thread:
    """From the app server's description, which is all there is of a window that nobody has typed in."""
    source = described.get("source")
    return Thread(
        id=_text(described, "id"),
        name=_text(described, "name"),
        cwd=_text(described, "cwd"),
        rollout=_text(described, "path"),
        edge=_edge(str(source), _text(described, "originator")),
        is_helper=bool(described.get("ephemeral") or described.get("parentThreadId")) or _is_helper(str(source)),
    )


def _from_row(*row: str) -> Thread:
    thread_id, name, cwd, rollout, source, originator, kind, archived, approvals, sandbox = row
    is_helper = kind == "subagent" or _is_helper(source)
    edge, permissions = _edge(source, originator), _permissions(approvals, sandbox)
    return Thread(thread_id, name, cwd, rollout, edge, is_helper, archived == "1", permissions)


def _from_rollout(path: Path) -> Thread | None:
    try:
        with path.open("rb") as file:
            meta = json_object(file.readline(_LONGEST_FIRST_LINE)).get("payload")
    except OSError:
        return None
    if not isinstance(meta, dict) or not _text(meta, "id"):
        return None
    return from_server(meta | {"path": str(path)})


def _changed_at(folder: Path) -> int:
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return 0


def _text(record: dict[str, Any], key: str) -> str:
    return value if isinstance(value := record.get(key), str) else ""


def _is_helper(source: str) -> bool:
    return source[2:].lower().startswith(("subagent", "internal"))  # the one key of an object


def _edge(source: str, originator: str) -> str:
    """An ordinary terminal's source is `vscode` too, so the originator decides."""
    return TERMINAL if originator in _TERMINAL_ORIGINATORS or source in ("cli", "exec") else APP


def _permissions(approvals: str, sandbox: str) -> Permissions:
    if not (approvals and sandbox):
        return ""
    is_open = '"type":"disabled"' in sandbox[:24] or "danger-full-access" in sandbox[:32]
    return "unrestricted" if is_open and approvals == "never" else "guarded"
