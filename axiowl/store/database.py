"""Opening the store, and reading it."""

import contextlib
import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from axiowl.core.errors import BadRequest, StoreError
from axiowl.store.migrations import MIGRATIONS
from axiowl.system.files import open_private

Statement = tuple[str, Sequence[object]]

_LOG_BYTES = 2**22  # about where SQLite goes back to the start of its write-ahead log
_NEXT_STEPS = {
    "SQLITE_FULL": "free some disk space and try again",
    "SQLITE_IOERR": "check that its disk has space and works, and try again",
    "SQLITE_READONLY": "make the state folder and its files writable",
    "SQLITE_CANTOPEN": "make the state folder and its files readable and writable",
    "SQLITE_BUSY": "close the other program that is writing to it",
}
_DAMAGED = "it is damaged: run `axiowl service stop`, then restore it from a backup or move it aside to start empty"


def store_error(path: str, error: Exception) -> StoreError:
    code = getattr(error, "sqlite_errorname", "SQLITE_CANTOPEN" if isinstance(error, OSError) else "")
    step = next((step for prefix, step in _NEXT_STEPS.items() if code.startswith(prefix)), _DAMAGED)
    return StoreError(f"cannot use the store {path}: {error}; {step}")


def open_for_writing(path: str, migrations: Sequence[str] = MIGRATIONS) -> sqlite3.Connection:
    try:
        os.close(open_private(path, os.O_RDWR | os.O_CREAT))  # SQLite gives its side files the same mode
        connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=0.25)
        try:
            _migrate(connection, path, migrations)
        except BaseException:
            connection.close()
            raise
    except (sqlite3.Error, OSError) as error:
        raise store_error(path, error) from None
    _grow_log(f"{path}-wal")
    return connection


def _grow_log(path: str) -> None:
    """A sync that also lengthens the file takes about twice as long. SQLite ignores zeros after its last frame."""
    import shutil

    with contextlib.suppress(OSError), open(path, "r+b", buffering=0) as log:
        if shutil.disk_usage(os.path.dirname(path)).free > 100 * _LOG_BYTES:
            log.write(bytes(max(0, _LOG_BYTES - log.seek(0, os.SEEK_END))))


def _migrate(connection: sqlite3.Connection, path: str, migrations: Sequence[str]) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(migrations):
        raise StoreError(
            f"the store {path} has format {version}, and this AxiOwl knows up to {len(migrations)}; upgrade AxiOwl"
        )
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # on macOS a plain fsync does not reach the disk
    connection.execute(f"PRAGMA journal_size_limit = {16 * 2**20}")
    for number, script in enumerate(migrations[version:], version + 1):
        connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")


class Reader:
    """Sees what is committed, and never waits for the writer."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self._connection = sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True, isolation_level=None)
        except sqlite3.Error as error:
            raise store_error(path, error) from None

    def rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise store_error(self.path, error) from None
        except (OverflowError, UnicodeEncodeError) as error:
            raise BadRequest(f"no stored value can match this: {error}; check what was typed") from None

    def close(self) -> None:
        self._connection.close()
