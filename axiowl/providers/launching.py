"""Starting a provider's program for a headless run, and saying why that cannot be done."""

import errno
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from axiowl.core.errors import AxiOwlError, NotStarted
from axiowl.core.hosts import Place
from axiowl.core.requests import Attach
from axiowl.providers.edge import Host
from axiowl.providers.headless import Run
from axiowl.system.hooking import runs_through_shell

_ONLY_AS_ARGUMENT = "its program takes a message only as an argument, {}; open the session and send again"


def without_folder(cwd: str) -> str:
    return f"its folder {cwd} is gone; restore it, or open the session yourself"


def folder_problem(cwd: str) -> str:
    """Why a closed session cannot be resumed in its folder; empty if it can."""
    return "" if os.path.isdir(cwd) else without_folder(cwd)


def program_of(place: Place) -> str:
    if not place.program:
        raise NotStarted("the provider's program was not found; run `axiowl install` in a shell that has it on PATH")
    return place.program


async def warm_up_tools(host: Host) -> None:
    """A run may wait only a moment for its MCP servers, and a turn without ours cannot reply."""
    with suppress(AxiOwlError):
        await host.ask(Attach("mcp"))


async def start_run(
    host: Host, key: str, arguments: Sequence[str], cwd: str, stdin: bytes | None, env: Mapping[str, str] | None = None
) -> Run:
    """Raises `NoRoom`, or an `AxiOwlError` if nothing was started. With `stdin` empty, the text is an argument."""
    program = program_of(host.place)
    if problem := folder_problem(cwd):
        raise AxiOwlError(problem)
    if runs_through_shell(program) and stdin == b"":
        raise AxiOwlError("its program is a batch file, which would alter the text; open the session instead")
    try:
        return await host.headless.start(key, [program, *arguments], cwd=cwd, env=env or host.place.env, stdin=stdin)
    except ValueError:
        raise AxiOwlError(_ONLY_AS_ARGUMENT.format("which cannot hold a NUL character")) from None
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise AxiOwlError(_ONLY_AS_ARGUMENT.format("and this one is too long for that")) from None
        raise AxiOwlError(f"cannot run {program}: {error.strerror or error}; run `axiowl doctor`") from None
