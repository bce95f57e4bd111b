"""Reading providers' records, which may be huge, half written or missing."""

import mmap
import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import anyio
import msgspec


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
        value = msgspec.json.decode(line)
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


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def lines_containing(path: Path, needle: bytes, *, within_last: int | None = None) -> Iterator[bytes]:
    """Newest first, without reading the file into memory."""
    if not size_of(path):
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = len(content)
        floor = max(0, end - within_last) if within_last else 0
        while (found := content.rfind(needle, floor, end)) >= 0:
            end = content.rfind(b"\n", 0, found) + 1
            stop = content.find(b"\n", found)
            yield content[end : stop if stop >= 0 else len(content)]


def query(database: Path, sql: str, *values: object) -> list[Any]:
    """Rows from a provider's SQLite file, which is never written. Raises `sqlite3.Error`."""
    with closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True, timeout=1.0)) as connection:
        return connection.execute(sql, values).fetchall()
