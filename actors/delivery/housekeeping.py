"""Expiring mail that waited too long, and pruning history.

Waiting is counted on the monotonic clock while the service runs, and the newest messages are kept
whatever their dates say, so neither a laptop's sleep nor a clock jump costs any mail.
"""

import time

import anyio
import anyio.lowlevel

from axiowl.actors.delivery.ledger import Ledger
from axiowl.core.errors import StoreError
from axiowl.core.progress import Report
from axiowl.core.settings import Settings
from axiowl.store import messages as table
from axiowl.store.database import Statement

ALWAYS_KEPT = 10_000
LONGEST_TICK_SECONDS = 600.0
FIRST_TICK_SECONDS = 5.0
_BATCH = 200
_IS_DONE = "phase = 'settled' AND NOT unread"
_OLDEST = f"SELECT seq, created_at, {_IS_DONE} FROM messages WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?"
_PRUNABLE = f"FROM messages WHERE seq > ? AND seq <= ? AND (seq <= ? OR created_at < ?) AND {_IS_DONE}"


class Housekeeping:
    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self._settings = ledger, settings
        self._expiry = settings.expire_waiting_after_hours * 3600

    async def run(self) -> None:
        tick = min(LONGEST_TICK_SECONDS, self._expiry / 4)
        pause = min(tick, FIRST_TICK_SECONDS)
        while True:
            known = self._ledger.last_seq
            await anyio.sleep(pause)
            try:
                await self._expire(pause, known)
                await self.prune(time.time())
            except StoreError:
                pass  # `status` shows it, and the next tick tries again
            pause = tick

    async def _expire(self, elapsed: float, up_to_seq: int) -> None:
        if not self._ledger.open:
            return
        count = "UPDATE messages SET waited_seconds = waited_seconds + ? WHERE phase != 'settled' AND seq <= ?"
        await self._ledger.writer.commit([(count, (elapsed, up_to_seq))])
        overdue = "SELECT message_id FROM messages WHERE phase != 'settled' AND waited_seconds >= ? ORDER BY seq"
        for (message_id,) in self._ledger.reader.rows(overdue, self._expiry):
            message = self._ledger.open.get(message_id)
            if message and message.phase in ("queued", "gated"):
                reason = f"it expired after waiting {self._settings.expire_waiting_after_hours:g} hours"
                reason += f" for: {message.waiting_for}" if message.waiting_for else " behind earlier mail"
                self._ledger.apply(message_id, Report("failed", f"{reason}; send it again if it still matters"))

    async def prune(self, now: float) -> None:
        """Never an unread message, nor one that is not settled."""
        reader, settings = self._ledger.reader, self._settings
        last = table.last_seq(reader)
        over_count = last - settings.keep_messages_count
        cutoff, after = now - settings.keep_messages_days * 86400, 0
        while rows := reader.rows(_OLDEST, after, max(over_count, last - ALWAYS_KEPT), _BATCH):
            old = [is_done for seq, created_at, is_done in rows if seq <= over_count or created_at < cutoff]
            if not old:
                return
            values = after, rows[-1][0], over_count, cutoff
            deletes: list[Statement] = [
                (f"DELETE FROM bodies WHERE seq IN (SELECT seq {_PRUNABLE})", values),
                (f"DELETE {_PRUNABLE}", values),
            ]
            await (self._ledger.writer.commit(deletes) if any(old) else anyio.lowlevel.checkpoint())
            after = rows[-1][0]
