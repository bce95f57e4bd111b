"""Reading providers' records, which may be huge, half written or missing."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import closing
from pathlib import Path
from typing import Any

import anyio
import msgspec

from axiowl.providers.surrogates import decode_leniently
from axiowl.system.lines import lines_containing as lines_containing
from axiowl.system.lines import size_of as size_of


class pauses(AsyncIterator[None]):
    """`async for _ in pauses()` runs at once, then ever less often: for records that nobody pushes."""

    def __init__(self, first: float = 0.005, longest: float = 0.5) -> None:
        self._next, self._first, self._longest = 0.0, first, longest

    async def __anext__(self) -> None:
        await anyio.sleep(self._next)
        self._next = min(self._next * 1.3, self._longest) or self._first


def json_object(line: bytes) -> dict[str, Any]:
    """Empty for anything but a whole JSON object."""
    try:
        value = decode_leniently(msgspec.json.decode, line)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return {}
    return value if isinstance(value, dict) else {}


class Tail:
    """The whole lines that a file has gained. By default it starts at the present end."""

    def __init__(self, path: Path, offset: int | None = None) -> None:
        self.path = path
        self.offset = size_of(path) if offset is None else offset

    def read(self) -> list[bytes]:
        size = size_of(self.path)
        if size < self.offset:  # rewritten
            self.offset = 0
        if size == self.offset:
            return []
        with self.path.open("rb") as file:
            file.seek(self.offset)
            gained = file.read()
        whole = gained.rfind(b"\n") + 1
        self.offset += whole
        return gained[:whole].splitlines()


def open_database(path: Path, *, timeout: float = 1.0) -> sqlite3.Connection:
    """A provider's SQLite file, which is never written. Raises `sqlite3.Error`."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=timeout, check_same_thread=False)


def query(database: Path, sql: str, *values: object) -> list[Any]:
    with closing(open_database(database)) as connection:
        return connection.execute(sql, values).fetchall()
