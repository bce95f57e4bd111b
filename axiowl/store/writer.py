"""Group commit: whatever is queued reaches the disk in one transaction, in order."""

import contextlib
import sqlite3
from collections.abc import Callable
from typing import NamedTuple

import anyio
import anyio.to_thread

from axiowl.core.errors import StoreError
from axiowl.store.database import Statement, open_for_writing, store_error

Then = Callable[[StoreError | None], None]
_RETRY_SECONDS = 1.0


class _Job(NamedTuple):
    statements: list[Statement]
    then: Then
    insists: bool


class Writer:
    def __init__(self, path: str, on_bug: Callable[[Exception], object]) -> None:
        self._path, self._on_bug = path, on_bug
        self._connection = open_for_writing(path)
        self._jobs: list[_Job] = []
        self._queued = anyio.Event()
        self.error: StoreError | None = None  # of the last commit

    def write(self, statements: list[Statement], then: Then) -> None:
        """All of them or none. `then` is told which, after the commit."""
        self._jobs.append(_Job(statements, then, insists=False))
        self._queued.set()

    def insist(self, statements: list[Statement], then: Callable[[], None] = lambda: None) -> None:
        """For what has happened already: it is tried again for as long as the store fails."""
        self._jobs.append(_Job(statements, lambda _: then(), insists=True))
        self._queued.set()

    async def commit(self, statements: list[Statement]) -> None:
        written, errors = anyio.Event(), []

        def then(error: StoreError | None) -> None:
            errors.append(error)
            written.set()

        self.write(statements, then)
        await written.wait()
        if errors[0]:
            raise errors[0]

    async def settle(self) -> None:
        """Wait until what is queued has been tried."""
        with contextlib.suppress(StoreError):
            await self.commit([])

    async def run(self) -> None:
        while True:
            if self.error and self._jobs:
                with anyio.move_on_after(_RETRY_SECONDS):
                    await self._queued.wait()
            else:
                await self._queued.wait()
            self._queued = anyio.Event()
            await self.flush()

    async def flush(self) -> None:
        jobs, self._jobs = self._jobs, []
        try:
            # Only the commit waits for the disk. A thread that ran the statements too would queue for the
            # interpreter lock after each of them.
            self._connection.execute("BEGIN IMMEDIATE")
            for job in jobs:
                for sql, values in job.statements:
                    self._connection.execute(sql, values)
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self._connection.commit)
            self.error = None
        except sqlite3.Error as error:
            with contextlib.suppress(sqlite3.Error):
                self._connection.rollback()
            self.error = store_error(self._path, error)
            self._jobs[:0] = [job for job in jobs if job.insists]
            jobs = [job for job in jobs if not job.insists]
        for job in jobs:
            try:
                job.then(self.error)
            except Exception as error:
                self._on_bug(error)

    def close(self) -> None:
        self._connection.close()
