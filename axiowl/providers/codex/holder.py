"""Whatever holds one thread: the daemon, another process, or a headless run of ours."""

import anyio

from axiowl.core.errors import NotStarted
from axiowl.providers.codex import resume, rollout
from axiowl.providers.codex.state import Codex
from axiowl.providers.edge import Host
from axiowl.providers.headless import Run
from axiowl.system.processes import python_module

_MAX_FRUITLESS_RESUMES = 2


class Holder:
    def __init__(self, host: Host, codex: Codex, thread_id: str) -> None:
        self.fruitless_resumes = 0  # since a message last entered a turn
        self._host, self._codex, self._thread_id = host, codex, thread_id
        self._run: Run | None = None
        self._resume_error = ""

    def waits_for(self) -> str:
        """What keeps a queued message from its turn."""
        status = self._codex.servers.status(self._thread_id)
        if status is not None:
            if status.get("activeFlags"):
                return f"a person to answer Codex's question in that session (`codex resume {self._thread_id}`)"
            return "the session's running turn to end" if status.get("type") == "active" else ""
        if not self._codex.home.is_held(self._thread_id):
            return ""
        turn = self._last_turn()
        if turn in ("starting", "running"):
            return "the session's running turn to end"
        if self._host.headless.running(self._thread_id):
            return ""
        if turn == "aborted":
            return "the person's next prompt: an interrupted turn has paused the queue of that Codex window"
        return "the Codex window that holds the session to look at its queue, as it does about every 10 s"

    def is_starting(self) -> bool:
        """Codex takes a message off the queue as its turn starts, and records it only once the tools are ready."""
        status = self._codex.servers.status(self._thread_id)
        if status is not None:
            return status.get("type") == "active" and self._last_turn() != "running"
        return self.is_held_elsewhere() and self._last_turn() == "starting"

    def is_held_elsewhere(self) -> bool:
        return self._thread_id not in self._codex.servers.loaded and self._codex.home.is_held(self._thread_id)

    def _last_turn(self) -> rollout.Turn:
        return rollout.last_turn(path) if (path := self._codex.rollout(self._thread_id)) else "over"

    async def entered(self, message_id: str) -> bool | None:
        path = self._codex.rollout(self._thread_id)
        if not path or not path.exists():  # only a thread with no turn yet has none
            return None if self._codex.threads.get(self._thread_id) else False
        return await anyio.to_thread.run_sync(rollout.entered, path, message_id)

    async def resume(self) -> None:
        """Have a closed thread's queue worked through. Raises `NoRoom`, or `NotStarted` if that keeps failing."""
        if self._run or self._host.headless.running(self._thread_id):
            return
        if self.fruitless_resumes >= _MAX_FRUITLESS_RESUMES:
            next_step = f"open it with `codex resume {self._thread_id}` and send again"
            raise NotStarted(f"the closed session could not be resumed: {self._resume_error}; {next_step}")
        home, known_daemon = self._codex.home, str(self._codex.servers.daemon_pid)
        command = python_module(resume.__name__, home.place.program, self._thread_id, known_daemon)
        try:
            self._run = await self._host.headless.start(
                self._thread_id, command, cwd=str(home.path), env=home.place.env, stdin=b""
            )
        except OSError as error:
            self._resume_error = str(error)
        else:
            self._host.tasks.start_soon(self._see_off, self._run)
        self.fruitless_resumes += 1

    async def _see_off(self, run: Run) -> None:
        await run.wait()
        self._run, self._resume_error = None, run.last_words() or "Codex ran no turn"
        run.clean_up()
        if session := self._codex.session(self._thread_id):
            self._host.announce(session)
