"""Delivering to a closed session by a program that takes one prompt on standard input and runs one turn."""

from collections.abc import Awaitable, Callable, Sequence

from axiowl.core.errors import AxiOwlError
from axiowl.providers.edge import Attempt, Host
from axiowl.providers.headless import NoRoom, Run
from axiowl.providers.launching import start_run, warm_up_tools
from axiowl.providers.records import pauses

# Reports whatever the provider's records prove, and returns the furthest: "", "accepted" or "seen".
Look = Callable[[], Awaitable[str]]


def marker_of(attempt: Attempt) -> str:
    """The text's last line, which holds its id. The id alone could also be in a text that quotes it."""
    return attempt.text.rpartition("\n")[2]


def defer_if_resumed(host: Host, attempt: Attempt) -> bool:
    """A headless run may end at any moment, so it is never given a second message."""
    run = host.headless.running(attempt.message.session_id)
    if run:
        attempt.defer("a headless turn of this session is running; it is delivered when that ends")
    return run is not None


async def resume(host: Host, attempt: Attempt, program: str, arguments: Sequence[str], cwd: str, look: Look) -> None:
    await warm_up_tools(host)
    try:
        run = await start_run(host, attempt.message.session_id, arguments, cwd, attempt.text.encode())
    except NoRoom as reason:
        attempt.defer(str(reason))
    except AxiOwlError as error:
        attempt.fail(str(error))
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
