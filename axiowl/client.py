"""AxiOwl for Python programs: `from axiowl import Client, AsyncClient`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self, TypedDict, TypeVar, Unpack

import msgspec

from axiowl.core.errors import AxiOwlError
from axiowl.core.ids import new_message_id
from axiowl.core.limits import BODY_BYTES, WAIT_SECONDS
from axiowl.core.messages import IfClosed, Letter, Receipt
from axiowl.core.requests import AgentRow
from axiowl.system.paths import Layout
from axiowl.transports.caller import Caller

T = TypeVar("T")
Until = Literal["provider", "reply"]


class NotAccepted(AxiOwlError):
    """AxiOwl refused the message, and nothing was sent."""

    code = "not_accepted"

    def __init__(self, receipt: Receipt) -> None:
        super().__init__(receipt.error)
        self.receipt = receipt


class SendOptions(TypedDict, total=False):
    reply_to: str
    run_id: str
    idempotency_key: str
    strict: bool
    if_closed: IfClosed


class _Mailbox:
    """What both clients do. Each step blocks, on a connection that it has to itself."""

    def __init__(self, mailbox: str = "me", *, state_root: str | os.PathLike[str] | None = None) -> None:
        self._name, self._address = mailbox, ""
        self._layout = Layout(os.fspath(state_root) if state_root else None)
        self._idle: list[Caller] = []

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _caller(self) -> Iterator[Caller]:
        try:
            caller = self._idle.pop()
        except IndexError:
            caller = Caller(self._layout)
        try:
            yield caller
        except BaseException:
            caller.close()
            raise
        self._idle.append(caller)

    def _own_address(self, caller: Caller) -> str:
        self._address = self._address or caller.call("who_am_i", {"host": {"mailbox": self._name}})["address"]
        return self._address

    def _send(self, caller: Caller, to: str, body: str, options: SendOptions, timeout: float | None = None) -> Receipt:
        if unknown := options.keys() - SendOptions.__annotations__.keys():
            raise TypeError(f"unknown option {unknown.pop()!r}; use: {', '.join(SendOptions.__annotations__)}")
        request: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        request |= {"to": to, "sender": self._own_address(caller), "message_id": new_message_id()}
        request["body"] = body.encode(errors="surrogatepass")[: BODY_BYTES + 1]  # the service refuses either by name
        if timeout is not None:
            request |= {"wait": "reply", "timeout": timeout}
        receipt = msgspec.convert(caller.call("send", request), Receipt)
        if not receipt.accepted_by_axiowl:
            raise NotAccepted(receipt)
        return receipt

    def _receipt(self, caller: Caller, message_id: str, until: str = "", timeout: float = 0) -> Receipt:
        request = {"message_id": message_id, "wait": until, "timeout": timeout}
        return msgspec.convert(caller.call("get_receipt", request), Receipt)

    def _agents(self, caller: Caller, include_all: bool) -> list[AgentRow]:
        return msgspec.convert(caller.call("list_agents", {"include_all": include_all}), list[AgentRow])

    def _borrow_letters(self, caller: Caller, wait: float) -> list[Letter]:
        letters: list[Letter] = []
        page = {"more": True, "last_seq": 0}
        while page["more"]:
            request = {"name": self._own_address(caller), "after_seq": page["last_seq"], "wait": 0 if letters else wait}
            loan = caller.start("read_inbox", request)
            page = caller.next()[2]
            caller.let_run(loan)
            letters += msgspec.convert(page["letters"], list[Letter])
        return letters

    def _mark_read(self, caller: Caller, outcome: T) -> T:
        """The last step, so that letters which never reach the program stay unread."""
        letters = [outcome.reply] if isinstance(outcome, Receipt) else outcome if isinstance(outcome, list) else []
        if ids := [letter.message_id for letter in letters if isinstance(letter, Letter)]:
            caller.call("mark_read", {"message_ids": ids})
        return outcome


class Client(_Mailbox):
    """Sends from a mailbox, which is made if need be, and reads it. Threads may share one.

    It starts the service if none is running, and carries on across its restarts.
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, to: str, body: str, **options: Unpack[SendOptions]) -> Receipt:
        """Returns once the message is on disk. Raises `NotAccepted` if it is refused."""
        return self._run(lambda caller: self._send(caller, to, body, options))

    def ask(self, to: str, body: str, *, timeout: float = WAIT_SECONDS, **options: Unpack[SendOptions]) -> Receipt:
        """Send, and wait for the reply. `reply` is None if it failed or time ran out."""
        return self._run(lambda caller: self._send(caller, to, body, options, timeout))

    def wait(self, message_id: str, until: Until = "provider", *, timeout: float = WAIT_SECONDS) -> Receipt:
        """The receipt once that is proven, or cannot be any more, or time has run out."""
        return self._run(lambda caller: self._receipt(caller, message_id, until, timeout))

    def receipt(self, message_id: str) -> Receipt:
        return self._run(lambda caller: self._receipt(caller, message_id))

    def list_agents(self, *, include_all: bool = False) -> list[AgentRow]:
        return self._run(lambda caller: self._agents(caller, include_all))

    def inbox(self, *, wait: float = 0) -> list[Letter]:
        """Unread letters, oldest first, which are then read. With none, waits up to `wait` seconds."""
        return self._run(lambda caller: self._borrow_letters(caller, wait))

    def _run(self, step: Callable[[Caller], T]) -> T:
        with self._caller() as caller:
            return self._mark_read(caller, step(caller))


class AsyncClient(_Mailbox):
    """`Client` for asyncio and trio. Cancelling a call ends its wait; an accepted message stays on its way."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def send(self, to: str, body: str, **options: Unpack[SendOptions]) -> Receipt:
        return await self._run(lambda caller: self._send(caller, to, body, options))

    async def ask(
        self, to: str, body: str, *, timeout: float = WAIT_SECONDS, **options: Unpack[SendOptions]
    ) -> Receipt:
        return await self._run(lambda caller: self._send(caller, to, body, options, timeout))

    async def wait(self, message_id: str, until: Until = "provider", *, timeout: float = WAIT_SECONDS) -> Receipt:
        return await self._run(lambda caller: self._receipt(caller, message_id, until, timeout))

    async def receipt(self, message_id: str) -> Receipt:
        return await self._run(lambda caller: self._receipt(caller, message_id))

    async def list_agents(self, *, include_all: bool = False) -> list[AgentRow]:
        return await self._run(lambda caller: self._agents(caller, include_all))

    async def inbox(self, *, wait: float = 0) -> list[Letter]:
        return await self._run(lambda caller: self._borrow_letters(caller, wait))

    async def _run(self, step: Callable[[Caller], T]) -> T:
        import anyio
        from anyio.to_thread import run_sync

        unshared = anyio.CapacityLimiter(1)  # long waits must not use up the program's own threads
        with self._caller() as caller:
            try:
                outcome = await run_sync(step, caller, abandon_on_cancel=True, limiter=unshared)
            except anyio.get_cancelled_exc_class():
                caller.interrupt()
                raise
            return await run_sync(self._mark_read, caller, outcome, limiter=unshared)
