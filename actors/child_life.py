"""One run of a child process: killed if it hangs or floods, ended when idle."""

import contextlib
import math
import os
import subprocess
import sys
import time

import anyio
from anyio.abc import Process

from axiowl.actors.messages import Ping
from axiowl.core.errors import AxiOwlError
from axiowl.core.text import one_line
from axiowl.system.processes import end_group, own_group
from axiowl.transports.channel import Channel

START_SECONDS = 30.0
HUNG_SECONDS = 15.0
_PING_TRIES = 2
PING_WHEN_BUSY_SECONDS = 2.0
_PING_WHEN_QUIET_SECONDS = 60.0
FLOOD_BYTES_A_MINUTE = 1_000_000
_LOGGED_BYTES_A_LIFE = 64_000
_CUT_OFF = "it lost its connection to the supervisor"


async def _ping(channel: Channel) -> bool:
    """In several tries, because a clock that ran on while the machine slept ends one of them at once."""
    for _ in range(_PING_TRIES):
        with anyio.move_on_after(HUNG_SECONDS / _PING_TRIES):
            return await channel.ask(Ping())
    raise TimeoutError


class Life:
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
        code = process.returncode or 0
        if self._verdict is not None and not (self._verdict == _CUT_OFF and code > 0):
            return self._verdict
        self.was_killed_starting = code < 0 and not self.channel
        words = one_line(self._last_words.decode(errors="replace").strip().rpartition("\n")[2])[:300]
        return f"it was killed by signal {-code}" if code < 0 else f"it exited with code {code}: {words}"

    async def _exit_of(self, process: Process) -> None:
        # asyncio's wait() would also wait for a grandchild that holds the pipe.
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
        quiet_since = last_needed
        while self._verdict is None:
            # A call may stay open for days, so the pings thin out until there is a new one.
            pause = PING_WHEN_BUSY_SECONDS + time.monotonic() - quiet_since if channel.is_busy else math.inf
            with anyio.move_on_after(min(pause, _PING_WHEN_QUIET_SECONDS, self._idle_seconds)):
                await self.used.wait()
            if channel.is_open and self.used.is_set():
                await anyio.sleep(PING_WHEN_BUSY_SECONDS)
                self.used = anyio.Event()
                last_needed = quiet_since = time.monotonic()
            try:
                has_peers = await _ping(channel)
            except TimeoutError:
                self._end(f"it did not answer for {HUNG_SECONDS:.0f} s and was killed")
            except AxiOwlError:
                await anyio.sleep(1)  # usually it is exiting, and says why
                self._end(_CUT_OFF)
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
