"""The supervisor: starts the actors in order, restarts them by policy, and stops them in reverse."""

import contextlib
import os
import sys
from collections.abc import Sequence

import anyio
from anyio.abc import TaskGroup, TaskStatus

from axiowl import __version__
from axiowl.actors.actor import Actor, Surroundings
from axiowl.actors.children import Children
from axiowl.actors.delivery.actor import Delivery
from axiowl.actors.delivery.requests import WindDown
from axiowl.actors.discovery import Discovery
from axiowl.actors.evidence import Evidence
from axiowl.actors.gateway import Gateway
from axiowl.actors.messages import ChildHealth, CountRows, CountWaiting, Event, LogError, Trail
from axiowl.actors.pipeline import Pipeline
from axiowl.actors.registry import Registry
from axiowl.actors.restarts import Restarts
from axiowl.core.errors import AxiOwlError
from axiowl.core.requests import Health, ServiceStatus, Status, Stop
from axiowl.transports.bus import Bus, Port
from axiowl.transports.dispatch import Dispatcher, as_answer, handlers_of, handles
from axiowl.transports.endpoint import Endpoint

# Evidence is first, so that it stops last. The gateway is last: it tells clients that all is ready.
ACTORS: tuple[type[Actor], ...] = (Evidence, Registry, Discovery, Children, Delivery, Pipeline, Gateway)


class _Supervised:
    def __init__(self, kind: type[Actor]) -> None:
        self.kind = kind
        self.restarts = Restarts()
        self.is_running = False
        self.scope = anyio.CancelScope()
        self.stopped = anyio.Event()


class Supervisor:
    def __init__(self, around: Surroundings, actors: Sequence[type[Actor]] = ACTORS) -> None:
        self._around = around
        self._actors = [_Supervised(kind) for kind in actors]
        ops = {kind.name: [op for part in (kind, *kind.part_types) for op in handlers_of(part)] for kind in actors}
        self._bus = Bus({"supervisor": handlers_of(Supervisor), **ops})
        self._port = Port(self._bus, "supervisor")
        self.stopping = anyio.Event()

    async def run(self, *, task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._port.serve, Dispatcher(tasks, self))
                tasks.start_soon(self._around.writer.run)
                await self._start_then_stop(tasks, task_status)
                tasks.cancel_scope.cancel()
            await self._around.writer.flush()
        finally:
            self._bus.close()

    async def _start_then_stop(self, tasks: TaskGroup, task_status: TaskStatus[None]) -> None:
        for actor in self._actors:
            await tasks.start(self._keep_alive, actor)
        self._note("service_started", version=__version__, pid=os.getpid())
        task_status.started()
        await self.stopping.wait()
        self._note("service_stopping", pid=os.getpid())
        for actor in reversed(self._actors):
            if actor.kind is Delivery and actor.is_running:
                with contextlib.suppress(AxiOwlError), anyio.move_on_after(5):
                    await self._port.ask(WindDown())
            actor.scope.cancel()
            await actor.stopped.wait()

    async def _keep_alive(self, actor: _Supervised, *, task_status: TaskStatus[None]) -> None:
        with actor.scope:
            await self._restarting(actor, task_status)
        actor.stopped.set()

    async def _restarting(self, actor: _Supervised, task_status: TaskStatus[None]) -> None:
        has_started = False
        while True:
            port = Port(self._bus, actor.kind.name)
            try:
                async with anyio.create_task_group() as tasks:
                    instance = actor.kind(self._around, port, tasks)
                    tasks.start_soon(port.serve, Dispatcher(tasks, instance, *instance.parts))
                    tasks.start_soon(instance.run)
                    actor.is_running = True
                    if not has_started:
                        has_started = True
                        task_status.started()
                    try:
                        await anyio.sleep_forever()
                    finally:
                        instance.stop()
            except Exception as error:
                actor.restarts.note_crash(str(as_answer(error)))
                if not has_started or actor.restarts.is_down:
                    raise  # the next client starts a whole new service
                self._note("actor_crashed", actor=actor.kind.name, error=actor.restarts.last_error)
            finally:
                actor.is_running = False
                port.abandon(f"the service's {actor.kind.name} actor stopped")
            await anyio.sleep(actor.restarts.pause)
            await self._around.writer.settle()  # its successor reads the store

    def _note(self, event_type: str, **fields: object) -> None:
        self._port.tell(Trail(events=[Event(event_type, fields)]))

    @handles(Stop)
    def stop(self, _: Stop) -> None:
        self.stopping.set()

    @handles(Status)
    async def status(self, _: Status) -> ServiceStatus:
        agents, nodes = await self._port.ask(CountRows())
        waiting = await self._port.ask(CountWaiting())
        actors = [
            Health(
                each.kind.name,
                "running" if each.is_running else "restarting",
                each.restarts.count,
                os.getpid(),
                each.restarts.last_error,
            )
            for each in self._actors
        ]
        endpoint = Endpoint.read(self._around.layout)
        store_error = self._around.writer.error
        return ServiceStatus(
            version=__version__,
            pid=os.getpid(),
            endpoint=endpoint.address if endpoint else "",
            role="supervisor",
            python=sys.executable,
            actors=actors + await self._port.ask(ChildHealth()),
            agents=agents,
            nodes=nodes,
            waiting_messages=sum(count for count, _ in waiting.values()),
            store_error=str(store_error) if store_error else await self._port.ask(LogError()),
        )
