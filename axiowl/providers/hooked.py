"""The base of edges that reach a session through its hooks.

Waiting mail stays in the service's queue. A hook opens a slot and wakes the queue; the attempts that
follow put their text in the slot, and the hook prints it. Every route is chosen inside `deliver`, and the
service runs one `deliver` at a time for a session, so a message takes one route, once.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio.to_thread import run_sync

from axiowl.core.agents import Findings, Permissions, Session
from axiowl.core.errors import AxiOwlError
from axiowl.providers.edge import Attempt, Edge, Host
from axiowl.providers.headless import NoRoom, Run
from axiowl.providers.hook_state import Chat, Lasting, Slot
from axiowl.providers.launching import start_run, warm_up_tools
from axiowl.providers.print_mode import read_run
from axiowl.providers.records import pauses
from axiowl.providers.snapshots import Stored
from axiowl.system.files import replace_file
from axiowl.system.hooking import arguments_of, open_files, program_above_shells
from axiowl.system.liveness import WHY_NO_RESUME, birth_of

HOOK_TIMEOUT = 15  # what providers are told; `axiowl hook` leaves before it
BUSY = "the session is in a turn; it gets the message at its next step, or when the turn ends"

_COLLECT_SECONDS = 3.0
_RECORDS_LAG_SECONDS = 45.0
_CHATS_KEPT = 1000
_PLAIN_ID = re.compile(r"\w[\w-]{0,127}", re.ASCII)


def is_plain_id(session_id: str) -> bool:
    """Whether it is safe as a file's name and as an argument."""
    return bool(_PLAIN_ID.fullmatch(session_id))


