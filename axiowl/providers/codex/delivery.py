"""One thread's messages, from Codex's queue into a turn.

Every message goes by `thread/queue/add`, which is durable, disturbs no turn, and reaches whichever process
holds the thread. Its answer proves acceptance; a user message with our client id in the rollout proves the rest.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import anyio

from axiowl.core.errors import AxiOwlError, Interrupted, NotStarted
from axiowl.providers.codex import rollout
from axiowl.providers.codex.holder import Holder
from axiowl.providers.codex.rpc import Refused
from axiowl.providers.codex.state import Codex
from axiowl.providers.edge import Attempt, Host
from axiowl.providers.headless import NoRoom
from axiowl.providers.records import Tail

METHOD = "thread/queue/add"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 1.0
_GRACE_SECONDS = 2  # for a message to show in the queue or the rollout, once no turn is starting
_GRACE_SECONDS_ELSEWHERE = 10  # longer for a holder that cannot be asked what it is doing


@dataclass
class _Pending:
    attempt: Attempt
    in_hand: bool = True  # being written or withdrawn, so its absence means nothing
    was_queued: bool = False
    was_disturbed: bool = False  # a turn or the holder ended abruptly since it was last in the queue
    waiting_for: str | None = None
    missing_since: float | None = None
    done: anyio.Event = field(default_factory=anyio.Event)


class Delivery:
    """One watcher serves all of a thread's messages, so a long queue costs no more than a short one."""

    def __init__(self, host: Host, codex: Codex, thread_id: str) -> None:
        self.pending: dict[str, _Pending] = {}
        self._host, self._codex, self._thread_id = host, codex, thread_id
        path = codex.rollout(thread_id)
        self._tail = Tail(path) if path else None
        self._stirred = anyio.Event()
        self._watching = False
        self._holder = Holder(host, codex, thread_id)

    def stir(self) -> None:
        self._stirred.set()

    async def send(self, attempt: Attempt) -> None:
        text, client_id = [{"type": "text", "text": attempt.text}], rollout.OURS + attempt.message.message_id
        with self._tracking(attempt) as pending:
            try:
                async with self._codex.servers.any() as server:
                    await server.call(METHOD, threadId=self._thread_id, input=text, clientUserMessageId=client_id)
                self._accept(pending, self._holder.waits_for())
            except Interrupted:
                pass  # the records will tell
            except AxiOwlError as error:
                attempt.fail(_with_next_step(error))
                return
            await self._follow(pending)

    async def recover(self, attempt: Attempt) -> None:
        with self._tracking(attempt) as pending:
            if await self._holder.entered(attempt.message.message_id):
                self._saw(pending)
            else:
                await self._follow(pending)

    @contextmanager
    def _tracking(self, attempt: Attempt) -> Iterator[_Pending]:
        pending = self.pending[attempt.message.message_id] = _Pending(attempt)
        try:
            yield pending
        finally:
            self._finish(pending)

    async def withdraw(self, message_id: str) -> bool:
        pending = self.pending.get(message_id)
        if not pending or pending.in_hand:
            return False
        pending.in_hand, withdrawn = True, False
        try:
            with suppress(AxiOwlError):
                withdrawn = await self._take_back(pending)
        finally:
            pending.in_hand = withdrawn
        if withdrawn:
            self._host.tasks.start_soon(self._finish_later, pending)
        return withdrawn

    async def _finish_later(self, pending: _Pending) -> None:
        """The service ends the attempt itself, unless it has stopped waiting for our answer."""
        with anyio.move_on_after(_GRACE_SECONDS):
            await pending.done.wait()
            return
        pending.attempt.fail("cancelled: it was taken out of Codex's queue before the model saw it")
        self._finish(pending)

    async def _take_back(self, pending: _Pending) -> bool:
        item = (await self._codex.queued(self._thread_id)).get(pending.attempt.message.message_id)
        if not item:
            return False
        async with self._codex.servers.any() as server:
            answer = await server.call("thread/queue/delete", threadId=self._thread_id, queuedSubmissionId=item)
        if answer.get("deleted") is not True:
            return False
        if self._holder.is_held_elsewhere():  # that process may have read the item just before
            await anyio.sleep(0.5)
        return (
            not self._holder.is_starting() and await self._holder.entered(pending.attempt.message.message_id) is False
        )

    async def _follow(self, pending: _Pending) -> None:
        pending.in_hand = False
        self.stir()
        if not self._watching:
            self._watching = True
            self._host.tasks.start_soon(self._watch)
        await pending.done.wait()

    async def _watch(self) -> None:
        pause = _FIRST_PAUSE
        while self.pending:
            with anyio.move_on_after(pause):
                await self._stirred.wait()
            if self._stirred.is_set():
                self._stirred, pause = anyio.Event(), _FIRST_PAUSE
                await anyio.sleep(pause)  # leaves the processor to Codex while it starts the turn
            else:
                pause = min(pause * 1.5, _LONGEST_PAUSE)
            with suppress(AxiOwlError, OSError):  # a server or a file is away: look again
                await self._look()
        self._watching = False

    async def _look(self) -> None:
        self._read_rollout()
        followed = {key: pending for key, pending in self.pending.items() if not pending.in_hand}
        if not followed:
            return
        await self._codex.servers.daemon()
        queued = await self._codex.queued(self._thread_id)
        waiting = [followed[key] for key in queued if key in followed]
        waiting_for = await self._help_along(waiting, queued) if waiting else ""
        for key, pending in followed.items():
            if pending.in_hand or pending.done.is_set():
                continue
            if key in queued:
                self._accept(pending, waiting_for)
            elif self._has_been_missing(pending):
                await self._settle(pending)

    def _read_rollout(self) -> None:
        path = self._codex.rollout(self._thread_id)
        if path and (not self._tail or self._tail.path != path):
            self._tail = Tail(path, 0)
        lines = self._tail.read() if self._tail else []
        for message_id in rollout.our_message_ids(lines):
            self._holder.fruitless_resumes = 0
            if pending := self.pending.get(message_id):
                self._saw(pending)
        if "aborted" in map(rollout.turn_change, lines):
            for pending in self.pending.values():
                pending.was_disturbed = True

    async def _help_along(self, waiting: list[_Pending], queued: dict[str, str]) -> str:
        """Do what the queue needs in order to move. Returns what it waits for."""
        status = self._codex.servers.status(self._thread_id)
        if status is not None and status.get("type") != "active" and (daemon := await self._codex.servers.daemon()):
            with suppress(Refused):  # Esc pauses the queue; a refusal means that it has moved by itself
                first = next(iter(queued.values()))
                await daemon.call("thread/queue/start", threadId=self._thread_id, queuedSubmissionId=first)
        elif not self._codex.is_live(self._thread_id):
            return await self._resume(waiting)
        return self._holder.waits_for()

    async def _resume(self, waiting: list[_Pending]) -> str:
        if all(pending.attempt.message.if_closed == "wait" for pending in waiting):
            return "the session is closed; it is delivered when the session is opened again"
        try:
            await self._holder.resume()
        except NoRoom as reason:
            return str(reason)
        except NotStarted as error:
            for pending in waiting:
                if await self._take_back(pending):
                    pending.attempt.fail(str(error))
                    self._finish(pending)
        return ""

    def _has_been_missing(self, pending: _Pending) -> bool:
        pending.was_disturbed |= not self._codex.is_live(self._thread_id)
        if self._holder.is_starting() or self._codex.servers.daemon_is_hung:
            pending.missing_since = None
            return False
        pending.missing_since = pending.missing_since or time.monotonic()
        grace = _GRACE_SECONDS_ELSEWHERE if self._holder.is_held_elsewhere() else _GRACE_SECONDS
        return time.monotonic() - pending.missing_since > grace

    async def _settle(self, pending: _Pending) -> None:
        attempt = pending.attempt
        try:
            if attempt.message.message_id in await self._codex.ask_queued(self._thread_id):
                pending.missing_since = None
                return
        except Interrupted:
            raise
        except AxiOwlError as error:
            self._finish(pending)
            attempt.give_up(f"Codex's queue cannot be read: {error}")
            return
        entered = await self._holder.entered(pending.attempt.message.message_id)
        if entered:
            self._saw(pending)
        elif self._holder.is_starting():
            return
        elif entered is None:
            attempt.give_up("the message is not in Codex's queue, and the session's rollout file proves nothing")
        elif pending.was_queued and not pending.was_disturbed:
            attempt.fail("a person or a hook removed it from Codex's queue before the model saw it; ask them")
        else:
            attempt.defer("it is in neither Codex's queue nor the conversation, so it is sent again", retry_in=0)
        self._finish(pending)

    def _accept(self, pending: _Pending, waiting_for: str) -> None:
        pending.was_queued, pending.was_disturbed, pending.missing_since = True, False, None
        if waiting_for != pending.waiting_for:
            pending.waiting_for = waiting_for
            pending.attempt.accepted(METHOD, f"in the queue of thread {self._thread_id}", waiting_for=waiting_for)

    def _saw(self, pending: _Pending) -> None:
        client_id = rollout.OURS + pending.attempt.message.message_id
        pending.attempt.seen(METHOD, f"a user message with client id {client_id} in the thread's rollout")
        self._finish(pending)

    def _finish(self, pending: _Pending) -> None:
        if self.pending.get(key := pending.attempt.message.message_id) is pending:
            del self.pending[key]
        pending.done.set()


def _with_next_step(error: AxiOwlError) -> str:
    if "no rollout found" in str(error):
        return f"{error}; if the session is new, type one prompt in it, then send again"
    return f"{error}; run `axiowl doctor`" if isinstance(error, Refused) else str(error)
