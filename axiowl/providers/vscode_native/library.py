"""Every chat on disk. A file is read again only when it has changed."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

from axiowl.providers.records import json_object, lines_containing
from axiowl.providers.vscode_native.chat_file import Summary, read_chat, summarize

_SUFFIXES = (".jsonl", ".json")  # where both exist, the log is the newer


class Saved(NamedTuple):
    session_id: str
    folder: str
    path: str
    stamp: tuple[int, int]  # the time of its last change in nanoseconds, and its size
    summary: Summary

    def mentions(self, text: str) -> bool:
        return any(lines_containing(Path(self.path), text.encode()))


class Library:
    """Its methods read files: call them in a thread."""

    def __init__(self) -> None:
        self._saved: dict[str, Saved] = {}
        self._projects: dict[str, str] = {}

    def scan(self, folders: Iterable[str]) -> tuple[list[Saved], list[str]]:
        """The chats in these folders, and what could not be read."""
        found: dict[str, Saved] = {}
        problems = []
        for folder in folders:
            try:
                names = set(_names_in(folder))
            except OSError as error:
                problems.append(f"{folder}: {error.strerror}")
                continue
            for name in names:
                session_id, _, suffix = name.rpartition(".")
                if suffix == "jsonl" or (suffix == "json" and f"{name}l" not in names):
                    try:
                        saved = self._read(session_id, folder, f"{folder}{os.sep}{name}")
                    except (OSError, ValueError) as error:
                        problems.append(f"{folder}{os.sep}{name}: {error}")
                        continue
                    # Saving a workspace under a new name leaves copies of its chats behind.
                    if saved and (session_id not in found or saved.stamp >= found[session_id].stamp):
                        found[session_id] = saved
        return list(found.values()), problems

    def find(self, session_id: str, folders: Iterable[str]) -> Saved | None:
        """Raises `OSError` or `ValueError` if its file cannot be read."""
        if session_id != os.path.basename(session_id) or "\0" in session_id:
            return None
        copies = []
        for folder in folders:
            paths = (os.path.join(folder, session_id + suffix) for suffix in _SUFFIXES)
            if (path := next(filter(os.path.exists, paths), None)) and (saved := self._read(session_id, folder, path)):
                copies.append(saved)
        return max(copies, key=lambda saved: saved.stamp, default=None)

    def project_of(self, folder: str) -> str:
        """The folder that the workspace with these chats is about, where VS Code has noted it."""
        if folder not in self._projects:
            try:
                noted = json_object(Path(folder).with_name("workspace.json").read_bytes())
            except OSError:
                noted = {}
            path = local_path(str(noted.get("folder") or noted.get("workspace") or ""))
            self._projects[folder] = path if "folder" in noted else os.path.dirname(path)
        return self._projects[folder]

    def _read(self, session_id: str, folder: str, path: str) -> Saved | None:
        try:
            status = os.stat(path)
            stamp = (status.st_mtime_ns, status.st_size)
            saved = self._saved.get(path)
            if not status.st_size:  # it is being rewritten
                return saved
            if not saved or saved.stamp != stamp:
                saved = self._saved[path] = Saved(session_id, folder, path, stamp, summarize(read_chat(path)))
        except FileNotFoundError:
            return None
        return saved


def local_path(uri: str) -> str:
    """Empty for a place that is not on this machine."""
    parts = urlsplit(uri)
    return url2pathname(parts.path) if parts.scheme == "file" else ""


def chat_folders(data_folders: Iterable[Path]) -> Iterator[str]:
    for data in data_folders:
        workspaces = os.path.join(data, "User", "workspaceStorage")
        yield from (os.path.join(workspaces, name, "chatSessions") for name in _names_in(workspaces))
        yield os.path.join(data, "User", "globalStorage", "emptyWindowChatSessions")


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
