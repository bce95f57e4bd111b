"""One frame written to one process, and what Claude's records and notices say became of it."""

from pathlib import Path
from typing import Any, Literal

import anyio
import msgspec

from axiowl.core.text import one_line
from axiowl.providers.claude import inbox
from axiowl.providers.claude.catalog import Home
from axiowl.providers.claude.holders import Holder
from axiowl.providers.claude.rows import meaning_of
from axiowl.providers.edge import Attempt
from axiowl.providers.records import Tail, json_object, pauses, size_of

SILENCE_SECONDS = 15.0  # Claude batches its drop notices for 5
PATIENCE_SECONDS = 600.0
FLUSH_SECONDS = 1.5  # Claude writes its rows about every 0.1
HEADLESS_HOLD_SECONDS = 3.0  # a process that is starting may hold a message for a moment
_FIRST_PAUSE = 0.02
_START_SECONDS = 0.05  # looking sooner would only take the processor from the turn that is starting
_RECENT_BYTES = 8 * 2**20

# What the edge has yet to act on. Every other outcome has been reported.
Outcome = Literal["seen", "over", "lost", "rate-limited", "queue-full", "duplicate", "needs-a-person"]

HELD = (
    "Claude Code holds it for approval: approve it in that session, "
    'or set "crossSessionInbound" to "accept" in its settings'
)
_REFUSED = 'Claude Code refused it: that session\'s "crossSessionInbound" setting is "refuse"; ask its user'
_DENIED = "Claude Code held it for approval, and the person at that session denied it"
_EXPIRED = "Claude Code held it for approval, and the hold expired or the session ended; ask its user, then send again"


class Posting(msgspec.Struct, frozen=True):
    """Saved before the write, so that another edge process can take up the watch."""

    frame_id: str  # new for each try, so that a late notice misleads no later one
    config_dir: str
    holder: Holder
    offset: int  # the transcript's size before the write
    notices_to: str
    is_headless: bool


