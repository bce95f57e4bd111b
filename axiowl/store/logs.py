"""The JSONL logs: appended to, rotated by size, and read past any torn line."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from axiowl.system.files import move_over, open_private, remove_file

ERROR_LOG_BYTES = 2**20


class Log:
    def __init__(self, path: str, max_bytes: int, files: int) -> None:
        self._path, self._max_bytes, self._files = path, max_bytes, files
        self._file: BinaryIO | None = None

    def append(self, lines: bytes) -> None:
        """A file ends with the line that takes it past its limit."""
        try:
            while lines:
                file, size = self._with_room()
                end = lines.find(b"\n", self._max_bytes - size) + 1 or len(lines)
                if file.write(lines[:end]) != end:
                    raise OSError(f"{self._path} was written only in part; the disk may be full")
                lines = lines[end:]
        except OSError:
            self.close()
            raise

    def _with_room(self) -> tuple[BinaryIO, int]:
        if self._file is not None:
            status = os.fstat(self._file.fileno())
            if status.st_size < self._max_bytes and status.st_nlink:
                return self._file, status.st_size
            self.close()
        self._file = self._open()
        return self._file, min(self._file.tell(), self._max_bytes)

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            file.close()

    def _open(self) -> BinaryIO:
        os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
        rotate(self._path, self._max_bytes, self._files)
        file = open(self._path, "a+b", buffering=0, opener=open_private)  # noqa: SIM115
        if file.seek(0, os.SEEK_END):
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":  # torn by a crash: keep it apart from the next record
                file.write(b"\n")
        return file


def rotate(path: str, max_bytes: int, files: int) -> None:
    """If it is full, make it `path.1`, and so on, keeping `files` in all."""
    if not os.path.exists(path) or os.path.getsize(path) < max_bytes:
        return
    names = [path, *(f"{path}.{number}" for number in range(1, files))]
    remove_file(names[-1])
    for newer, older in reversed(list(zip(names, names[1:], strict=False))):  # noqa: RUF007
        if os.path.exists(newer):
            move_over(newer, older)


def send_errors_to(path: str) -> None:
    """Make this process's standard error that file, or failing that, nothing."""
    try:
        rotate(path, ERROR_LOG_BYTES, 2)
        log = open_private(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    except OSError:
        log = os.open(os.devnull, os.O_WRONLY)
    os.dup2(log, 2)
    os.close(log)


def rotate_errors(path: str) -> None:
    """Does nothing if standard error goes elsewhere."""
    with contextlib.suppress(OSError):
        status = os.fstat(2)
        if status.st_size >= ERROR_LOG_BYTES and os.path.samestat(status, os.stat(path)):
            send_errors_to(path)


def with_rotated(path: str) -> list[Path]:
    """The log's files, oldest first."""
    log = Path(path)
    older = [each for each in log.parent.glob(f"{log.name}.*") if each.suffix[1:].isdecimal()]
    return [*sorted(older, key=lambda each: -int(each.suffix[1:])), *([log] if log.exists() else [])]


def records(lines: Iterator[bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        try:
            yield msgspec.json.decode(line, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            continue
