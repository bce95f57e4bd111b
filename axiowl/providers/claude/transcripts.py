"""Transcripts: `projects/<folder>/<session id>.jsonl`, which only grow and may be huge."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, BinaryIO, NamedTuple

from axiowl.providers.claude.holders import SESSION_ID
from axiowl.providers.records import json_object

# Claude keeps repeating the title near the end, so the first window nearly always has it.
_WINDOWS = (64 * 2**10, 2**20, 8 * 2**20)
_FIRST_ROWS = 200
_SEARCH_EVERY_SECONDS = 1.0
_is_session_id = re.compile(SESSION_ID).match


class Summary(NamedTuple):
    cwd: str = ""  # empty while it has no conversation, and so nothing to resume
    custom_title: str = ""
    ai_title: str = ""
    mode: str = ""  # the permission mode as of the last prompt
    prompted_at: float = 0.0  # the last prompt from a front end with no terminal, such as an editor
    is_corrupt: bool = False

    @property
    def title(self) -> str:
        return self.custom_title or self.ai_title


class _Reading(NamedTuple):
    stamp: tuple[int, int, int]
    end: int  # of the last whole row
    summary: Summary


def folder_name(cwd: str) -> str:
    return re.sub(r"[^a-zA-Z0-9]", "-", cwd)


class Transcripts:
    """Those of one config folder. Each is read once, and after that only what it gained."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._paths: dict[str, str] = {}
        self._readings: dict[str, _Reading] = {}
        self._searched_at: dict[str, float] = {}

    def find(self, session_id: str, cwd: str = "", *, thorough: bool = True) -> str | None:
        """Unless `thorough`, a session with no transcript yet costs a search only now and then."""
        if not _is_session_id(session_id):
            return None
        if (known := self._paths.get(session_id)) and os.path.exists(known):
            return known
        for project in self._places_to_look(session_id, cwd, thorough):
            if os.path.isfile(path := os.path.join(project, f"{session_id}.jsonl")):
                self._paths[session_id] = path
                return path
        return None

    def _places_to_look(self, session_id: str, cwd: str, thorough: bool) -> Iterator[str]:
        if cwd:
            yield os.path.join(self.folder, folder_name(cwd))
        if thorough or time.monotonic() >= self._searched_at.get(session_id, -1e9) + _SEARCH_EVERY_SECONDS:
            self._searched_at[session_id] = time.monotonic()
            yield from self._projects()

    def _projects(self) -> list[str]:
        try:
            return [os.path.join(self.folder, name) for name in os.listdir(self.folder)]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def scan(self, problems: list[str]) -> dict[str, Summary]:
        """Every transcript, by session id."""
        found: dict[str, Summary] = {}
        paths: dict[str, str] = {}
        for project in self._projects():
            try:
                names = [name for name in os.listdir(project) if name.endswith(".jsonl")]
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                problems.append(f"{project}: {error.strerror}")
                continue
            for name in names:
                session_id, path = name[:-6], f"{project}{os.sep}{name}"
                if session_id.startswith("agent-") or not _is_session_id(session_id):  # a subagent's
                    continue
                if (summary := self.summary(path)).is_corrupt:
                    problems.append(f"{path} cannot be read as a Claude Code transcript")
                elif summary.cwd:
                    found[session_id], paths[session_id] = summary, path
        self._readings = {path: self._readings[path] for path in paths.values() if path in self._readings}
        self._paths, self._searched_at = paths, {}
        return found

    def summary(self, path: str) -> Summary:
        try:
            status = os.stat(path)
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
            last = self._readings.get(path)
            if last and last.stamp == stamp:
                return last.summary
            if not (last and last.summary.cwd and last.stamp[0] == stamp[0] and last.stamp[1] < stamp[1]):
                last = _Reading(stamp, 0, Summary())
            with open(path, "rb") as file:
                reading = self._readings[path] = _read_on(file, last, stamp)
        except FileNotFoundError:
            return Summary()
        except OSError:
            return Summary(is_corrupt=True)
        return reading.summary


def _read_on(file: BinaryIO, last: _Reading, stamp: tuple[int, int, int]) -> _Reading:
    size, known = stamp[1], last.summary
    for window in _WINDOWS[-1:] if last.end else _WINDOWS:
        start = file.seek(max(last.end, size - window))
        tail = file.read(size - start)
        custom, generated = _last(tail, "customTitle"), _last(tail, "aiTitle")
        if custom or generated or start == last.end:
            break
    mode, prompted_at = _last(tail, "permissionMode") or known.mode, _last_prompt(tail) or known.prompted_at
    summary = Summary(known.cwd, custom or known.custom_title, generated or known.ai_title, mode, prompted_at)
    if not known.cwd:
        summary = _with_opening(file, summary, _last(tail, "cwd"))
    return _Reading(stamp, start + tail.rfind(b"\n") + 1, summary)


def _with_opening(file: BinaryIO, summary: Summary, latest_cwd: str) -> Summary:
    file.seek(0)
    opening = bytearray()
    for _ in range(_FIRST_ROWS):
        opening += (line := file.readline(_WINDOWS[-1]))
        if (cwd := _last(line, "cwd")) or not line or len(opening) > _WINDOWS[-1]:
            break
    rows = bytes(opening)
    # Rows follow the shell's `cd`. Only a session that was moved, as into a worktree, has a new home.
    if cwd and folder_name(latest_cwd) == os.path.basename(os.path.dirname(file.name)) != folder_name(cwd):
        cwd = latest_cwd
    return Summary(
        cwd or latest_cwd,
        summary.custom_title or _last(rows, "customTitle"),
        summary.ai_title or _last(rows, "aiTitle"),
        summary.mode,
        summary.prompted_at,
        is_corrupt=bool(rows) and not (cwd or latest_cwd or json_object(rows.partition(b"\n")[0])),
    )


def _last(rows: bytes, key: str) -> str:
    """The text under `key` in the last whole row that has it at its top level."""
    return next((row[key] for row in _rows_with(rows, f'"{key}"'.encode()) if isinstance(row.get(key), str)), "")


def _last_prompt(rows: bytes) -> float:
    for row in _rows_with(rows, b'"promptSource":"sdk"'):
        if row.get("promptSource") == "sdk":
            with suppress(ValueError):
                return datetime.fromisoformat(str(row.get("timestamp"))).timestamp()
    return 0.0


def _rows_with(rows: bytes, needle: bytes) -> Iterator[dict[str, Any]]:
    """Newest first."""
    end = len(rows)
    while (found := rows.rfind(needle, 0, end)) >= 0:
        end, stop = rows.rfind(b"\n", 0, found) + 1, rows.find(b"\n", found)
        yield json_object(rows[end : stop if stop >= 0 else None])