class Watch:
    def __init__(self, attempt: Attempt, home: Home, posting: Posting) -> None:
        self.attempt, self.posting = attempt, posting
        self.notices: list[dict[str, Any]] = []
        self.is_queued = False
        self._home, self._holder = home, posting.holder
        self._message_id, self._session_id = attempt.message.message_id, attempt.message.session_id
        self._method = "headless_resume" if posting.is_headless else "inbox_socket"
        self._tails: dict[str, Tail | None] = {self._session_id: None}  # the window may move on to other sessions
        self._seen_in = self._note = ""
        self._is_held = False
        self._said = ""  # the last `waiting_for`
        self._quiet_since = anyio.current_time()
        self._is_unverified = attempt.message.state == "unknown"
        self._is_mentioned = False

    async def follow(self, *, is_recovery: bool = False) -> Outcome:
        if is_recovery and (outcome := await self._catch_up()):
            return outcome
        if not is_recovery:
            await anyio.sleep(_START_SECONDS)
        async for _ in pauses(first=_FIRST_PAUSE):
            is_running = self.posting.holder.is_running()  # asked first: an ended process writes no more rows
            self._read_rows()
            if self._seen_in:
                return self._report_seen()
            if outcome := self._read_notices():
                return outcome
            if not is_running:
                return self._after_exit()
            if self.is_queued:
                if self._is_news(reason := self._why_unread()):
                    evidence = f"an enqueue row in the transcript{self._note}"
                    self.attempt.accepted(self._method, evidence, waiting_for=reason)
            elif outcome := self._in_silence(anyio.current_time() - self._quiet_since):
                return outcome
        raise AssertionError("pauses never end")

    async def _catch_up(self) -> Outcome | None:
        """Claude sends notices only to the process that wrote the frame, so now only rows can tell."""
        await anyio.to_thread.run_sync(self._read_rows, True)
        for _ in range(2):
            if self._seen_in or self.is_queued or not self.posting.holder.is_running():
                return None
            await inbox.wait_until_read(self._holder.inbox or "")
            await anyio.sleep(FLUSH_SECONDS)
            self._read_rows(True)
        if self._seen_in or self.is_queued or self._is_unverified or self.posting.is_headless:
            return None
        if self._is_held:
            # A denial would go unheard, which must not block later mail for ever.
            self._said = HELD
            self.attempt.unverified(self._method, "a hold row in the transcript", f"unless it was denied, {HELD}")
            return None
        return "lost" if self._tails[self._session_id] else None

    def _read_rows(self, with_holds: bool = False) -> None:
        now = self._home.holders.read(self._holder.pid)
        if now and now.key == self._holder.key:
            self._holder = now
            self._tails.setdefault(now.session_id, None)
        needles = [self._message_id.encode()]
        if with_holds and self.posting.notices_to:
            needles.append(self.posting.notices_to.encode())
        for session_id in self._tails:
            for line in self._gained(session_id):
                if any(needle in line for needle in needles):
                    self._take(json_object(line), session_id)

    def _gained(self, session_id: str) -> list[bytes]:
        is_running = self.posting.holder.is_running
        tail = self._tails[session_id]
        path = self._home.transcripts.find(session_id, self._holder.cwd, thorough=not tail and not is_running())
        if path and not tail:
            is_target = session_id == self._session_id
            offset = self.posting.offset if is_target else max(0, size_of(Path(path)) - _RECENT_BYTES)
            tail = self._tails[session_id] = Tail(Path(path), offset)
        if not (path and tail):
            return []
        tail.path = Path(path)  # it moves with the session, as into a worktree
        return tail.read()

    def _take(self, row: dict[str, Any], session_id: str) -> None:
        match meaning_of(row, self._message_id):
            case "in-turn":
                self._seen_in = session_id
            case "queued":
                self.is_queued = True
                if self.attempt.text not in str(row["content"]):
                    self._note = "; Claude Code escaped text in the body that looks like its own tags"
            case "held":
                self._is_held = True
            case "unexplained":
                self._is_mentioned = True

    def _report_seen(self) -> Outcome:
        moved = self._seen_in != self._session_id
        lost = f"the session: its window had moved on to session {self._seen_in}, which read it" if moved else ""
        self.attempt.seen(self._method, f"a peer row with its id in the transcript{self._note}", lost=lost)
        return "over" if moved else "seen"

    def _read_notices(self) -> Outcome | None:
        while self.notices:
            notice = self.notices.pop(0)
            match notice.get("status"), notice.get("drop_reason"):
                case "held" | "delivered" as status, _:
                    self._is_held, self._quiet_since = status == "held", anyio.current_time()
                case "denied", _:
                    return self._fail(_DENIED)
                case "expired", _ if notice.get("status_detail") == "refused":
                    return self._fail(_REFUSED)
                case "expired", _:
                    return "lost" if self.posting.is_headless else self._fail(_EXPIRED)
                case "dropped", "rate-limited":
                    return "rate-limited"
                case "dropped", "queue-full":
                    return "queue-full"
                case "dropped", "duplicate" if not self.is_queued:
                    return "duplicate"
                case "dropped", None:
                    return "lost"
                case "dropped", reason if reason != "duplicate":
                    return self._fail(f"Claude Code dropped it ({one_line(str(reason))[:80]}); send it again later")
        return None

    def _is_news(self, waiting_for: str) -> bool:
        before, self._said = self._said, waiting_for
        return waiting_for != before

    def _why_unread(self) -> str:
        if self._holder.status == "waiting":
            return f"the session waits for its user ({one_line(self._holder.waiting_for or 'a dialog')[:80]})"
        return "the session reads it at the next step of its turn"

    def _in_silence(self, seconds: float) -> Outcome | None:
        if self._is_held:
            if self.posting.is_headless:
                return "needs-a-person" if seconds > HEADLESS_HOLD_SECONDS else None
            if self._is_news(HELD):
                self.attempt.held(HELD)
            return None
        if seconds < SILENCE_SECONDS or self._holder.is_suspended():
            return None
        if not self._is_unverified:
            if len(self._tails) > 1 and self._tails[self._session_id] and not self._is_mentioned:
                return "lost"  # Claude drops a frame for a session that the window has left, and says nothing
            self._is_unverified = True
            self.attempt.unverified(self._method, "written to the inbox; no row and no notice so far")
        if self.posting.is_headless or seconds > PATIENCE_SECONDS:
            return self._give_up()
        return None

    def _after_exit(self) -> Outcome:
        if self._is_held and not self.is_queued:
            return "lost" if self.posting.is_headless else self._fail(_EXPIRED)
        # Absence is proof only from a process that keeps a transcript, in rows that we understand.
        keeps_rows = self.is_queued or (self._tails[self._session_id] and not self._is_unverified)
        if self._is_mentioned or not keeps_rows:
            return self._give_up()
        if not self.is_queued:  # so that it counts as a loss, of which the service allows only a few
            self.attempt.unverified(self._method, "written to the inbox of a process that then ended")
        return "lost"

    def _fail(self, reason: str) -> Outcome:
        self.attempt.fail(reason)
        return "over"

    def _give_up(self) -> Outcome:
        self.attempt.give_up(f"the transcript of Claude Code {self._holder.version} has no known row for the message")
        return "over"
