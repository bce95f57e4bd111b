"""Getting one message to a session: through its inbox if it is open, else through a headless resume."""

import errno
import hashlib
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
import msgspec

from axiowl.core.errors import AxiOwlError
from axiowl.core.progress import Report
from axiowl.providers.claude import EDGE_NAME, inbox
from axiowl.providers.claude.catalog import Catalog, Home
from axiowl.providers.claude.holders import Holder
from axiowl.providers.claude.posting import HELD, Outcome, Posting, Watch
from axiowl.providers.claude.rows import meaning_of
from axiowl.providers.claude.runs import Runs, belongs_to, close_input
from axiowl.providers.edge import Attempt, Host
from axiowl.providers.headless import NoRoom, Run
from axiowl.providers.launching import folder_problem, warm_up_tools
from axiowl.providers.records import json_object, lines_containing, size_of
from axiowl.system import unix
from axiowl.system.files import make_private_folder, open_private

_RATE = f"Claude Code takes {inbox.BURST} messages at once and then one every {inbox.SECONDS_PER_MESSAGE:g} seconds"
_NO_DOOR = "AxiOwl cannot reach Claude Code's inbox on Windows; have the session call axiowl_read_inbox"
_FULL = f"Claude Code queues at most {inbox.QUEUE_LIMIT} messages, and the session has not read them yet"
_OPENING = "the session is being opened"
_RETRIES: dict[Outcome, tuple[str, float]] = {
    "lost": ("Claude Code dropped it unread when the session ended or changed; it is sent again", 1.0),
    "rate-limited": (f"it was dropped and is sent again: {_RATE}", inbox.SECONDS_PER_MESSAGE),
    "queue-full": (f"it was dropped and is sent again: {_FULL}", 31.0),  # for 30 it would count as a repeat
    "duplicate": ("Claude Code dropped it as a repeat of a try that it had dropped too; it is sent again", 10.0),
    "needs-a-person": (f"the session is closed; open it, because {HELD}", 3600.0),
}
_RETURN_SECONDS = 5.0  # for a lost message to come round again


