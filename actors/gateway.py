"""The gateway actor: the door for clients."""

import os

from anyio.abc import TaskGroup
from msgspec import Raw

from axiowl import __version__
from axiowl.actors.actor import Actor, Surroundings
from axiowl.core import requests
from axiowl.core.calls import Request
from axiowl.transports.bus import Port
from axiowl.transports.channel import Call
from axiowl.transports.dispatch import refuse_unknown
from axiowl.transports.endpoint import Endpoint
from axiowl.transports.listener import Listener

_PUBLIC = {kind.op for kind in Request.__subclasses__() if kind.__module__ == requests.__name__}


class Gateway(Actor):
    name = "gateway"

    def __init__(self, around: Surroundings, port: Port, tasks: TaskGroup) -> None:
        super().__init__(around, port, tasks)
        self._listener = Listener(around.doors, "service", self._pass_on)
        Endpoint(self._listener.address, around.doors.secret, os.getpid(), __version__).publish(around.layout)

    async def run(self) -> None:
        await self._listener.serve()

    def _pass_on(self, op: str, payload: Raw, call: Call) -> None:
        (self.port.forward if op in _PUBLIC else refuse_unknown)(op, payload, call)
