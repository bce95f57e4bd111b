"""One child process: started on first use, killed if it hangs or floods, stopped when idle."""

import contextlib
import os
import subprocess
import sys
import time

import anyio
import msgspec
from anyio.abc import Process, TaskGroup

from axiowl.actors.actor import Surroundings
from axiowl.actors.messages import ChildStart, Event, GetPlace, Ping, Trail
from axiowl.actors.restarts import Restarts
from axiowl.core.errors import AxiOwlError, NotStarted
from axiowl.core.hosts import Place
from axiowl.core.requests import Health
from axiowl.core.text import one_line
from axiowl.providers.table import PROVIDERS
from axiowl.system.processes import end_group, general_variables, own_group, python_module
from axiowl.transports.bus import Port
from axiowl.transports.channel import Call, Channel

START_SECONDS = 30.0
HUNG_SECONDS = 15.0
_PING_WHEN_BUSY_SECONDS = 2.0
_PING_WHEN_QUIET_SECONDS = 60.0
FLOOD_BYTES_A_MINUTE = 1_000_000
_LOGGED_BYTES_A_LIFE = 64_000


class Child:
    def __init__(self, name: str, module: str, door: str, around: Surroundings, port: Port, tasks: TaskGroup) -> None:
        self._name, self._module, self._door = name, module, door
        self._around, self._port, self._tasks = around, port, tasks
        self._label = f"edge:{name}" if name in PROVIDERS else name
        self._restarts = Restarts()
        self._backlog: list[tuple[str, object, Call]] = []
        self._life: _Life | None = None

    @property
    def is_alive(self) -> bool:
        return self._life is not None

    def forward(self, op: str, payload: object, call: Call) -> None:
        if self._life and self._life.channel and self._life.channel.is_open:
            self._life.used.set()
            self._life.channel.forward(op, payload, call)
        elif self._restarts.is_down:
            call.fail(self._not_started("keeps crashing"))
        else:
            self._backlog.append((op, payload, call))
            self._start_if_needed()

    def greet(self, token: str, channel: Channel) -> None:
        if self._life and self._life.token == token:
            self._life.channel = channel
            self._life.ready.set()
            backlog, self._backlog = self._backlog, []
            for op, payload, call in backlog:
                if call.is_open:
                    self.forward(op, payload, call)

    def health(self) -> Health:
        life, restarts = self._life, self._restarts
        if life:
            state = "running" if life.channel else "restarting" if restarts.count else "starting"
            return Health(self._label, state, restarts.count, life.pid, restarts.last_error)  # type: ignore[arg-type]
        return Health(self._label, "down" if restarts.is_down else "idle", restarts.count, None, restarts.last_error)

    def _start_if_needed(self) -> None:
        if self._life is None and self._backlog:
            self._life = _Life(self._around.settings.stop_idle_edge_after_minutes * 60)
            self._tasks.start_soon(self._live, self._life)

    async def _live(self, life: "_Life") -> None:
        await anyio.sleep(self._restarts.pause)
        around = self._around
        try:
            place = await self._port.ask(GetPlace(self._name)) if self._name in PROVIDERS else Place()
            start = ChildStart(
                self._name, life.token, around.layout.root, self._door, around.doors, around.settings, place
            )
            python = {name: value for name, value in around.starter_env.items() if name.startswith("PYTHON")}
            env = {**general_variables(around.starter_env), **python, "PATH": os.defpath}
            crash = await life.run(python_module(self._module), env, msgspec.json.encode(start) + b"\n")
        except (OSError, AxiOwlError) as error:
            crash = str(error)
        self._life = None
        if crash:
            self._restarts.note_crash(crash)
            self._port.tell(Trail(events=[Event("child_crashed", {"child": self._label, "error": crash})]))
        if life.channel:
            life.channel.close(f"{self._label} stopped: {crash}")
        if self._restarts.is_down or not (life.channel or life.was_killed_starting):
            backlog, self._backlog = self._backlog, []
            for _, _, call in backlog:
                call.fail(self._not_started("did not start"))
        self._start_if_needed()

    def _not_started(self, what: str) -> NotStarted:
        return NotStarted(f"{self._label} {what}: {self._restarts.last_error}; see `axiowl status`")


