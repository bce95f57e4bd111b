"""Starting processes apart from their starter, and ending them."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import IO, Any

Stream = int | IO[bytes]

# What any program may need and no agent session owns.
_GENERAL_VARIABLES = frozenset(
    """
    HOME USER LOGNAME SHELL LANG LANGUAGE LC_ALL LC_CTYPE TZ TMPDIR
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT USERNAME USERPROFILE HOMEDRIVE HOMEPATH
    APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES TEMP TMP
    """.split()  # noqa: SIM905
)


def general_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name.upper() in _GENERAL_VARIABLES}


def python_module(module: str, *arguments: str) -> list[str]:
    """The command that runs one of our modules, whatever the working folder holds."""
    return [sys.executable, "-P", "-m", module, *arguments]


def own_group() -> dict[str, Any]:
    """Popen options for a process that shares no terminal, signals or fate with its starter."""
    return {"start_new_session": True}


def start_detached(
    command: Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str],
    stdin: Stream = subprocess.DEVNULL,
    stdout: Stream = subprocess.DEVNULL,
    stderr: Stream = subprocess.DEVNULL,
) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, **own_group())


def leave_parent() -> None:
    """Go on as nobody's descendant: a host may end its whole tree, and trusts what is inside it."""
    if os.fork():
        os._exit(0)


def end_group(pid: int) -> None:
    """Kill a process that was started with `own_group`, and what it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def end_group_when_input_closes() -> None:
    """Die with the parent, which holds the other end of standard input."""

    def wait() -> None:
        while os.read(0, 4096):
            pass
        end_group(os.getpid())
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
