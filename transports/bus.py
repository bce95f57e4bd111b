"""Actors' mailboxes inside the supervisor's process: one inproc PULL socket each."""

from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, NoReturn, TypeVar

import zmq
from msgspec import Raw

from axiowl.core.calls import Request
from axiowl.transports.channel import Call, Channel, Dispatch, OnAnswer
from axiowl.transports.dispatch import refuse_unknown
from axiowl.transports.zsocket import NOBLOCK, ZSocket

R = TypeVar("R")


class Bus:
    """Mailboxes outlive their actors, so what is sent during a restart waits."""

    def __init__(self, context: "zmq.Context[zmq.Socket[bytes]]", ops_by_actor: Mapping[str, Iterable[str]]) -> None:
        self.names = list(ops_by_actor)
        self.owners = {op: index for index, ops in enumerate(ops_by_actor.values()) for op in ops}
        self.mailboxes = [ZSocket(context, zmq.PULL) for _ in self.names]
        self.slots = [ZSocket(context, zmq.PUSH) for _ in self.names]
        for name, mailbox, slot in zip(self.names, self.mailboxes, self.slots, strict=True):
            mailbox.raw.set(zmq.RCVHWM, 0)
            mailbox.raw.bind(f"inproc://{name}")
            slot.raw.set(zmq.SNDHWM, 0)
            slot.raw.connect(f"inproc://{name}")

    def close(self) -> None:
        for socket in self.slots + self.mailboxes:
            socket.close()


class Port:
    """One life of one actor on the bus. A request goes to whichever actor handles it."""

    def __init__(self, bus: Bus, name: str) -> None:
        index = bus.names.index(name)
        self._owners, self._mailbox = bus.owners, bus.mailboxes[index]
        self.dispatch: Dispatch = refuse_unknown

        def channel_to(slot: ZSocket, sender: bytes = bytes([index])) -> Channel:
            return Channel(lambda frame: slot.raw.send(sender + frame, NOBLOCK), lambda *call: self.dispatch(*call))

        self._channels = [channel_to(slot) for slot in bus.slots]

    def _to(self, op: str) -> Channel:
        return self._channels[self._owners[op]]

    def ask(self, request: Request[R], on_item: Callable[[Raw], None] | None = None) -> Coroutine[Any, Any, R]:
        return self._to(request.op).ask(request, on_item)

    def tell(self, request: Request[Any]) -> None:
        self._to(request.op).tell(request)

    def start(self, request: Request[Any], on_answer: OnAnswer) -> Callable[[], None]:
        return self._to(request.op).start(request.op, request, on_answer)

    def hand_on(self, request: Request[Any], call: Call) -> None:
        self.forward(request.op, request, call)

    def forward(self, op: str, payload: object, call: Call) -> None:
        if op in self._owners:
            self._to(op).forward(op, payload, call)
        else:
            refuse_unknown(op, Raw(), call)

    async def serve(self) -> NoReturn:
        await self._mailbox.serve(self._receive)

    def drain(self) -> None:
        while self._mailbox.is_readable():
            self._receive()

    def abandon(self, reason: str) -> None:
        for channel in self._channels:
            channel.abandon(reason)

    def _receive(self) -> None:
        frame = self._mailbox.raw.recv(NOBLOCK)
        self._channels[frame[0]].feed(memoryview(frame)[1:])