class _Life:
    """One run of the process."""

    def __init__(self, idle_seconds: float) -> None:
        self._idle_seconds = idle_seconds
        self.token = os.urandom(8).hex()
        self.pid: int | None = None
        self.channel: Channel | None = None
        self.ready, self.used = anyio.Event(), anyio.Event()
        self.was_killed_starting = False  # from outside, so that another try may well succeed
        self._verdict: str | None = None  # why we ended it; empty if it was only idle
        self._last_words = b""
        self._output_ended = anyio.Event()

    async def run(self, command: list[str], env: dict[str, str], first_line: bytes) -> str:
        """Returns why it ended; nothing if it was idle."""
        process = await anyio.open_process(command, env=env, stderr=subprocess.STDOUT, **own_group())
        self.pid = process.pid
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._read_output, process)
                tasks.start_soon(self._watch)
                assert process.stdin
                with contextlib.suppress(anyio.BrokenResourceError):
                    await process.stdin.send(first_line)
                await self._exit_of(process)
                tasks.cancel_scope.cancel()
        finally:
            end_group(process.pid)
            with anyio.move_on_after(2, shield=True):
                await process.aclose()
        if self._verdict is not None:
            return self._verdict
        code = process.returncode or 0
        self.was_killed_starting = code < 0 and not self.channel
        words = one_line(self._last_words.decode(errors="replace").strip().rpartition("\n")[2])[:300]
        return f"it was killed by signal {-code}" if code < 0 else f"it exited with code {code}: {words}"

    async def _exit_of(self, process: Process) -> None:
        # asyncio's wait() would also wait for a grandchild that holds the pipe.
        while process.returncode is None and not self._output_ended.is_set():
            with anyio.move_on_after(_PING_WHEN_QUIET_SECONDS):
                await self._output_ended.wait()
        with anyio.move_on_after(2):
            await process.wait()

    async def _read_output(self, process: Process) -> None:
        assert process.stdout
        total, this_minute, minute_began = 0, 0, time.monotonic()
        async for chunk in process.stdout:
            if time.monotonic() - minute_began > 60:
                this_minute, minute_began = 0, time.monotonic()
            if total < _LOGGED_BYTES_A_LIFE:
                with contextlib.suppress(OSError):
                    os.write(sys.stderr.fileno(), chunk)
            total, this_minute = total + len(chunk), this_minute + len(chunk)
            self._last_words = (self._last_words + chunk)[-2000:]
            if this_minute > FLOOD_BYTES_A_MINUTE:
                self._end("it flooded its output and was killed")
        self._output_ended.set()

    async def _watch(self) -> None:
        with anyio.move_on_after(START_SECONDS):
            await self.ready.wait()
        channel, last_needed = self.channel, time.monotonic()
        if channel is None:
            self._end(f"it was not ready after {START_SECONDS:.0f} s and was killed")
            return
        while self._verdict is None:
            if not channel.is_busy:
                with anyio.move_on_after(min(_PING_WHEN_QUIET_SECONDS, self._idle_seconds)):
                    await self.used.wait()
            if self.used.is_set() or channel.is_busy:
                await anyio.sleep(_PING_WHEN_BUSY_SECONDS)
                self.used, last_needed = anyio.Event(), time.monotonic()
            try:
                with anyio.fail_after(HUNG_SECONDS):
                    has_peers = await channel.ask(Ping())
            except TimeoutError:
                self._end(f"it did not answer for {HUNG_SECONDS:.0f} s and was killed")
            except AxiOwlError:
                await anyio.sleep(1)  # usually it is exiting, and says why
                self._end("it lost its connection to the supervisor")
            else:
                if has_peers or channel.is_busy or self.used.is_set():
                    last_needed = time.monotonic()
                elif time.monotonic() - last_needed >= self._idle_seconds:
                    channel.close("it was idle")
                    self._end("")

    def _end(self, verdict: str) -> None:
        if self._verdict is None and self.pid:
            self._verdict = verdict
            end_group(self.pid)
            self._output_ended.set()
