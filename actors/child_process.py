"""The inside of a child process: what the MCP host and the edge hosts have in common."""

import contextlib
import functools
import gc
import logging
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import anyio
import msgspec
from anyio.abc import TaskGroup
from msgspec import Raw

from axiowl.actors.messages import ChildReady, ChildStart, OpenDoor, Ping
from axiowl.system.liveness import birth_of, is_running
from axiowl.system.locks import try_lock
from axiowl.system.paths import Layout
from axiowl.system.processes import end_group, end_group_when_input_closes
from axiowl.transports.channel import Call
from axiowl.transports.dialer import Dialer
from axiowl.transports.dispatch import Dispatcher, handles
from axiowl.transports.listener import Listener


class ChildProcess:
    """A subclass answers the supervisor with its own handlers. Those of `door_owner` answer its peers too."""

    def __init__(self, start: ChildStart, tasks: TaskGroup) -> None:
        self.start, self.tasks = start, tasks
        self.door_owner: object = None
        dispatch = Dispatcher(tasks, self, otherwise=self._to_door_owner)
        self._dialer = Dialer(start.supervisor, start.doors.secret, dispatch)
        self.supervisor = self._dialer.channel
        self._door: Listener | None = None

    async def run(self) -> None:
        pass

    @functools.cached_property
    def _door_dispatch(self) -> Dispatcher:
        return Dispatcher(self.tasks, self.door_owner)

    def _to_door_owner(self, op: str, payload: Raw, call: Call) -> None:
        self._door_dispatch(op, payload, call)

    @handles(Ping)
    def ping(self, _: Ping) -> bool:
        return self._door is not None and self._door.has_peers

    @handles(OpenDoor)
    def open_door(self, _: OpenDoor) -> str:
        if self._door is None:
            self._door = Listener(self.start.doors, self.start.name, self._door_dispatch)
            self.tasks.start_soon(self._door.serve)
        return self._door.address


def _outlive_predecessor(path: Path) -> None:
    """One left by a killed supervisor may be frozen in mid-write, and would make our recovery a lie."""
    while (lock := try_lock(str(path))) is None:
        time.sleep(0.02)
        pid, _, birth = path.read_text().strip().partition(" ")
        if pid.isdecimal() and is_running(int(pid), birth):
            end_group(int(pid))
    with contextlib.suppress(OSError):  # a full disk need not stop the child
        os.write(lock, f"{os.getpid()} {birth_of(os.getpid())}".ljust(64).encode())


def run_child(make: Callable[[ChildStart, TaskGroup], ChildProcess]) -> None:
    line = sys.stdin.buffer.readline()
    if not line:
        return
    start = msgspec.json.decode(line, type=ChildStart)
    end_group_when_input_closes()
    logging.disable(logging.WARNING)  # libraries warn of a peer's bad input, quoting it, which could pass for a flood
    _outlive_predecessor(Path(Layout(start.root).runtime, f"{start.name}.lock"))

    async def main() -> None:
        async with anyio.create_task_group() as tasks:
            child = make(start, tasks)
            child.supervisor.tell(ChildReady(start.name, start.token))
            tasks.start_soon(child._dialer.serve)
            tasks.start_soon(child.run)
            gc.freeze()
            await anyio.sleep_forever()  # also if the connection ends: closing our input ends the whole group

    try:
        anyio.run(main)
    except Exception as error:
        import traceback

        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        traceback.print_exception(error)
    os._exit(1)
