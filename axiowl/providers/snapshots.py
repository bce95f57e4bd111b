"""Reading thousands of small records again and again: only what changed is parsed."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

from axiowl.core.agents import Session

T = TypeVar("T")


class Stored(NamedTuple):
    session: Session
    is_listed: bool  # False if it is empty, archived or a subagent's


def stamp(path: str | Path) -> tuple[int, int, int] | None:
    """Changes when the file does; None if there is none."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def database_stamp(path: str | Path) -> object:
    return stamp(path), stamp(f"{path}-wal")


def names_in(folder: str | Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


class Remembered(Generic[T]):
    """Values that are read anew only when their version has changed."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[object, T]] = {}

    def get(self, key: str, version: object, read: Callable[[str], T]) -> T:
        known = self._known.get(key)
        if known is None or known[0] != version:
            known = self._known[key] = version, read(key)
        return known[1]


def open_snapshot(database: str | Path) -> closing[sqlite3.Connection]:
    """A provider's WAL database, read without leaving a file beside it. Raises `sqlite3.Error`.

    `mode=ro` makes the side files or fails for want of them; `immutable=1` does neither, but is blind to the WAL.
    """
    uri = Path(database).absolute().as_uri()
    if os.path.exists(f"{database}-wal"):
        connection = sqlite3.connect(f"{uri}?mode=ro", uri=True, timeout=1.0)
        with suppress(sqlite3.OperationalError):
            connection.execute("PRAGMA schema_version")
            return closing(connection)
        connection.close()
    return closing(sqlite3.connect(f"{uri}?mode=ro&immutable=1", uri=True))


def local_folder(uri: object) -> str:
    """The folder that a `file:` URI names; empty for anything else, such as a remote window's."""
    if not isinstance(uri, str) or not uri.startswith("file:"):
        return ""
    try:
        return url2pathname(urlsplit(uri).path)
    except (ValueError, OSError):
        return ""


def text_at(record: Any, *keys: str) -> str:
    """The string at this path in parsed JSON; empty if the shape is another."""
    for key in keys:
        record = record.get(key) if isinstance(record, dict) else None
    return record if isinstance(record, str) else ""