class Courier:
    def __init__(self, host: Host, catalog: Catalog, runs: Runs) -> None:
        self._host, self._catalog, self._runs = host, catalog, runs
        self._notices = inbox.Notices(host.tasks, host.layout.root)
        self._postings = Path(host.folder, "postings")
        make_private_folder(str(self._postings))
        self._watches: set[Watch] = set()
        self._allowances: dict[tuple[int, float], inbox.Allowance] = {}
        self._lost: dict[tuple[str, int], float] = {}  # when, by session and sequence number
        self._awaited: set[str] = set()

    async def deliver(self, attempt: Attempt) -> None:
        message = attempt.message
        if reason := inbox.too_long(message.sender_name, attempt.text):
            attempt.fail(reason)
        elif not unix.AVAILABLE:  # a resumed session is given its message through the inbox too
            attempt.defer(_NO_DOOR)
        elif self._would_overtake(attempt):
            attempt.defer("an earlier message that the session lost goes first", retry_in=0.2)
        elif holders := self._catalog.holders_of(message.session_id):
            await self._to_open(attempt, holders)
        elif not self._waits_for_opening(attempt):
            await self._to_closed(attempt)

    async def recover(self, attempt: Attempt) -> None:
        try:
            posting = msgspec.json.decode(self._posting_path(attempt).read_bytes(), type=Posting)
        except (FileNotFoundError, msgspec.DecodeError):
            # Never written, or done with, or the machine went down and Claude's queue with it.
            if await anyio.to_thread.run_sync(self._is_in_conversation, attempt):
                attempt.seen(attempt.message.method or "inbox_socket", "a peer row with its id in the transcript")
            else:
                attempt.defer("delivery was interrupted before Claude Code had it", retry_in=0)
            return
        with self._watching(attempt, self._catalog.home(posting.config_dir), posting) as watch:
            self._conclude(watch, await watch.follow(is_recovery=True))

    def forget_old_postings(self) -> None:
        oldest = time.time() - self._host.settings.keep_messages_days * 86400
        for path in self._postings.iterdir():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < oldest:
                    path.unlink()

    async def _to_open(self, attempt: Attempt, holders: list[tuple[Home, Holder]]) -> None:
        is_any_headless = any(holder.entrypoint != "cli" for _, holder in holders)
        run = self._host.headless.running(attempt.message.session_id) if is_any_headless else None
        home, holder = min(holders, key=lambda pair: belongs_to(run, pair[1]))
        if belongs_to(run, holder):
            # Its input is closed, so it may exit at any moment with the message half taken.
            if not self._waits_for_opening(attempt):
                attempt.defer("a headless turn of this session is still running")
        elif not holder.inbox:
            attempt.defer(
                f"the session is open in Claude Code {holder.version} with no inbox (it is too old, or was started "
                "with --bare); the message goes once the session is restarted or closed"
            )
        elif holder.is_suspended():
            attempt.defer("the session's process is suspended; bring it back with `fg`")
        elif sum(watch.posting.holder.key == holder.key for watch in self._watches) >= inbox.QUEUE_LIMIT:
            attempt.defer(_FULL)
        elif wait := self._allowance(holder).take(anyio.current_time()):
            attempt.defer(_RATE, retry_in=wait)
        else:
            await self._post(attempt, home, holder, is_headless=False)

    async def _to_closed(self, attempt: Attempt) -> None:
        session_id = attempt.message.session_id
        if not (stored := self._catalog.stored(session_id)):
            attempt.fail("the session is closed and Claude Code has no transcript of it; run `axiowl discover claude`")
            return
        home, summary = stored
        if doubt := home.holders.doubt_about(session_id):
            attempt.defer(doubt)
            return
        if problem := folder_problem(summary.cwd):
            attempt.fail(problem)
            return
        await warm_up_tools(self._host)
        if self._catalog.holders_of(session_id):
            attempt.defer(_OPENING, retry_in=0)
            return
        try:
            run = await self._runs.resume(home, session_id, summary)
        except NoRoom as reason:
            attempt.defer(str(reason), retry_in=1.0)
            return
        except AxiOwlError as error:
            attempt.fail(str(error))
            return
        try:
            await self._through(run, home, attempt)
        finally:
            close_input(run)
            ended = anyio.Event()
            self._host.tasks.start_soon(self._see_out, run, attempt, ended)
        await ended.wait()

    async def _through(self, run: Run, home: Home, attempt: Attempt) -> None:
        session_id = attempt.message.session_id
        try:
            holder = await self._runs.wait_for_inbox(run, home, session_id)
        except AxiOwlError as error:
            attempt.fail(str(error))
            return
        if len(self._catalog.holders_of(session_id)) > 1:
            attempt.defer(_OPENING, retry_in=0.2)
        else:
            await self._post(attempt, home, holder, is_headless=True)

    async def _see_out(self, run: Run, attempt: Attempt, ended: anyio.Event) -> None:
        if trouble := await self._runs.see_out(run, attempt.message.session_id):
            attempt.report(Report("noted", trouble, stage="headless_turn_ended"))
        ended.set()

    async def _post(self, attempt: Attempt, home: Home, holder: Holder, *, is_headless: bool) -> None:
        message, path = attempt.message, holder.inbox or ""
        notices_to = await self._notices.address_beside(path)
        try:
            with anyio.fail_after(10):
                connection = await unix.connect_raw(path)
        except OSError as error:
            if error.errno == errno.EAFNOSUPPORT:
                attempt.fail("AxiOwl cannot reach Claude Code's inbox on this operating system")
            else:
                attempt.defer(
                    f"the session is open, but its inbox {path} takes no connection; restart it if this lasts"
                )
            return
        with connection:
            transcript = home.transcripts.find(message.session_id, holder.cwd)
            offset = size_of(Path(transcript)) if transcript else 0
            frame_id = str(uuid.uuid4())
            posting = Posting(frame_id, home.config_dir, holder, offset, notices_to, is_headless)
            # Not synced: whatever loses this file also ends the process that has the message.
            with open(self._posting_path(attempt), "wb", opener=open_private) as file:
                file.write(msgspec.json.encode(posting))
            with self._watching(attempt, home, posting) as watch:
                line = inbox.frame(frame_id, message.session_id, message.sender_name, attempt.text, notices_to)
                await inbox.write(connection, line)
                self._conclude(watch, await watch.follow())

    @contextmanager
    def _watching(self, attempt: Attempt, home: Home, posting: Posting) -> Iterator[Watch]:
        watch = Watch(attempt, home, posting)
        self._watches.add(watch)
        self._notices.expected[posting.frame_id] = watch.notices
        try:
            yield watch
        finally:
            self._watches.remove(watch)
            self._notices.expected.pop(posting.frame_id, None)

    def _conclude(self, watch: Watch, outcome: Outcome) -> None:
        attempt, holder = watch.attempt, watch.posting.holder
        message = attempt.message
        if outcome != "over":  # if that report is lost in a crash, the file keeps the message from going again
            self._posting_path(attempt).unlink(missing_ok=True)
        if outcome == "seen" and len(self._watches) >= inbox.QUEUE_LIMIT:
            self._host.tasks.start_soon(self._host.wake, EDGE_NAME, message.session_id)
        elif outcome == "lost":
            self._lost[message.session_id, message.seq] = anyio.current_time()
        elif outcome == "rate-limited":
            self._allowance(holder).exhaust(anyio.current_time())
        elif outcome == "needs-a-person":
            self._wake_on_opening(message.session_id)
        if outcome in _RETRIES:
            attempt.defer(*_RETRIES[outcome])

    def _would_overtake(self, attempt: Attempt) -> bool:
        """When a process ends with mail in its queue, each watch finds out in its own time."""
        session_id, seq = attempt.message.session_id, attempt.message.seq
        recently = anyio.current_time() - _RETURN_SECONDS
        self._lost = {key: at for key, at in self._lost.items() if at > recently and key != (session_id, seq)}
        if any(session == session_id and other < seq for session, other in self._lost):
            return True
        earlier = {
            watch.posting.holder.key: watch.posting.holder
            for watch in self._watches
            if watch.attempt.message.session_id == session_id and watch.attempt.message.seq < seq
        }
        return not all(holder.is_running() for holder in earlier.values())

    def _allowance(self, holder: Holder) -> inbox.Allowance:
        if holder.key not in self._allowances:
            now = anyio.current_time()
            self._allowances = {key: kept for key, kept in self._allowances.items() if not kept.is_full(now)}
            self._allowances[holder.key] = inbox.Allowance(now)
        return self._allowances[holder.key]

    def _waits_for_opening(self, attempt: Attempt) -> bool:
        if waits := attempt.defer_if_told_to_wait():
            self._wake_on_opening(attempt.message.session_id)
        return waits

    def _wake_on_opening(self, session_id: str) -> None:
        if session_id not in self._awaited:
            self._awaited.add(session_id)
            self._host.tasks.start_soon(self._await_opening, session_id)

    async def _await_opening(self, session_id: str) -> None:
        """Claude pushes no word of a new process. After an hour the service's own retries take over."""
        with anyio.move_on_after(3600):
            while not self._is_open_to_mail(session_id):  # noqa: ASYNC110
                await anyio.sleep(0.5)
            await self._host.wake(EDGE_NAME, session_id)
        self._awaited.remove(session_id)

    def _is_open_to_mail(self, session_id: str) -> bool:
        holders = [holder for _, holder in self._catalog.holders_of(session_id) if holder.inbox]
        return any(not belongs_to(self._host.headless.running(session_id), holder) for holder in holders)

    def _posting_path(self, attempt: Attempt) -> Path:
        return self._postings / hashlib.sha256(os.fsencode(attempt.message.message_id)).hexdigest()[:32]

    def _is_in_conversation(self, attempt: Attempt) -> bool:
        message_id, path = attempt.message.message_id, self._catalog.transcript(attempt.message.session_id)
        rows = map(json_object, lines_containing(path, message_id.encode()) if path else ())
        return any(meaning_of(row, message_id) == "in-turn" for row in rows)
