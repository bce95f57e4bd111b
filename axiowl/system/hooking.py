"""Commands that other programs run through a shell, and the processes around them."""

import os
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_SHELLS = frozenset(("sh", "dash", "bash", "zsh", "ksh", "fish", "ash", "env", "cmd", "powershell", "pwsh"))


def with_variables(words: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """A command that runs `words` with `env` added."""
    return ["/usr/bin/env", *(f"{name}={value}" for name, value in env.items()), *words] if env else [*words]


def shell_command(words: Sequence[str], env: Mapping[str, str]) -> str:
    return shlex.join(with_variables(words, env))


def runs_through_shell(program: str) -> bool:
    """Whether its arguments would be read by a shell, as those of a batch file are."""
    return sys.platform == "win32" and program.lower().endswith((".bat", ".cmd"))


def program_above_shells(pid: int) -> int | None:
    """This process, or if it is a shell, its nearest ancestor that is none."""
    with suppress(psutil.Error, ValueError):
        process: psutil.Process | None = psutil.Process(pid) if pid else None
        while process and process.name().lower().removesuffix(".exe") in _SHELLS:
            process = process.parent()
        return process.pid if process else None
    return None


def arguments_of(pid: int) -> list[str]:
    with suppress(psutil.Error):
        return psutil.Process(pid).cmdline()
    return []


def open_files(folders: Iterable[os.PathLike[str]], pids: Iterable[int] | None = None) -> dict[str, int]:
    """The files under these folders that another process has open, each with its pid. It takes no lock."""
    prefixes = tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)
    found = {}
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


def application_data(home: Path, env: Mapping[str, str]) -> Path:
    """Where desktop programs keep the data of the user with this home and environment."""
    if sys.platform == "win32":
        return Path(env.get("APPDATA") or home / "AppData/Roaming")
    if sys.platform == "darwin":
        return home / "Library/Application Support"
    return Path(env.get("XDG_CONFIG_HOME") or home / ".config")
