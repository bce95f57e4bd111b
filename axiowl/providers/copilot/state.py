"""Copilot's `session-state` folder: one folder a session, with its name, its transcript and its lock."""

import os
import re
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from axiowl.core.visible import OPENING
from axiowl.providers.copilot.windows import Windows
from axiowl.providers.prompts import Prompts
from axiowl.providers.records import json_object, lines_containing
from axiowl.system.locks import is_locked

VSCODE_CLIENT = "vscode-agent-host"  # its sessions are stored here too, and belong to the editor's edge
TRANSCRIPT = "events.jsonl"

_WORKSPACE = "workspace.yaml"
_WORKSPACE_BYTES = 4 * 2**20  # an unnamed session is called by its first prompt
_SETTLED_NS = 2 * 10**9  # a younger time stamp may be shared by the next change
_CHANGE_TIME = re.compile(rb"^updated_at: [-\d:.TZ]+$", re.MULTILINE)
_SESSION_ID = re.compile(r"\w[\w.-]*", re.ASCII)


class Workspace(NamedTuple):
    name: str
    cwd: str
    client_name: str


class Stored(NamedTuple):
    workspace: Workspace
    has_transcript: bool  # without one, a closed session cannot be resumed
    holds: tuple[str, ...]  # lock files, which outlive a killed process

    def is_open(self) -> bool:
        return any(map(is_locked, self.holds))


def _holds(folder: str, names: list[str]) -> tuple[str, ...]:
    return tuple(os.path.join(folder, name) for name in names if name.endswith(".hold"))


def read_workspace(folder: str | Path) -> Workspace:
    """Raises `OSError`, or `ValueError` for a damaged file."""
    with open(os.path.join(folder, _WORKSPACE), "rb") as file:
        content = file.read(min(os.fstat(file.fileno()).st_size, _WORKSPACE_BYTES))
    return _workspace_in(_CHANGE_TIME.sub(b"", content))


@lru_cache(16)  # an open session's file is rewritten with every turn, and read for every send to its name
def _workspace_in(content: bytes) -> Workspace:
    try:
        fields = yaml.load(content, yaml.CBaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise ValueError(f"{_WORKSPACE} is not valid YAML") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("cwd"), str):
        raise ValueError(f"{_WORKSPACE} names no working folder")
    name = fields.get("name")
    # A name taken from one of our messages would put its body into listings and logs.
    if not isinstance(name, str) or (fields.get("user_named") != "true" and name.startswith(OPENING)):
        name = ""
    return Workspace(name, fields["cwd"], str(fields.get("client_name", "")))


def events_with(transcript: Path, kind: str, text: str) -> Iterator[dict[str, Any]]:
    """The data of events of this type that hold `text`, which JSON must spell as it is. Newest first."""
    for line in lines_containing(transcript, text.encode()):
        event = json_object(line)
        if event.get("type") == kind and isinstance(event.get("data"), dict):
            yield event["data"]


def _typed_at(event: dict[str, Any]) -> str:
    match event:
        case {"type": "user.message", "data": {"content": str(text)} as data, "timestamp": str(at)}:
            is_generated = event.get("agentId") or data.get("source") or data.get("isAutopilotContinuation")
            return "" if is_generated or text.startswith(OPENING) else at
    return ""


person_spoke_at = Prompts(b'"type":"user.message"', _typed_at).person_spoke_at


class SessionState:
    """Remembers what it has read, so a second pass costs two `stat` calls a session."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._root = os.path.join(home, "session-state")
        self.windows = Windows(home)
        self._known: dict[str, tuple[tuple[int, ...], Stored]] = {}

    def transcript(self, session_id: str) -> Path:
        return Path(self._root, session_id, TRANSCRIPT)

    def all_ids(self) -> list[str]:
        try:
            return os.listdir(self._root)
        except FileNotFoundError:
            return []

    def is_open(self, session_id: str) -> bool:
        """Whether a resume would fork it."""
        if session_id in self.windows.open_ids():
            return True
        folder = os.path.join(self._root, session_id)
        try:
            return any(map(is_locked, _holds(folder, os.listdir(folder))))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return False

    def read(self, session_id: str) -> Stored | None:
        """None if there is no such session. Raises like `read_workspace`."""
        if not _SESSION_ID.fullmatch(session_id):
            return None
        folder = f"{self._root}{os.sep}{session_id}"
        try:
            file = os.stat(f"{folder}{os.sep}{_WORKSPACE}")
            stamp = (os.stat(folder).st_mtime_ns, file.st_mtime_ns, file.st_size)
            known = self._known.get(session_id)
            if known and known[0] == stamp:
                return known[1]
            names = os.listdir(folder)
            stored = Stored(read_workspace(folder), TRANSCRIPT in names, _holds(folder, names))
        except (FileNotFoundError, NotADirectoryError):
            self._known.pop(session_id, None)
            return None
        is_settled = abs(time.time_ns() - max(stamp[:2])) > _SETTLED_NS
        self._known[session_id] = (stamp if is_settled else (), stored)
        return stored
