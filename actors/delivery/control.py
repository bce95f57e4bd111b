"""What a person can do about waiting mail."""

import anyio
from msgspec.structs import replace

from axiowl.actors.actor import ask_child
from axiowl.actors.delivery.attempts import Attempts
from axiowl.actors.delivery.ledger import Ledger
from axiowl.actors.delivery.waiters import Waiters
from axiowl.actors.messages import CountWaiting, ReleaseMessage, ResetChain, Withdraw
from axiowl.core.errors import AxiOwlError
from axiowl.core.loop_guard import Chain
from axiowl.core.messages import Message, Receipt
from axiowl.core.progress import Report, Stage
from axiowl.core.requests import Cancel
from axiowl.providers.table import BY_EDGE
from axiowl.store import messages as table
from axiowl.transports.bus import Port
from axiowl.transports.dispatch import handles

CANCELLED = "cancelled with `axiowl cancel` before it was delivered"
_ATTEMPT_SECONDS = 2.0
_WITHDRAW_SECONDS = 20.0


class Control:
    def __init__(self, ledger: Ledger, attempts: Attempts, waiters: Waiters, port: Port) -> None:
        self._ledger, self._attempts, self._waiters, self._port = ledger, attempts, waiters, port
        self._cancelling: dict[str, anyio.Event] = {}
        ledger.on_changed.append(self._on_changed)

    @handles(Cancel)
    async def cancel(self, request: Cancel) -> Receipt:
        message = self._ledger.find(request.message_id)
        message_id = message.message_id
        if message.phase == "attempting":  # often only a look at whether it can go yet
            with anyio.move_on_after(_ATTEMPT_SECONDS):
                await self._cancelling.setdefault(message_id, anyio.Event()).wait()
            self._cancelling.pop(message_id, None)
            message = self._ledger.find(message_id)
        with self._attempts.reports_postponed(message_id):
            if message.phase in ("queued", "gated") or await self._withdraw(message):
                self._ledger.apply(message_id, Report("failed", CANCELLED), tell_sender=False)
        await self._ledger.writer.commit([])
        message = self._ledger.find(message_id)
        if message.error != CANCELLED:
            why = f"its state is {message.state}" if message.phase == "settled" else "the receiving side has it"
            raise AxiOwlError(f"message {message_id} cannot be withdrawn: {why}; see `axiowl trace {message_id}`")
        return self._waiters.receipt(message)

    def _on_changed(self, message: Message) -> None:
        if message.phase != "attempting" and (cancelling := self._cancelling.pop(message.message_id, None)):
            cancelling.set()

    async def _withdraw(self, message: Message) -> bool:
        if message.phase == "settled" or message.seen or message.provider not in BY_EDGE:
            return False
        with anyio.move_on_after(_WITHDRAW_SECONDS, shield=True):
            if await ask_child(self._port, BY_EDGE[message.provider].name, Withdraw(message)):
                self._attempts.stop_edge(message.message_id)
                return True
        return False

    @handles(ReleaseMessage)
    async def release(self, request: ReleaseMessage) -> str | None:
        # A short word is more likely an agent's name than the start of an id.
        message_id = table.full_id(self._ledger.reader, request.message_id) if len(request.message_id) >= 8 else None
        if message_id is None:
            return None
        message = self._ledger.find(message_id)
        if message.phase == "gated":
            self._ledger.log(message, [Stage("released")], [])
            self._ledger.update(replace(message, phase="queued", released=True, waiting_for=""), [])
            await self._ledger.writer.commit([])
        elif not message.released:
            raise AxiOwlError(f"message {message_id} does not wait for a release; see `axiowl receipt {message_id}`")
        return message_id

    @handles(ResetChain)
    async def reset_chain(self, request: ResetChain) -> None:
        await self._ledger.writer.commit([self._ledger.set_chain(request.agent_id, Chain())])

    @handles(CountWaiting)
    def count_waiting(self, request: CountWaiting) -> dict[str, tuple[int, float]]:
        sql = "SELECT target_id, count(*), min(created_at) FROM messages WHERE unread GROUP BY target_id"
        counts = {row[0]: (row[1], row[2]) for row in self._ledger.reader.rows(sql)} if request.with_unread else {}
        for message in self._ledger.open.values():
            if message.phase != "settled" and (not message.with_provider or message.waiting_for):
                count, oldest = counts.get(message.target_id, (0, message.created_at))
                counts[message.target_id] = count + 1, min(oldest, message.created_at)
        return counts
