"""Group commit: whatever is queued reaches the disk in one transaction, in order."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Callable
from typing import NamedTuple

import anyio
import anyio.lowlevel
import anyio.to_thread

from axiowl.core.errors import StoreError
from axiowl.store.database import Statement, open_for_writing, store_error

Then = Callable[[StoreError | None], None]
_RETRY_SECONDS = 1.0
_GATHERING_ROUNDS = 2  # of the event loop, under load: enough for sends that wait in the sockets to join a commit
_ENOUGH_JOBS = 3  # waiting for more than this keeps their senders idle for longer than it saves
_QUICK_SECONDS = 0.002  # on a disk this quick, handing a commit to a thread costs more than waiting for it


class _Job(NamedTuple):
    statements: list[Statement]
    then: Then
    insists: bool


def _identity(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


class Writer:
    def __init__(self, path: str, on_bug: Callable[[Exception], object]) -> None:
        self._path, self._on_bug = path, on_bug
        self._connection = open_for_writing(path)
        self._identity = _identity(path)
        self._usual_seconds = 0.0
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
        was_shared = False
        while True:
            if self.error and self._jobs:
                with anyio.move_on_after(_RETRY_SECONDS):
                    await self._queued.wait()
            else:
                await self._queued.wait()
            for _ in range(_GATHERING_ROUNDS if was_shared and len(self._jobs) < _ENOUGH_JOBS else 0):
                await anyio.lowlevel.checkpoint()
            self._queued, was_shared = anyio.Event(), len(self._jobs) > 1
            await self.flush()

    async def flush(self) -> None:
        jobs, self._jobs = self._jobs, []
        error = None
        try:
            # Only the commit waits for the disk. A thread that ran the statements too would queue for the
            # interpreter lock after each of them.
            while unfit := self._execute(jobs):
                jobs.remove(unfit[0])
                self._tell(*unfit)
            if self._usual_seconds < _QUICK_SECONDS:
                self._commit()
            else:
                with anyio.CancelScope(shield=True):
                    await anyio.to_thread.run_sync(self._commit)
            if any(job.statements for job in jobs):
                self.error = None
        except (sqlite3.Error, StoreError) as cause:
            with contextlib.suppress(sqlite3.Error):
                self._connection.rollback()
            error = self.error = cause if isinstance(cause, StoreError) else store_error(self._path, cause)
            self._jobs[:0] = [job for job in jobs if job.insists]
            jobs = [job for job in jobs if not job.insists]
        for job in jobs:
            self._tell(job, error)

    def _commit(self) -> None:
        start = time.perf_counter()
        self._connection.commit()
        self._usual_seconds += (time.perf_counter() - start - self._usual_seconds) / 16

    def _execute(self, jobs: list[_Job]) -> tuple[_Job, StoreError] | None:
        """Undoes everything and returns a job that no store could take, so that the others go without it."""
        if _identity(self._path) != self._identity:
            raise StoreError(f"the store {self._path} was moved or deleted; run `axiowl service stop` and try again")
        self._connection.execute("BEGIN IMMEDIATE")
        for job in jobs:
            try:
                for sql, values in job.statements:
                    self._connection.execute(sql, values)
            except (sqlite3.IntegrityError, sqlite3.DataError, OverflowError, UnicodeError) as error:
                self._connection.rollback()
                return job, StoreError(f"the store cannot take this: {error}; check the values given")
        return None

    def _tell(self, job: _Job, error: StoreError | None) -> None:
        try:
            if error and job.insists:
                raise RuntimeError(error)
            job.then(error)
        except Exception as bug:
            self._on_bug(bug)

    def close(self) -> None:
        self._connection.close()
