"""Messages that are not settled yet, and the one place where a message is stored or changed."""

import hashlib
import time
from collections.abc import Callable

from msgspec.structs import replace

from axiowl.actors.messages import Event, trail_of
from axiowl.core.agents import LOCAL, MAILBOX
from axiowl.core.errors import StoreError
from axiowl.core.ids import new_message_id
from axiowl.core.loop_guard import Chain
from axiowl.core.messages import SYSTEM_SENDER, Message
from axiowl.core.progress import Report, Stage, advance
from axiowl.core.relaying import FollowStages
from axiowl.core.visible import failure_notice
from axiowl.store import messages as table
from axiowl.store.database import Reader, Statement, store_error
from axiowl.store.writer import Then, Writer
from axiowl.transports.bus import Port
from axiowl.transports.channel import Call
from axiowl.transports.dispatch import handles

_MAILBOX_EVIDENCE = "stored in the mailbox"
HANDED_OFF = [Stage("delivery_worker_handoff_started"), Stage("provider_write_started")]
_INTO_MAILBOX = [*HANDED_OFF, Stage("provider_write_succeeded", _MAILBOX_EVIDENCE)]


class Ledger:
    """Memory is ahead of the disk only by what is queued for the next commit."""

    def __init__(self, reader: Reader, writer: Writer, port: Port) -> None:
        self.reader, self.writer, self._port = reader, writer, port
        self.open = {each.message_id: each for each in table.select(reader, "WHERE phase != 'settled' ORDER BY seq")}
        self.unsaved: dict[str, Message] = {}  # their first commit is under way
        self.last_seq = table.last_seq(reader)
        self._newest_body = 0, ""  # with its seq; it is usually wanted right after its commit
        self._chains: dict[str, Chain] = {}
        self.on_added: list[Callable[[Message], None]] = []  # before its commit
        self.on_changed: list[Callable[[Message], None]] = []  # also once it is first on disk
        self.on_lost: list[Callable[[Message], None]] = []  # its first commit failed
        self._stage_follower: Call | None = None
        self.is_closed = False  # the writer outlives this actor, and may still call back

    def get(self, message_id: str) -> Message | None:
        return self.open.get(message_id) or table.by_id(self.reader, message_id)

    def find(self, typed: str) -> Message:
        """By its id, or the start of it."""
        message = self.get(typed) or self.get(table.full_id(self.reader, typed) or "")
        if message is None:
            raise table.no_such_message(typed)
        return message

    def body(self, message: Message) -> str:
        if message.seq == self._newest_body[0]:
            return self._newest_body[1]
        body = table.body_of(self.reader, message)
        if hashlib.sha256(body.encode()).hexdigest() != message.body_sha256:
            raise store_error(self.reader.path, ValueError(f"the body of message {message.message_id} has changed"))
        return body

    def chain(self, agent_id: str) -> Chain:
        if agent_id not in self._chains:
            self._chains[agent_id] = table.chain_of(self.reader, agent_id)
        return self._chains[agent_id]

    def set_chain(self, agent_id: str, chain: Chain) -> Statement:
        self._chains[agent_id] = chain
        return table.save_chain(agent_id, chain, self.last_seq)

    # New messages

    def add(self, message: Message, body: str | None, also: list[Statement], then: Then) -> Message:
        """`then` runs after the commit, before anyone else hears of the message."""
        message, statements = self._prepare(message, body)

        def written(error: StoreError | None) -> None:
            self.unsaved.pop(message.message_id, None)
            if error:
                self.open.pop(message.message_id, None)
            if not self.is_closed:
                then(error)
                self._after_first_commit(message, error)

        self.writer.write(statements + also, written)
        self._announce(message)
        return message

    def _prepare(self, message: Message, body: str | None) -> tuple[Message, list[Statement]]:
        self.last_seq += 1
        message = replace(message, seq=self.last_seq)
        if message.provider == MAILBOX and message.state != "rejected":
            # The store is the mailbox, so the commit that accepts a message also delivers it.
            message = replace(
                message,
                state="accepted_by_provider",
                phase="settled",
                method=message.method or MAILBOX,
                evidence=_MAILBOX_EVIDENCE,
                unread=not message.method,
                attempts=1,
                attempted_at=message.created_at,
            )
            self._chains[message.target_id] = Chain(message.hops, message.created_at)
        self.unsaved[message.message_id] = message
        if body is not None:
            self._newest_body = message.seq, body
        if message.phase != "settled":
            self.open[message.message_id] = message
        return message, table.insert(message, body)

    def _announce(self, message: Message) -> None:
        for listener in self.on_added:
            listener(message)

    def _after_first_commit(self, message: Message, error: StoreError | None) -> None:
        for listener in self.on_lost if error else self.on_changed:
            listener(self.open.get(message.message_id, message))

    # Progress

    def apply(self, message_id: str, report: Report, *, tell_sender: bool = True) -> None:
        if (before := self.open.get(message_id)) is None:
            return
        after, stages = advance(before, report)
        if after.state == "unknown" and after.phase == "settled" and after.reply_id:
            after, stages = advance(before, Report("accepted", evidence="the session replied to it"))
            after = replace(after, phase="settled")
        is_result = after.state != before.state and after.state != "accepted_by_axiowl"
        self.log(after, stages, [_result_event(after)] * is_result)
        if after == before:
            return
        also = []
        if after.phase == "watching" and before.phase == "attempting":
            also.append(self.set_chain(after.target_id, Chain(after.hops, after.attempted_at)))
        if tell_sender and after.phase == "settled" and not after.with_provider:
            self._update_and_notify(after)
        else:
            self.update(after, also)

    def update(self, message: Message, also: list[Statement], then: Callable[[], None] = lambda: None) -> None:
        self.open[message.message_id] = message

        def written() -> None:
            latest = self.open.get(message.message_id)
            if latest and latest.phase == "settled" and message.phase == "settled":
                del self.open[message.message_id]
            if not self.is_closed:
                then()

        self.writer.insist([table.save_progress(message), *also], written)
        self.changed(message)

    def changed(self, message: Message) -> None:
        for listener in self.on_changed:
            listener(message)

    def _update_and_notify(self, failed: Message) -> None:
        """The notice is in the commit that settles the message, so there is exactly one."""
        # Another node tells its own senders, and nobody is told about a notice.
        if failed.sender_id == SYSTEM_SENDER or failed.sender_node_id != LOCAL or not failed.sender_reachable:
            self.update(failed, [])
            return
        body = failure_notice(failed)
        notice, statements = self._prepare(_notice_about(failed, body), body)

        def written() -> None:
            self.unsaved.pop(notice.message_id, None)
            self.log_accepted(notice, [Stage("accepted", f"notice about {failed.message_id}")], [])
            self._after_first_commit(notice, None)

        self.update(failed, statements, written)
        self._announce(notice)

    @handles(FollowStages)
    def follow_stages(self, _: FollowStages, call: Call) -> None:
        self._stage_follower = call

    def log_accepted(self, message: Message, stages: list[Stage], events: list[Event]) -> None:
        if message.provider == MAILBOX:
            stages, events = (
                stages + _INTO_MAILBOX,
                [*events, Event("delivery_handoff_started"), _result_event(message)],
            )
        self.log(message, stages, events)

    def log(self, message: Message, stages: list[Stage], events: list[Event]) -> None:
        if stages and self._stage_follower and message.sender_node_id not in ("", LOCAL):
            self._stage_follower.emit((message.message_id, stages))
        if stages or events:
            self._port.tell(trail_of(message, stages, events))


def _result_event(message: Message) -> Event:
    fields = {
        "provider": message.provider,
        "state": message.state,
        "accepted": message.with_provider,
        "degraded": message.state == "degraded",
        "method_used": message.method,
        "evidence": message.evidence,
        "error": message.error,
    }
    return Event("delivery_worker_delivery_result", fields)


def _notice_about(failed: Message, body: str) -> Message:
    return Message(
        message_id=new_message_id(),
        created_at=time.time(),
        run_id=failed.run_id,
        reply_to=failed.message_id,
        sender_id=SYSTEM_SENDER,
        sender_name="AxiOwl",
        sender_reachable=False,
        target_id=failed.sender_id,
        target_name=failed.sender_name,
        target_address=failed.sender_address,
        provider=failed.sender_provider,
        session_id=failed.sender_session_id,
        node_id=failed.sender_node_id,
        cwd=failed.sender_cwd,
        if_closed="wait",  # bad news is not worth a paid turn in a session that nobody has open
        body_bytes=len(body.encode()),
        body_sha256=hashlib.sha256(body.encode()).hexdigest(),
        hops=failed.hops,
    )
