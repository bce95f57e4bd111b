"""Following one message through OpenCode's database, from the hand-over to a model's answer."""

from collections.abc import Callable
from contextlib import suppress

import anyio
from anyio import to_thread

from axiowl.core.calls import Request
from axiowl.core.errors import AxiOwlError
from axiowl.providers.bridge import Bridge
from axiowl.providers.edge import Attempt
from axiowl.providers.opencode.database import Database, Fate, Manner
from axiowl.providers.opencode.presence import COMMAND, Presence
from axiowl.providers.resume import marker_of

LIVE, RESUMED = "opencode_plugin", "opencode_run"

_STORE_SECONDS = 120.0  # a process's first prompt waits for its MCP servers
_LOST_SECONDS = 3.0  # with no call of ours under way, a prompt that is not stored by then never will be
_REFUSED_SECONDS = 15.0  # an error may be about another prompt, while ours is on its way
_IDLE_SECONDS = 1.0  # between a prompt being stored and its turn starting
_LOOK_SECONDS = 0.5
_QUIET_SECONDS = 30.0  # the plugin tells of whatever could end a long wait
_MAX_NUDGES = 3
_QUEUED = "OpenCode's running turn, or an open dialog, to reach its next step"
_STRANDED = "the session's next turn: the message is in its history, but the turn that it waited for was cut short"


class Prompt(Request[str], frozen=True):
    """Returns OpenCode's id for it. With `prompt_id`, only starts a turn for that stored prompt."""

    session_id: str
    message_id: str
    manner: tuple[str | None, ...]
    text: str = ""
    prompt_id: str = ""


class Watch:
    def __init__(self, attempt: Attempt, database: Database, method: str) -> None:
        self._attempt, self._database, self._method = attempt, database, method
        self.session_id = attempt.message.session_id
        self.expected_id = ""  # spares a search of the whole session
        self._prompt_id = self._error = ""
        self._fate: Fate | None = None
        self._waiting_for: str | None = None
        self._stirred = anyio.Event()

    def request(self, manner: Manner) -> Prompt:
        text = "" if self._prompt_id else self._attempt.text
        return Prompt(self.session_id, self._attempt.message.message_id, manner[1:], text, self._prompt_id)

    def stir(self, error: str = "") -> None:
        """Something has happened that is worth another look."""
        self._error = error or self._error
        self._stirred.set()

    async def look(self, waiting_for: str = "") -> str:
        """Report what the database proves, and return it: "", "accepted" or "seen"."""
        is_a_search = not (self._prompt_id or self.expected_id)
        self._fate = await to_thread.run_sync(self._read) if is_a_search else self._read()
        if not self._fate:
            return ""
        if self._fate.is_answered:
            self._attempt.seen(self._method, f"a model has begun to answer {self._prompt_id}")
            return "seen"
        if waiting_for != self._waiting_for:
            self._waiting_for = waiting_for
            self._attempt.accepted(self._method, f"stored in the session as {self._prompt_id}", waiting_for=waiting_for)
        return "accepted"

    def _read(self) -> Fate | None:
        if not self._prompt_id:
            self._prompt_id = self._database.find_prompt(self.session_id, marker_of(self._attempt), self.expected_id)
        return self._database.fate(self.session_id, self._prompt_id) if self._prompt_id else None

    async def follow(self, presence: Callable[[], Presence], worker: Bridge | None) -> None:
        """`worker` was given the message just now; after a restart there is none."""
        if await self._until_stored(worker) == "accepted":
            await self._until_answered(presence)

    async def _until_stored(self, worker: Bridge | None) -> str:
        deadline = anyio.current_time() + _STORE_SECONDS
        if worker:
            await self._rest(_LOOK_SECONDS)  # the plugin says when it is stored; until then, leave it the processor
        while not (proof := await self.look()):
            now, is_with_worker = anyio.current_time(), worker is not None and worker.is_connected
            if now >= deadline:
                self._report_absence(is_with_worker)
                break
            if self._error or not is_with_worker:
                deadline = min(deadline, now + (_REFUSED_SECONDS if is_with_worker else _LOST_SECONDS))
            await self._rest(_LOOK_SECONDS)
        return proof

    def _report_absence(self, is_with_worker: bool) -> None:
        if not is_with_worker:
            self._attempt.defer("OpenCode did not store the message; it is sent again", retry_in=0)
        elif self._error:
            self._attempt.fail(f"OpenCode refused the message ({self._error}); mend that there, then send again")
        else:
            self._attempt.give_up(f"OpenCode had not stored the message after {_STORE_SECONDS:g} s")

    async def _until_answered(self, presence: Callable[[], Presence]) -> None:
        """An aborted turn leaves a waiting prompt in the history and starts no turn for it. So we do."""
        nudges, waiting_for, was_quiet = 0, "", False
        while True:
            was_quiet = await self._rest(_QUIET_SECONDS if was_quiet else _IDLE_SECONDS)
            is_busy = presence().busy_in(self.session_id)
            waiting_for = _QUEUED if is_busy else _STRANDED if was_quiet else waiting_for
            is_stranded = was_quiet and not is_busy
            if self._fate and self._fate.is_tried:
                waiting_for = ""
            if await self.look(waiting_for) == "seen" or not self._fate:
                return
            if is_stranded and (self._fate.is_tried or nudges == _MAX_NUDGES):
                return  # its own turn ended with no answer; the window shows why
            if is_stranded and self._fate.is_last:
                nudges += await self._nudge(presence())

    async def _nudge(self, presence: Presence) -> bool:
        manner = self._database.manner(self.session_id)
        worker = presence.worker_for(self.session_id, manner.directory) if manner else None
        if not manner or not worker or worker.details.get("kind") == COMMAND:
            return False
        with suppress(AxiOwlError):
            await worker.channel.ask(self.request(manner))
        return True

    async def _rest(self, seconds: float) -> bool:
        """True if nothing happened in that time."""
        with anyio.move_on_after(seconds) as timer:
            await self._stirred.wait()
        self._stirred = anyio.Event()
        return timer.cancelled_caught
