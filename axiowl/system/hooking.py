"""Commands that other programs run through a shell, and the processes around them."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal

import psutil

from axiowl.system.batch_files import is_batch_file
from axiowl.system.processes import python_module

# Windows lists another process's files only in part, so there "none is open" proves nothing.
SEES_OPEN_FILES = sys.platform != "win32"
_SHELLS = frozenset(("sh", "dash", "bash", "zsh", "ksh", "fish", "ash", "env", "cmd", "powershell", "pwsh"))


def with_variables(words: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """A command that runs `words` with `env` added."""
    settings = [f"{name}={value}" for name, value in env.items()]
    if not settings:
        return [*words]
    if sys.platform == "win32":
        return python_module("axiowl.system.with_variables", *settings, "--", *words)
    return ["/usr/bin/env", *settings, *words]


def shell_command(words: Sequence[str], env: Mapping[str, str], *, on_windows: Literal["cmd", "powershell"]) -> str:
    """Raises `OSError` if that shell cannot be given these words."""
    words = with_variables(words, env)
    if sys.platform != "win32":
        return shlex.join(words)
    return powershell_line(words) if on_windows == "powershell" else cmd_line(words)


def powershell_line(words: Sequence[str]) -> str:
    # To PowerShell the curly apostrophes are quotes too.
    quoted = ["'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'" for word in words]
    return " ".join(["&", *(word if word.isalnum() else safe for word, safe in zip(words, quoted, strict=True))])


def cmd_line(words: Sequence[str]) -> str:
    for word in words:
        if re.search(r'[%"\r\n]', word):
            raise OSError(f"cmd.exe cannot be given {word}; move it to a path without % or quotes")
    return " ".join(word if re.fullmatch(r"[\w:.\\=-]+", word) else f'"{word}"' for word in words)


def runs_through_shell(program: str) -> bool:
    """Whether its arguments would be read by a shell, as those of a batch file are."""
    return sys.platform == "win32" and is_batch_file(program)


def name_of(process: psutil.Process) -> str:
    """Its program's, in lower case and with no `.exe`."""
    try:
        name = process.name()
    except OSError:  # Wine does not say
        name = os.path.basename(next(iter(process.cmdline()), ""))
    return name.lower().removesuffix(".exe")


def program_above_shells(pid: int) -> int | None:
    """This process, or if it is a shell or one of our own launchers, its nearest ancestor that is neither."""
    with suppress(psutil.Error, ValueError):
        process: psutil.Process | None = psutil.Process(pid) if pid else None
        while process and (name_of(process) in _SHELLS or _is_launcher(process)):
            process = process.parent()
        return process.pid if process else None
    return None


def program_above_launchers(pid: int) -> int:
    """Given the parent of one of our commands, the process that ran the command."""
    with suppress(psutil.Error, ValueError):
        while _is_launcher(process := psutil.Process(pid)):
            pid = process.ppid()
    return pid


def _is_launcher(process: psutil.Process) -> bool:
    """On Windows `axiowl.exe` starts a virtual environment's python.exe, which starts the real one."""
    if sys.platform != "win32" or name_of(process) not in ("axiowl", "python"):
        return False
    words = [os.path.basename(word).lower().removesuffix(".exe") for word in process.cmdline()[:4]]
    return "axiowl" in words or "axiowl.system.with_variables" in words


def arguments_of(pid: int) -> list[str]:
    with suppress(psutil.Error):
        return psutil.Process(pid).cmdline()
    return []


def open_files(folders: Iterable[os.PathLike[str]], pids: Iterable[int] | None = None) -> dict[str, int]:
    """The files under these folders that another process has open, each with its pid. It takes no lock."""
    prefixes = tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)
    found: dict[str, int] = {}
    if not SEES_OPEN_FILES:
        return found
    for pid in set(psutil.pids() if pids is None else pids) - {os.getpid()}:
        with suppress(OSError, psutil.Error):
            found.update({path: pid for path in _open_paths(pid) if path.startswith(prefixes)})
    return found


def _open_paths(pid: int) -> Iterator[str]:
    if sys.platform != "linux":
        yield from (file.path for file in psutil.Process(pid).open_files())
        return
    # psutil would also stat each file, which is slower and hangs on a dead network mount.
    for descriptor in os.listdir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):
            yield os.readlink(f"/proc/{pid}/fd/{descriptor}")
