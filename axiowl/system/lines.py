"""Searching files of lines that may be huge."""

import mmap
from collections.abc import Iterator
from pathlib import Path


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