class HookedEdge(Edge):
    """A provider with an editor and a terminal program, which holds a file open for each live session."""

    terminal: str  # the name of the terminal program's edge
    unrestricted_flags: frozenset[str]

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._file = host.folder / "chats.json"
        self.chats: dict[str, Chat] = {}
        with suppress(FileNotFoundError, msgspec.DecodeError):
            kept = msgspec.json.decode(self._file.read_bytes(), type=dict[str, Lasting])
            self.chats = {session_id: Chat(lasting) for session_id, lasting in kept.items()}
        self._holders: dict[str, int] | None = None

    # What a provider supplies. All but `deliver_directly` run in a thread.

    def read_all(self) -> Findings:
        raise NotImplementedError

    def read_one(self, session_id: str) -> Stored | None:
        raise NotImplementedError

    def held_folders(self) -> list[Path]:
        raise NotImplementedError

    def session_held_by(self, path: Path) -> str | None:
        """The session that is live while this file is open."""
        raise NotImplementedError

    def proof_finder(self, session_id: str, message_id: str) -> Callable[[], str]:
        """A function that gives evidence once the records show the message in a turn."""
        raise NotImplementedError

    async def deliver_directly(self, attempt: Attempt, chat: Chat) -> None:
        """No hook can take it now."""
        raise NotImplementedError

    # Discovery

    async def discover(self, live_only: bool) -> Findings:
        return await run_sync(self._discover, live_only)

    async def session(self, session_id: str) -> Session | None:
        stored = await run_sync(self._stored, session_id) if is_plain_id(session_id) else None
        return stored.session if stored else None

    def holders(self, pids: Sequence[int] | None = None) -> dict[str, int]:
        """Each live terminal session's process: among `pids`, or among all."""
        held = open_files(self.held_folders(), pids)
        return {session_id: pid for path, pid in held.items() if (session_id := self.session_held_by(Path(path)))}

    def is_open_in_editor(self, chat: Chat) -> bool:
        return chat.owner_runs

    def _discover(self, live_only: bool) -> Findings:
        if not live_only or self._holders is None:
            self._holders = self.holders()
        if not live_only:
            found = self.read_all()
            return Findings([self._as_now(each, self._holders) for each in found.sessions], found.problems)
        holders = self.known_holders()
        chats = [key for key, chat in list(self.chats.items()) if chat.lasting.owner and self.is_open_in_editor(chat)]
        stored = map(self.read_one, {*holders, *chats})
        sessions = (self._as_now(each.session, holders) for each in stored if each and each.is_listed)
        return Findings([session for session in sessions if session.live])

    def known_holders(self) -> dict[str, int]:
        """Spares looking into every process: a live one was seen before, or has run a hook."""
        lasting = [chat.lasting for chat in list(self.chats.values())]
        owners = [each.owner[0] for each in lasting if each.owner and each.edge == self.terminal]
        return self.holders([*(self._holders or {}).values(), *owners])

    def _stored(self, session_id: str) -> Stored | None:
        if not (stored := self.read_one(session_id)):
            return None
        holders = {}
        if stored.session.provider == self.terminal and session_id not in (holders := self.known_holders()):
            holders = self._holders = self.holders()
        return Stored(self._as_now(stored.session, holders), stored.is_listed)

    def _as_now(self, session: Session, holders: dict[str, int]) -> Session:
        if session.provider != self.terminal:
            chat = self.chats.get(session.session_id)
            return msgspec.structs.replace(session, live=True) if chat and self.is_open_in_editor(chat) else session
        if pid := holders.get(session.session_id):
            permissions: Permissions = "unrestricted" if self.unrestricted_flags & set(arguments_of(pid)) else ""
            return msgspec.structs.replace(session, live=True, permissions=permissions)
        return session

    # Hooks

    def chat(self, session_id: str) -> Chat:
        return self.chats.get(session_id) or self.chats.setdefault(session_id, Chat())

    def keep(self, session_id: str, *, durable: bool = False) -> None:
        """Write down what lasts, with this session as the most recent."""
        self.chats[session_id] = self.chats.pop(session_id, Chat())
        for oldest in list(self.chats)[:-_CHATS_KEPT]:
            if not self.chats[oldest].slot:
                del self.chats[oldest]
        content = msgspec.json.encode({key: chat.lasting for key, chat in self.chats.items()})
        replace_file(str(self._file), content, durable=durable)

    def note_hook(self, edge: str, session_id: str, parent_pid: int) -> Chat:
        """Any hook shows that the session is open, and that an older hook's output is no longer awaited."""
        chat = self.chat(session_id)
        chat.heard_at = time.monotonic()
        if chat.slot:
            chat.slot.close()
            chat.slot = None
        pid = program_above_shells(parent_pid)
        owner = (pid, birth) if pid and (birth := birth_of(pid)) else None
        if (edge, owner) != (chat.lasting.edge, chat.lasting.owner):
            chat.lasting.edge, chat.lasting.owner = edge, owner
            self.keep(session_id)
            self.refresh(edge, session_id)
        return chat

    def refresh(self, edge: str, session_id: str) -> None:
        """In the background: tell the registry how the session is now, and try its mail again."""

        async def refresh() -> None:
            with suppress(AxiOwlError):
                if (stored := await run_sync(self._stored, session_id)) and stored.is_listed:
                    self.host.announce(stored.session)
                await self.host.wake(edge, session_id)

        self.host.tasks.start_soon(refresh)

    async def collect(
        self, session_id: str, method: str, *, limit: int | None = None, ends_turn: bool = False, park: float = 0
    ) -> list[str]:
        """The waiting messages, in order, that a hook is to print. With `park` it waits that long for a first.

        If the hook `ends_turn`, the session is idle after it unless it was given mail.
        """
        chat, slot = self.chat(session_id), Slot(method, limit)
        chat.slot = slot
        try:
            await self._fill(session_id, chat, slot)
            if park and slot.is_open and not slot.attempts:
                chat.busy, slot.changed = False, anyio.Event()
                self.refresh(chat.lasting.edge, session_id)
                with anyio.move_on_after(park):
                    await slot.changed.wait()
        except BaseException:
            chat.unprinted.update(slot.attempts)
            raise
        finally:
            if ends_turn and chat.slot is slot:
                chat.busy = bool(slot.attempts)
            if chat.slot is slot:
                chat.slot = None
            slot.close()
        return [attempt.text for attempt in slot.attempts]

    async def _fill(self, session_id: str, chat: Chat, slot: Slot) -> None:
        with anyio.move_on_after(_COLLECT_SECONDS):
            while slot.is_open and not chat.ahead:
                slot.changed = anyio.Event()
                if await self.host.wake(chat.lasting.edge, session_id) is None:
                    return
                with anyio.move_on_after(0.02):  # that attempt may have begun before the slot was there
                    await slot.changed.wait()

    # Delivery

    async def deliver(self, attempt: Attempt) -> None:
        session_id = attempt.message.session_id
        if not is_plain_id(session_id):
            attempt.fail("this provider has no session with such an id; run `axiowl list agents`")
            return
        chat = self.chat(session_id)
        if (slot := chat.slot) and not chat.ahead and slot.take(attempt):
            try:
                self._note_handed(attempt, attempt.message.message_id)
            except OSError:
                slot.attempts.remove(attempt)
                raise
            attempt.unverified(slot.method, "given to the session's hook", "the provider's records to show it")
            await self.watch(attempt, slot.method)
        else:
            await self.deliver_directly(attempt, chat)

    def _note_handed(self, attempt: Attempt, message_id: str) -> None:
        self.chat(attempt.message.session_id).lasting.handed = message_id
        self.keep(attempt.message.session_id, durable=True)

    @contextmanager
    def handing_over(self, attempt: Attempt) -> Iterator[None]:
        """Around a route that is no hook, until the message is in a turn."""
        chat = self.chat(attempt.message.session_id)
        self._note_handed(attempt, attempt.message.message_id)
        chat.ahead += 1
        try:
            yield
        finally:
            chat.ahead -= 1

    def take_back(self, attempt: Attempt, waiting_for: str, retry_in: float | None = None) -> None:
        """Defer a message that a route certainly did not carry."""
        if self.chat(attempt.message.session_id).lasting.handed == attempt.message.message_id:
            self._note_handed(attempt, "")
        attempt.defer(waiting_for, retry_in)

    async def is_busy(self, session_id: str) -> bool:
        chat = self.chat(session_id)
        return chat.busy and chat.owner_runs

    async def watch(self, attempt: Attempt, method: str, find: Callable[[], str] | None = None) -> None:
        """Look for proof until the session has been quiet for longer than its records can lag."""
        session_id = attempt.message.session_id
        chat, find = self.chat(session_id), find or self.proof_finder(session_id, attempt.message.message_id)
        active_at = anyio.current_time()
        async for _ in pauses():
            if attempt in chat.unprinted:
                chat.unprinted.remove(attempt)
                self.take_back(attempt, "its hook ended before it could print the message", retry_in=0)
                return
            if evidence := await run_sync(find):
                attempt.seen(method, evidence)
                return
            if self.host.headless.running(session_id) or await self.is_busy(session_id):
                active_at = anyio.current_time()
            elif anyio.current_time() - active_at > _RECORDS_LAG_SECONDS:
                return

    async def recover(self, attempt: Attempt) -> None:
        message = attempt.message
        if message.state == "accepted_by_axiowl":
            if self.chat(message.session_id).lasting.handed != message.message_id:
                attempt.defer("delivery was interrupted before the provider was touched", retry_in=0)
                return
            attempt.unverified("recovery", "delivery was interrupted", "the provider's records to show it")
        await self.watch(attempt, message.method or "recovery")

    # Headless turns

    async def resume(
        self,
        attempt: Attempt,
        arguments: Sequence[str],
        *,
        cwd: str,
        judge: Callable[[dict[str, Any]], bool],
        stdin: bytes = b"",
        env: dict[str, str] | None = None,
    ) -> None:
        """Run one headless turn. `judge` tells of each event whether it shows the message taken, or raises."""
        if WHY_NO_RESUME:
            attempt.defer(WHY_NO_RESUME)
            return
        message, method = attempt.message, "headless_resume"
        env = self.host.place.env | (env or {})
        await warm_up_tools(self.host)
        try:
            with self.handing_over(attempt):
                run = await start_run(self.host, message.session_id, arguments, cwd, stdin, env)
                read = anyio.Event()
                self.host.tasks.start_soon(self._after_run, run, message.provider, message.session_id, read)
                try:
                    taken = await read_run(run, judge)
                finally:
                    read.set()
        except NoRoom as reason:
            self.take_back(attempt, str(reason), retry_in=2)
            return
        except AxiOwlError as error:
            attempt.fail(str(error))
            return
        if taken:
            attempt.accepted(method, "the headless run echoed it in this session")
        else:
            attempt.unverified(method, "the headless run ended without echoing it")
        await self.watch(attempt, method)

    async def _after_run(self, run: Run, edge: str, session_id: str, read: anyio.Event) -> None:
        await read.wait()
        await run.wait()
        run.clean_up()
        self.chat(session_id).busy = False
        self.refresh(edge, session_id)
