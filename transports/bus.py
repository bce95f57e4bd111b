"""Actors' mailboxes inside the supervisor's process: one inproc PULL socket each."""

from collections.abc import Callable, Coroutine, Iterable, Mapping
from functools import partial
from typing import Any, NoReturn, TypeVar

import anyio
import zmq
from msgspec import Raw

from axiowl.core.calls import Request
from axiowl.transports.channel import Call, Channel, Dispatch, OnAnswer
from axiowl.transports.dispatch import refuse_unknown
from axiowl.transports.eager import scheduler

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
        self.reader: Port | None = None


class Bus:
    """Every sender is in this thread, so one callback can empty all mailboxes without watching a descriptor.

    Waking a task for each hop would cost more than the actors' own work.
    """

    def __init__(self, ops_by_actor: Mapping[str, Iterable[str]]) -> None:
        self._context = zmq.Context(io_threads=0)
        self.names = list(ops_by_actor)
        self.owners = {op: index for index, ops in enumerate(ops_by_actor.values()) for op in ops}
        self.mailboxes = [Mailbox(self._context, name) for name in self.names]
        self._call_soon = scheduler()
        self._is_stirred = False

    def post(self, mailbox: Mailbox, sender: bytes, frame: bytes) -> None:
        mailbox.push.send(sender + frame, _NOBLOCK)
        mailbox.unread += 1
        self.stir()

    def stir(self) -> None:
        if not self._is_stirred:
            self._is_stirred = True
            self._call_soon(self._hand_out)

    def _hand_out(self) -> None:
        handled, before = 0, -1
        while before < handled < _BURST:
            before = handled
            # The last actors face the clients, and their answers should leave first.
            for mailbox in reversed(self.mailboxes):
                if mailbox.unread and mailbox.reader:
                    mailbox.reader.read_one()
                    handled += 1
        self._is_stirred = False
        if handled > before:
            self.stir()

    def close(self) -> None:
        self._context.destroy(linger=0)


class Port:
    """One life of one actor on the bus. A request goes to whichever actor handles it."""

    def __init__(self, bus: Bus, name: str) -> None:
        index = bus.names.index(name)
        self._bus, self._mailbox = bus, bus.mailboxes[index]
        self._channels = [
            Channel(partial(bus.post, mailbox, bytes([index])), refuse_unknown) for mailbox in bus.mailboxes
        ]
        self._by_op = {op: self._channels[owner] for op, owner in bus.owners.items()}
        self._crashed = anyio.Event()
        self._error: Exception

    def ask(self, request: Request[R], on_item: Callable[[Raw], None] | None = None) -> Coroutine[Any, Any, R]:
        return self._by_op[request.op].ask(request, on_item)

    def tell(self, request: Request[Any]) -> None:
        self._by_op[request.op].tell(request)

    def start(self, request: Request[Any], on_answer: OnAnswer) -> Callable[[], None]:
        return self._by_op[request.op].start(request.op, request, on_answer)

    def hand_on(self, request: Request[Any], call: Call) -> None:
        self.forward(request.op, request, call)

    def forward(self, op: str, payload: object, call: Call) -> None:
        if op in self._by_op:
            self._by_op[op].forward(op, payload, call)
        else:
            refuse_unknown(op, Raw(), call)

    async def serve(self, dispatch: Dispatch) -> NoReturn:
        """Raises what handling a message raised, so that it is this actor that crashes."""
        for channel in self._channels:
            channel.dispatch = dispatch
        self._mailbox.reader = self
        self._bus.stir()
        try:
            await self._crashed.wait()
        finally:
            self._mailbox.reader = None
        raise self._error

    def read_one(self) -> None:
        mailbox = self._mailbox
        mailbox.unread -= 1
        frame = mailbox.pull.recv()  # it is there, though on Windows word of it may still be crossing a socket
        try:
            self._channels[frame[0]].feed(memoryview(frame)[1:])
        except Exception as error:
            mailbox.reader, self._error = None, error
            self._crashed.set()

    def drain(self) -> None:
        while self._mailbox.unread:
            self.read_one()

    def abandon(self, reason: str) -> None:
        for channel in self._channels:
            channel.abandon(reason)
