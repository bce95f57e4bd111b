"""Providers' programs that run a turn for us with no terminal.

A run is not our child in any way that matters: it has its own process group, writes to a file, and is
listed on disk, so a restart of the service neither cuts it short nor loses count of it.
"""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio

from axiowl.core.text import one_line
from axiowl.providers.records import pauses
from axiowl.system.files import make_private_folder, open_private, remove_file, replace_file
from axiowl.system.liveness import birth_of, is_running
from axiowl.system.locks import is_locked, try_lock
from axiowl.system.paths import Layout
from axiowl.system.processes import end_group, start_detached


class NoRoom(Exception):
    """No run can start now. The text is what the message waits for."""


class Run:
    def __init__(self, stem: Path, pid: int, birth: str, process: "subprocess.Popen[bytes] | None" = None) -> None:
        self.pid, self._birth, self._stem = pid, birth, stem
        self.process = process  # None for a run that an earlier edge process started
        self.output, self.errors = stem.with_suffix(".out"), stem.with_suffix(".err")

    def is_running(self) -> bool:
        if self.process:
            return self.process.poll() is None
        return is_running(self.pid, self._birth) if self.pid else is_locked(str(self.output))

    async def wait(self) -> None:
        async for _ in pauses():
            if not self.is_running():
                return

    def last_words(self) -> str:
        try:
            return one_line(self.errors.read_bytes()[-400:].decode(errors="replace"))
        except FileNotFoundError:
            return ""

    def kill(self) -> None:
        if self.pid and self.is_running():
            end_group(self.pid)

    def clean_up(self) -> None:
        """Remove an ended run's files, which hold the conversation."""
        if not self.is_running():
            for path in (self._stem.with_suffix(".run"), self.output, self.errors):
                remove_file(str(path))


class Headless:
    def __init__(self, layout: Layout, provider: str, limit: int) -> None:
        self._folder = Path(layout.runtime, "headless")
        self._provider, self._limit = provider, limit

    def running(self, session_id: str) -> Run | None:
        return next((run for run in self._runs(f"{self._name(session_id)}-") if run.is_running()), None)

    async def start(
        self,
        session_id: str,
        command: Sequence[str],
        *,
        cwd: str,
        env: Mapping[str, str],
        stdin: bytes | None,
    ) -> Run:
        """`stdin` is all of its input, or None for a pipe. Raises `NoRoom`, or `OSError` if it cannot start."""
        make_private_folder(str(self._folder))
        while (lock := try_lock(str(self._folder / "lock"))) is None:  # noqa: ASYNC110 (another process has it)
            await anyio.sleep(0.005)
        try:
            if self.running(session_id):
                raise NoRoom("an earlier headless turn of this session is still running")
            if sum(run.is_running() for run in self._runs()) >= self._limit:
                raise NoRoom(f"{self._limit} headless turns are running already (max_headless_resumes)")
            return self._spawn(
                self._folder / f"{self._name(session_id)}-{os.urandom(4).hex()}", command, cwd, env, stdin
            )
        finally:
            os.close(lock)

    def clean_up(self) -> None:
        """For runs that ended while no edge was looking."""
        for run in self._runs(f"{self._provider}-"):
            run.clean_up()

    def _name(self, session_id: str) -> str:
        return f"{self._provider}-{hashlib.sha256(session_id.encode()).hexdigest()[:16]}"

    def _runs(self, prefix: str = "") -> list[Run]:
        runs, names = [], os.listdir(self._folder) if os.path.isdir(self._folder) else []
        for path in (self._folder / name for name in names if name.startswith(prefix) and name.endswith(".run")):
            try:
                pid, _, birth = path.read_text().partition(" ")
                runs.append(Run(path, int(pid), birth))
            except (FileNotFoundError, ValueError):
                continue
        return runs

    @staticmethod
    def _spawn(stem: Path, command: Sequence[str], cwd: str, env: Mapping[str, str], stdin: bytes | None) -> Run:
        with (
            tempfile.TemporaryFile(dir=stem.parent) as given,
            open(stem.with_suffix(".out"), "wb", opener=lambda path, _: try_lock(path) or -1) as output,
            open(stem.with_suffix(".err"), "wb", opener=open_private) as errors,
        ):
            # Should we die before its pid is listed, the lock that it inherits with its output shows it running.
            replace_file(str(stem.with_suffix(".run")), b"0")
            given.write(stdin or b"")
            given.seek(0)
            source = subprocess.PIPE if stdin is None else given
            process = start_detached(command, cwd=cwd, env=env, stdin=source, stdout=output, stderr=errors)
        birth = birth_of(process.pid) or ""
        replace_file(str(stem.with_suffix(".run")), f"{process.pid} {birth}".encode())
        return Run(stem, process.pid, birth, process)
