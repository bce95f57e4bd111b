"""Headless runs of a program that takes one prompt and prints JSON events."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import anyio

from axiowl.core.errors import AxiOwlError
from axiowl.providers.edge import Host
from axiowl.providers.headless import NoRoom, Run
from axiowl.providers.launching import start_run
from axiowl.providers.records import Tail, json_object, pauses


async def read_run(run: Run, judge: Callable[[dict[str, Any]], bool]) -> bool:
    """Whether an event that `judge` accepts came before the run ended. If `judge` raises, the run is stopped."""
    tail = Tail(run.output, 0)
    async for _ in pauses(longest=0.1):
        was_running = run.is_running()
        try:
            if any(judge(json_object(line)) for line in tail.read()):
                return True
        except AxiOwlError:
            run.kill()
            raise
        if not was_running:
            break
    if not tail.offset and run.process and run.process.returncode > 0:
        raise AxiOwlError(f"its program did not start a turn: {run.last_words()}; mend that and send again")
    return False


async def run_to_end(host: Host, arguments: Sequence[str], cwd: str, stdin: bytes = b"") -> list[bytes]:
    """The output of a run that belongs to no session yet."""
    try:
        run = await start_run(host, f"new {time.time_ns()}", arguments, cwd, stdin)
    except NoRoom as reason:
        raise AxiOwlError(f"{reason}; try again when one has ended") from None
    try:
        with anyio.move_on_after(120):
            await run.wait()
        if run.is_running() or (run.process and run.process.returncode):
            raise AxiOwlError(f"its program failed: {run.last_words() or 'no answer'}; mend that and try again")
        return run.output.read_bytes().splitlines()
    finally:
        run.kill()
        run.clean_up()
