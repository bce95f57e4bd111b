"""Delivering to a closed session by a program that takes one prompt on standard input and runs one turn."""

import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from axiowl.core.errors import AxiOwlError
from axiowl.core.requests import Attach
from axiowl.providers.edge import Attempt, Host
from axiowl.providers.headless import NoRoom, Run
from axiowl.providers.records import pauses

# Reports whatever the provider's records prove, and returns the furthest: "", "accepted" or "seen".
Look = Callable[[], Awaitable[str]]


def marker_of(attempt: Attempt) -> str:
    """The text's last line, which holds its id. The id alone could also be in a text that quotes it."""
    return attempt.text.rpartition("\n")[2]


def without_folder(cwd: str) -> str:
    return f"its folder {cwd} is gone; restore it, or open the session yourself"


def folder_problem(cwd: str) -> str:
    """Why a closed session cannot be resumed in its folder; empty if it can."""
    return "" if os.path.isdir(cwd) else without_folder(cwd)


def program_of(host: Host, name: str) -> str:
    if not host.place.program:
        raise AxiOwlError(f"the program `{name}` was not found; run `axiowl install {name}` in a shell that has it")
    return host.place.program


def defer_if_resumed(host: Host, attempt: Attempt) -> bool:
    """A headless run may end at any moment, so it is never given a second message."""
    run = host.headless.running(attempt.message.session_id)
    if run:
        attempt.defer("a headless turn of this session is running; it is delivered when that ends")
    return run is not None


async def resume(host: Host, attempt: Attempt, program: str, arguments: Sequence[str], cwd: str, look: Look) -> None:
    if problem := folder_problem(cwd):
        attempt.fail(f"the session is closed and {problem}")
        return
    with suppress(AxiOwlError):  # the run's one turn must find our tools ready
        await host.ask(Attach("mcp"))
    try:
        command = [program_of(host, program), *arguments]
        text = attempt.text.encode()
        run = await host.headless.start(attempt.message.session_id, command, cwd=cwd, env=host.place.env, stdin=text)
    except NoRoom as reason:
        attempt.defer(str(reason))
    except AxiOwlError as error:
        attempt.fail(str(error))
    except OSError as error:
        attempt.fail(f"{program} could not be started ({error}); run `axiowl doctor`")
    else:
        if not await watch_run(run, look):
            words = run.last_words() or "it gave no reason"
            attempt.fail(f"{program} ended without taking the message ({words}); open the session and send again")
        host.tasks.start_soon(_see_off, host, run, attempt)


async def rejoin(host: Host, attempt: Attempt, look: Look) -> bool:
    """After a restart: watch a run that is still going. True if it turns out to have the message."""
    run = host.headless.running(attempt.message.session_id)
    if not run:
        return False
    proof = await watch_run(run, look)
    host.tasks.start_soon(_see_off, host, run, attempt)
    return bool(proof)


async def watch_run(run: Run, look: Look) -> str:
    proof = ""
    async for _ in pauses(0.02, 0.25):
        has_ended = not run.is_running()
        proof = await look()
        if has_ended or proof == "seen":
            break
    return proof


async def _see_off(host: Host, run: Run, attempt: Attempt) -> None:
    await run.wait()
    run.clean_up()
    await host.wake(attempt.message.provider, attempt.message.session_id)
