"""Searching files of lines that may be huge."""

from collections.abc import Iterator
from pathlib import Path

_FIRST_BLOCK, _LARGEST_BLOCK = 2**14, 2**20


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def lines_containing(path: Path, needle: bytes, *, within_last: int | None = None, after: int = 0) -> Iterator[bytes]:
    """Newest first, a block at a time. Not by mmap, which kills its reader if the file is cut meanwhile."""
    position = size_of(path)
    floor = max(after, position - within_last) if within_last else after
    if not position:
        return
    with path.open("rb", buffering=0) as file:
        block_size, unfinished = _FIRST_BLOCK, list[bytes]()  # the end of a line that starts further back
        while position and (position > floor or unfinished):
            size = min(block_size, position)
            position, block_size = position - size, min(block_size * 4, _LARGEST_BLOCK)
            file.seek(position)
            block = file.read(size)
            start = block.find(b"\n") + 1 if position else 0
            if position and not start:
                unfinished.append(block)
                continue
            text = b"".join([block, *reversed(unfinished)])
            unfinished = [block[:start]] if position + start > floor else []
            end, lowest = len(text), max(start, floor - position)
            while (found := text.rfind(needle, lowest, end)) >= 0:
                end, stop = text.rfind(b"\n", 0, found) + 1, text.find(b"\n", found)
                yield text[end : stop if stop >= 0 else len(text)]
