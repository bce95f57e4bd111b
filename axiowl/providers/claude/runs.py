"""Headless `claude` processes: a turn for a closed session, and naming one."""

from contextlib import suppress

import anyio
import psutil

from axiowl.core.errors import AxiOwlError
from axiowl.core.text import one_line
from axiowl.providers.claude import EDGE_NAME
from axiowl.providers.claude.catalog import Catalog, Home
from axiowl.providers.claude.holders import Holder
from axiowl.providers.claude.transcripts import Summary
from axiowl.providers.edge import Host
from axiowl.providers.headless import NoRoom, Run
from axiowl.providers.launching import start_run
from axiowl.providers.records import json_object, lines_containing, pauses
from axiowl.system.liveness import WHY_NO_RESUME
from axiowl.system.process_table import lineage

START_SECONDS = 60.0
_STREAMS = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")


def belongs_to(run: Run | None, holder: Holder) -> bool:
    """`claude` may be a script that starts the real program."""
    return run is not None and run.pid in lineage(holder.pid)


def close_input(run: Run) -> None:
    """Claude then finishes its turn and exits. The same happens if this process dies."""
    if run.process and run.process.stdin:
        run.process.stdin.close()


def _mode_arguments(summary: Summary) -> tuple[str, str]:
    """Left alone, a resume takes the default of the settings, which may allow more than the session did."""
    return "--permission-mode", summary.mode if summary.mode in ("plan", "dontAsk") else "default"


class Runs:
    def __init__(self, host: Host, catalog: Catalog) -> None:
        self._host, self._catalog = host, catalog

    async def _start(self, home: Home, session_id: str, cwd: str, *arguments: str, stdin: bytes | None) -> Run:
        env = home.environment(self._host.place)
        return await start_run(self._host, session_id, ["-p", *arguments], cwd, stdin, env)

    async def resume(self, home: Home, session_id: str, summary: Summary) -> Run:
        """With no prompt: on standard input a body would count as the user's, and `@file` would be read."""
        arguments = (f"--resume={session_id}", *_mode_arguments(summary), *_STREAMS)
        return await self._start(home, session_id, summary.cwd, *arguments, stdin=None)

    async def wait_for_inbox(self, run: Run, home: Home, session_id: str) -> Holder:
        with anyio.move_on_after(START_SECONDS):
            async for _ in pauses(longest=0.02):
                if not run.is_running():
                    raise AxiOwlError(f"Claude Code could not resume the session: {_why(run)}; try opening it yourself")
                for holder in home.holders.running():
                    if holder.session_id == session_id and holder.inbox and belongs_to(run, holder):
                        return holder
        run.kill()
        raise AxiOwlError("the resumed Claude Code opened no inbox; update it (`claude update`), then send again")

    async def see_out(self, run: Run, session_id: str) -> str:
        """Wait for the end of a turn, and tell what went wrong in it, if anything.

        Two processes on one session fork it, and the later writer's branch hides the other's. So the
        run gives way to a person who opens the session.
        """
        trouble = ""
        async for _ in pauses(longest=0.2):
            if not run.is_running():
                break
            trouble = trouble or self._give_way(run, session_id)
        trouble = trouble or _turn_error(run)
        run.clean_up()
        if session := self._catalog.session(session_id):
            self._host.announce(session)
        await self._host.wake(EDGE_NAME, session_id)
        return trouble

    def _give_way(self, run: Run, session_id: str) -> str:
        holders = [holder for _, holder in self._catalog.holders_of(session_id)]
        ours = [holder.pid for holder in holders if belongs_to(run, holder)]
        # A process that has just ended has no lineage either.
        if not any(holder.pid not in ours and holder.is_running() for holder in holders):
            return ""
        for pid in ours or [run.pid]:
            with suppress(psutil.Error):
                psutil.Process(pid).terminate()
        return "the headless turn was stopped because a person opened the session"

    async def give_name(self, home: Home, session_id: str, cwd: str, name: str, known: Summary | None) -> None:
        """`/rename` calls no model. It makes the session if none is `known`."""
        if known and WHY_NO_RESUME:
            raise AxiOwlError(WHY_NO_RESUME)
        which = (f"--resume={session_id}", *_mode_arguments(known)) if known else (f"--session-id={session_id}",)
        try:
            # Bare: no hooks, no MCP servers, and no inbox that could take mail meanwhile.
            run = await self._start(home, session_id, cwd, "--bare", *which, stdin=f"/rename {name}".encode())
        except NoRoom as error:
            raise AxiOwlError(f"{error}; try again when one has ended") from error
        with anyio.move_on_after(START_SECONDS):
            await run.wait()
        run.kill()
        await run.wait()
        reason = _why(run)
        run.clean_up()
        if one_line(home.summary(session_id, cwd).custom_title) != one_line(name):
            raise AxiOwlError(f"Claude Code did not record the name: {reason}")


def _why(run: Run) -> str:
    return run.last_words() or _turn_error(run) or "it gave no reason"


def _turn_error(run: Run) -> str:
    for line in lines_containing(run.output, b'"is_error":true', within_last=2**20):
        if (row := json_object(line)).get("type") == "result":
            return f"the headless turn failed: {one_line(str(row.get('result') or row.get('subtype')))[:200]}"
    return ""
