"""One child process: started on first use, and again after a crash if calls are waiting for it."""

import os

import anyio
import msgspec
from anyio.abc import TaskGroup

from axiowl.actors.actor import Surroundings
from axiowl.actors.child_life import Life
from axiowl.actors.messages import ChildStart, Event, GetPlace, Trail
from axiowl.actors.restarts import Restarts
from axiowl.core.errors import AxiOwlError, NotStarted
from axiowl.core.hosts import Place
from axiowl.core.requests import Health
from axiowl.providers.table import PROVIDERS
from axiowl.system.processes import general_variables, python_module
from axiowl.transports.bus import Port
from axiowl.transports.channel import Call, Channel


class Child:
    def __init__(self, name: str, module: str, door: str, around: Surroundings, port: Port, tasks: TaskGroup) -> None:
        self._name, self._module, self._door = name, module, door
        self._around, self._port, self._tasks = around, port, tasks
        self._label = f"edge:{name}" if name in PROVIDERS else name
        self._restarts = Restarts()
        self._backlog: list[tuple[str, object, Call]] = []
        self._life: Life | None = None

    @property
    def is_alive(self) -> bool:
        return self._life is not None

    def forward(self, op: str, payload: object, call: Call) -> None:
        if self._life:
            self._life.used.set()
        if self._life and self._life.channel and self._life.channel.is_open:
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
            self._life = Life(self._around.settings.stop_idle_edge_after_minutes * 60)
            self._tasks.start_soon(self._live, self._life)

    async def _live(self, life: Life) -> None:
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
