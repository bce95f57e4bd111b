"""Actors' mailboxes inside the supervisor's process: one inproc PULL socket each."""

from collections.abc import Callable, Coroutine, Iterable, Mapping
from functools import partial
from typing import Any, NoReturn, TypeVar

import anyio
import anyio.lowlevel
import zmq
from msgspec import Raw

from axiowl.core.calls import Request
from axiowl.transports.channel import Call, Channel, Dispatch, OnAnswer
from axiowl.transports.dispatch import refuse_unknown

R = TypeVar("R")
_BURST = 256
_NOBLOCK = int(zmq.NOBLOCK)  # the enum costs as much as the call that it is passed to


class Mailbox:
    """It outlives its actor, so what is sent during a restart waits."""

    def __init__(self, context: "zmq.Context[zmq.Socket[bytes]]", name: str) -> None:
        self.pull, self.push = context.socket(zmq.PULL), context.socket(zmq.PUSH)
        self.pull.set(zmq.RCVHWM, 0)
        self.pull.bind(f"inproc://{name}")
        self.push.set(zmq.SNDHWM, 0)
        self.push.connect(f"inproc://{name}")
        self.unread = 0
        self.reader: Callable[[], None] | None = None

    def take(self) -> bytes:
        self.unread -= 1
        return self.pull.recv(_NOBLOCK)


class Bus:
    """Every sender is in this thread, so one task can empty all mailboxes without watching a descriptor.

    Waking a task for each hop would cost more than the actors' own work.
    """

    def __init__(self, ops_by_actor: Mapping[str, Iterable[str]]) -> None:
        self._context = zmq.Context(io_threads=0)
        self.names = list(ops_by_actor)
        self.owners = {op: index for index, ops in enumerate(ops_by_actor.values()) for op in ops}
        self.mailboxes = [Mailbox(self._context, name) for name in self.names]
        self._asleep: anyio.Event | None = None

    def post(self, mailbox: Mailbox, sender: bytes, frame: bytes) -> None:
        mailbox.push.send(sender + frame, _NOBLOCK)
        mailbox.unread += 1
        self.stir()

    def stir(self) -> None:
        if asleep := self._asleep:
            self._asleep = None
            asleep.set()

    async def run(self) -> NoReturn:
        # The last actors face the clients, and their answers should leave before the logs are written.
        mailboxes = self.mailboxes[::-1]
        while True:
            handled, before = 0, -1
            while before < handled < _BURST:
                before = handled
                for mailbox in mailboxes:
                    if mailbox.unread and mailbox.reader:
                        mailbox.reader()
                        handled += 1
            if handled > before:
                await anyio.lowlevel.checkpoint()
            else:
                self._asleep = asleep = anyio.Event()
                await asleep.wait()

    def close(self) -> None:
        self._context.destroy(linger=0)


class Port:
    """One life of one actor on the bus. A request goes to whichever actor handles it."""

    def __init__(self, bus: Bus, name: str) -> None:
        index = bus.names.index(name)
        self._bus, self._owners, self._mailbox = bus, bus.owners, bus.mailboxes[index]
        self.dispatch: Dispatch = refuse_unknown
        self._channels = [
            Channel(partial(bus.post, mailbox, bytes([index])), lambda op, raw, call: self.dispatch(op, raw, call))
            for mailbox in bus.mailboxes
        ]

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
        """Raises what handling a message raised, so that it is this actor that crashes."""
        crashed, errors = anyio.Event(), []

        def read() -> None:
            try:
                self._receive()
            except Exception as error:
                self._mailbox.reader = None
                errors.append(error)
                crashed.set()

        self._mailbox.reader = read
        self._bus.stir()
        try:
            await crashed.wait()
        finally:
            self._mailbox.reader = None
        raise errors[0]

    def drain(self) -> None:
        while self._mailbox.unread:
            self._receive()

    def abandon(self, reason: str) -> None:
        for channel in self._channels:
            channel.abandon(reason)

    def _receive(self) -> None:
        frame = self._mailbox.take()
        self._channels[frame[0]].feed(memoryview(frame)[1:])
