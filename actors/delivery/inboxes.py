"""Reading mail: a mailbox's letters, or what a session fetches for itself."""

from itertools import takewhile

import anyio
from msgspec.structs import replace

from axiowl.actors.delivery.attempts import Attempts
from axiowl.actors.delivery.lanes import Lanes
from axiowl.actors.delivery.ledger import Ledger
from axiowl.actors.messages import AgentsChanged, Collect
from axiowl.core.agents import MAILBOX, Agent
from axiowl.core.climbing import climbs
from axiowl.core.limits import TOOL_RESULT_BYTES
from axiowl.core.messages import Letter, Message, as_tool_result
from axiowl.core.requests import MarkRead, Page, ReadInbox
from axiowl.core.settings import Settings
from axiowl.store import messages as table
from axiowl.transports.bus import Port
from axiowl.transports.channel import Call
from axiowl.transports.dispatch import HANDED_ON, handles

_PAGE_LETTERS, _PAGE_BYTES = 1000, 4_000_000
_TOOL_PAGE_LETTERS = 50


class _Arrival:
    def __init__(self) -> None:
        self.came = anyio.Event()
        self.letter: Message | None = None


class Inboxes:
    def __init__(self, ledger: Ledger, lanes: Lanes, attempts: Attempts, port: Port, settings: Settings) -> None:
        self._ledger, self._lanes, self._attempts, self._settings = ledger, lanes, attempts, settings
        self._port = port
        self._lent: dict[str, Call] = {}
        self._arrivals: dict[str, _Arrival] = {}
        ledger.on_changed.append(lambda message: self._stir(message.target_id, message) if message.unread else None)

    @handles(Collect)
    async def collect(self, request: Collect, call: Call) -> object:
        reader, how = request.reader, request.how
        if how.read_key and (self._lent or reader.provider != MAILBOX):
            await self._ledger.writer.settle()  # this may be the repeat of a call that is still being recorded
        messages = self._returned_before(how.read_key) or self._readable(reader, how)
        if not messages and reader.provider == MAILBOX:
            with anyio.move_on_after(how.wait):
                while not messages:
                    messages = await self._next_letter(reader, how) or self._readable(reader, how)
        taken = _first_page(messages, how)
        letters = [Letter.of(message, self._ledger.body(message)) for message in taken]
        page = Page(reader.display_name, letters, len(taken) < len(messages), taken[-1].seq if taken else how.after_seq)
        if reader.provider != MAILBOX:
            await self._return_to_session([each for each in taken if not each.read_key], how.read_key, call)
            return page
        unread = [each.message_id for each in taken if each.unread and each.message_id not in self._lent]
        self._lent |= dict.fromkeys(unread, call)
        if how.read_key:
            await self._mark_read(unread, how.read_key, ends_loan=False)
            return page
        call.emit(page)
        if not unread:
            return page
        call.on_cancel = lambda: self._take_back(unread, reader.agent_id)
        return HANDED_ON

    @handles(MarkRead)
    async def mark_read(self, request: MarkRead) -> None:
        await self._mark_read(request.message_ids, "", ends_loan=True)

    async def _mark_read(self, message_ids: list[str], read_key: str, *, ends_loan: bool) -> None:
        # The reader may hang up as soon as it has asked, which must not put the letters back meanwhile.
        loans = {self._lent[each] for each in message_ids if each in self._lent} if ends_loan else set()
        for loan in loans:
            loan.done(Page("", []))
        try:
            if message_ids:
                with anyio.CancelScope(shield=True):
                    await self._ledger.writer.commit([table.mark_read(each, read_key) for each in message_ids])
                self._port.tell(AgentsChanged())  # their counts of unread mail
        finally:
            returned = [each for each, loan in self._lent.items() if loan in loans]
            for message_id in message_ids + returned:
                self._lent.pop(message_id, None)

    def _take_back(self, message_ids: list[str], agent_id: str) -> None:
        for message_id in message_ids:
            self._lent.pop(message_id, None)
        self._stir(agent_id)

    def _stir(self, agent_id: str, letter: Message | None = None) -> None:
        if arrival := self._arrivals.pop(agent_id, None):
            arrival.letter = letter
            arrival.came.set()

    async def _next_letter(self, reader: Agent, how: ReadInbox) -> list[Message]:
        """Waits for a change. The store need not be asked about the newest message of all, if nobody has it."""
        arrival = self._arrivals.setdefault(reader.agent_id, _Arrival())
        await arrival.came.wait()
        letter, arrival.letter = arrival.letter, None
        if letter and how.after_seq < letter.seq == self._ledger.last_seq and letter.message_id not in self._lent:
            return [letter]
        return []

    def _returned_before(self, read_key: str) -> list[Message]:
        clause = "WHERE read_key = ? AND read_key != '' ORDER BY seq"
        return table.select(self._ledger.reader, clause, read_key) if read_key else []

    def _readable(self, reader: Agent, how: ReadInbox) -> list[Message]:
        if reader.provider != MAILBOX:

            def is_returnable(message: Message) -> bool:
                is_held = climbs(message, reader.permissions, self._settings)
                return message.body_bytes <= TOOL_RESULT_BYTES and not is_held

            queued = self._lanes.queued_for(reader.provider, reader.provider_session_id, reader.node_id)
            return list(takewhile(is_returnable, queued))
        which = "state != 'rejected'" if how.include_read else "unread"
        clause = f"WHERE target_id = ? AND {which} AND seq > ? ORDER BY seq LIMIT ?"
        limit = (_TOOL_PAGE_LETTERS if how.read_key else _PAGE_LETTERS) + len(self._lent) + 1
        found = table.select(self._ledger.reader, clause, reader.agent_id, how.after_seq, limit)
        return [each for each in found if how.include_read or each.message_id not in self._lent]

    async def _return_to_session(self, messages: list[Message], read_key: str, call: Call) -> None:
        returned = [replace(as_tool_result(message), read_key=read_key) for message in messages]
        written = anyio.Event()
        for message in returned:
            self._ledger.update(message, [], written.set if message is returned[-1] else lambda: None)
        if returned:
            with anyio.CancelScope(shield=True):
                await written.wait()
        for message in returned:
            self._attempts.after_return(message, was_returned=call.is_open)


def _first_page(messages: list[Message], how: ReadInbox) -> list[Message]:
    letters, room = (_TOOL_PAGE_LETTERS, TOOL_RESULT_BYTES) if how.read_key else (_PAGE_LETTERS, _PAGE_BYTES)
    for count, message in enumerate(messages[:letters]):
        room -= message.body_bytes
        if room < 0 and count:
            return messages[:count]
    return messages[:letters]
