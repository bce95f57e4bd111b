"""An edge whose sessions are files: `ID.json` says how one is, and `ID.jsonl` is its transcript."""

import contextlib
import json
import os
import time

import anyio
from sitecustomize import spring

from axiowl.core.agents import Caller, Findings, Session
from axiowl.providers.edge import Edge
from axiowl.providers.headless import NoRoom
from axiowl.providers.records import lines_containing, pauses
from axiowl.providers.spec import user_home

# A headless turn. It records its prompt once there is no file `slow`, and ends once there is no file `hold`.
TURN = """
while [ -e slow ]; do sleep 0.05; done; cat >> "$1.jsonl"
while [ -e hold ]; do sleep 0.05; done; echo done >> "$1.turns"
"""


class PaperEdge(Edge):
    name = "paper"

    def __init__(self, host):
        super().__init__(host)
        self._folder = user_home(host.place) / ".paper" / self.name
        self._shelf = set()
        if (self._folder / "broken").exists():
            raise SystemExit("this edge is broken")

    def _facts(self, session_id):
        return json.loads((self._folder / f"{session_id}.json").read_bytes())

    async def session(self, session_id):
        facts = self._facts(session_id)
        permissions = facts["permissions"]
        return Session(self.name, session_id, facts["title"], str(self._folder), facts["live"], "", permissions)

    async def discover(self, live_only):
        with contextlib.suppress(FileNotFoundError):
            (self._folder / "stuck once").unlink()
            await anyio.sleep_forever()
        sessions = [await self.session(path.stem) for path in self._folder.glob("*.json")]
        return Findings([session for session in sessions if session.live or not live_only])

    async def identify(self, call):
        session_id = call.env["PAPER_SESSION"]
        return Caller(await self.session(session_id), "PAPER_SESSION", self._facts(session_id)["person_spoke_at"])

    async def deliver(self, attempt):
        session_id = attempt.message.session_id
        facts = self._facts(session_id)
        _misbehave(facts["trouble"])
        line = json.dumps({"id": attempt.message.message_id, "text": attempt.text}).encode() + b"\n"
        if facts["trouble"] == "refuse":
            attempt.fail("the session refused it")
        elif facts["busy"]:
            attempt.defer("the session is busy")
        elif facts["trouble"] == "swallow":
            attempt.unverified("paper", "written, with no answer")
        elif facts["trouble"] == "shelve":
            attempt.accepted("paper", "on the session's own shelf")
            await self._watch_shelf(attempt)
        elif facts["live"]:
            self._write(attempt, line)
        elif not attempt.defer_if_told_to_wait():
            await self._resume(attempt, line)

    def _write(self, attempt, line):
        spring("before write")
        with open(self._folder / f"{attempt.message.session_id}.jsonl", "ab", buffering=0) as transcript:
            transcript.write(line)
        spring("after write")
        attempt.accepted("paper", "appended to the transcript")
        spring("after accepted")
        attempt.seen("paper", "in the transcript")

    async def _watch_shelf(self, attempt):
        """The provider loses what is on its shelf when the session stops shelving."""
        message_id = attempt.message.message_id
        self._shelf.add(message_id)
        async for _ in pauses(longest=0.05):
            if message_id not in self._shelf or self._facts(attempt.message.session_id)["trouble"] != "shelve":
                self._shelf.discard(message_id)
                attempt.defer("the session lost it", retry_in=0)
                return

    async def withdraw(self, message):
        """Slow enough for the watcher to take it for a loss first."""
        was_there = message.message_id in self._shelf
        self._shelf.discard(message.message_id)
        await anyio.sleep(0.3 * was_there)
        return was_there

    async def _resume(self, attempt, line):
        session_id = attempt.message.session_id
        command = ["/bin/sh", "-c", TURN, "paper-turn", session_id]
        try:
            run = await self.host.headless.start(
                session_id, command, cwd=str(self._folder), env=self.host.place.env, stdin=line
            )
        except NoRoom as error:
            attempt.defer(str(error))
            return
        await self.recover(attempt)
        await run.wait()
        run.clean_up()

    def _is_recorded(self, message):
        transcript = self._folder / f"{message.session_id}.jsonl"
        return any(lines_containing(transcript, f'"id": "{message.message_id}"'.encode()))

    async def recover(self, attempt):
        spring("before recover")
        async for _ in pauses():
            is_running = self.host.headless.running(attempt.message.session_id)
            spring("after looking for a turn")
            if self._is_recorded(attempt.message):
                attempt.seen("paper", "in the transcript")
                return
            if not is_running:
                attempt.defer("it never reached the transcript", retry_in=0)
                return

    async def confirm_returned(self, attempt):
        async for _ in pauses(longest=0.05):
            has_ended = self._facts(attempt.message.session_id)["turn_ended_at"] > attempt.message.attempted_at
            if self._is_recorded(attempt.message):
                attempt.seen("paper", "in the transcript, as a tool result")
                return
            if has_ended:
                attempt.defer("the turn ended without it", retry_in=0)
                return


def _misbehave(trouble):
    if trouble == "crash":
        os._exit(70)
    if trouble == "raise":
        raise RuntimeError("a bug in the edge")
    if trouble == "hang":
        time.sleep(3600)
    while trouble == "flood":
        os.write(2, b"noise " * 10_000)


EDGE = PaperEdge
