"""Receipts, and callers who wait for one to change."""

import contextlib

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from axiowl.actors.delivery.lanes import Lanes
from axiowl.actors.delivery.ledger import Ledger
from axiowl.core.errors import StoreError
from axiowl.core.messages import TOOL_RESULT, Letter, Message, Receipt
from axiowl.core.requests import GetReceipt
from axiowl.transports.channel import Call
from axiowl.transports.dispatch import handles


class Waiter:
    def __init__(self, call: Call, until: str, claims_reply: bool = False) -> None:
        self.call, self.until = call, until
        self.claims_reply = claims_reply
        self.is_asker = claims_reply  # it must not be shown a reply that was delivered to it another way
        self.timer = anyio.CancelScope()

    def is_satisfied(self, message: Message) -> bool:
        if message.state in ("rejected", "failed"):
            return True
        if self.until == "reply":
            return bool(message.reply_id)
        return message.phase == "settled" or (self.until == "provider" and message.with_provider)


class Waiters:
    def __init__(self, ledger: Ledger, lanes: Lanes, tasks: TaskGroup) -> None:
        self._ledger, self._lanes, self._tasks = ledger, lanes, tasks
        self._waiting: dict[str, list[Waiter]] = {}
        ledger.on_changed.append(self._on_changed)

    @handles(GetReceipt)
    def get_receipt(self, request: GetReceipt, call: Call) -> None:
        message = self._ledger.find(request.message_id)
        if request.wait:
            call.emit(self.receipt(message))
            self.add(message, Waiter(call, request.wait), request.timeout)
        else:
            self._answer(message, call)

    def receipt(self, message: Message, waiter: Waiter | None = None) -> Receipt:
        reply = self._ledger.get(message.reply_id) if waiter and waiter.until == "reply" and message.reply_id else None
        if reply and waiter and waiter.is_asker and reply.method != TOOL_RESULT:
            reply = None
        letter = Letter.of(reply, self._ledger.body(reply)) if reply else None
        return Receipt.of(replace(message, waiting_for=self._lanes.waiting_for(message)), letter)

    def add(self, message: Message, waiter: Waiter, timeout: float) -> None:
        if waiter.is_satisfied(message):
            self._answer(message, waiter.call, waiter)
        elif waiter.call.is_open:
            self._waiting.setdefault(message.message_id, []).append(waiter)
            waiter.call.on_cancel = lambda: self._remove(message.message_id, waiter)
            self._tasks.start_soon(self._time_out, message, waiter, timeout)

    def take_claim(self, message_id: str) -> Waiter | None:
        """The caller, if any, to whom this message's reply is returned instead of being delivered."""
        waiter = next((each for each in self._waiting.get(message_id, ()) if each.claims_reply), None)
        if waiter:
            waiter.claims_reply = False
        return waiter

    def _on_changed(self, message: Message) -> None:
        for waiter in list(self._waiting.get(message.message_id, ())):
            if waiter.is_satisfied(message):
                self._finish(message, waiter)
            else:
                waiter.call.emit(self.receipt(message))

    async def _time_out(self, message: Message, waiter: Waiter, timeout: float) -> None:
        with waiter.timer:
            await anyio.sleep(timeout)
            if waiter.is_asker and not waiter.claims_reply:  # its reply is being stored, and must go one way only
                await self._ledger.writer.settle()
            with contextlib.suppress(StoreError):
                message = self._ledger.get(message.message_id) or message
            self._finish(message, waiter)

    def _finish(self, message: Message, waiter: Waiter) -> None:
        self._remove(message.message_id, waiter)
        self._answer(message, waiter.call, waiter)

    def _answer(self, message: Message, call: Call, waiter: Waiter | None = None) -> None:
        try:
            receipt = self.receipt(message, waiter)
        except StoreError as error:
            call.fail(error)
            return
        if message.state == "failed" and message.message_id in self._ledger.open:
            # Until that is on disk, a crash could still have it delivered.
            self._ledger.writer.write([], lambda error: call.fail(error) if error else call.done(receipt))
        else:
            call.done(receipt)

    def _remove(self, message_id: str, waiter: Waiter) -> None:
        waiter.timer.cancel()
        if others := [each for each in self._waiting.pop(message_id, ()) if each is not waiter]:
            self._waiting[message_id] = others
