"""Starting processes apart from their starter, and ending them."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import IO, Any

if sys.platform == "win32":
    from axiowl.system import batch_files, win_jobs

Stream = int | IO[bytes]

# What any program may need and no agent session owns.
_GENERAL_VARIABLES = frozenset(
    """
    HOME USER LOGNAME SHELL LANG LANGUAGE LC_ALL LC_CTYPE TZ TMPDIR
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT USERNAME USERPROFILE HOMEDRIVE HOMEPATH
    APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 TEMP TMP
    USERDOMAIN COMPUTERNAME PROCESSOR_ARCHITECTURE PSMODULEPATH
    """.split()  # noqa: SIM905
)
_HAS_LEFT_PARENT = "AXIOWL_HAS_LEFT_PARENT"


def general_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name.upper() in _GENERAL_VARIABLES}


def python_module(module: str, *arguments: str) -> list[str]:
    """The command that runs one of our modules, whatever the working folder holds."""
    python = sys.executable
    if sys.platform == "win32":  # under pythonw, each program that it started would open a console window
        python = os.path.join(os.path.dirname(python), os.path.basename(python).replace("pythonw", "python"))
    return [python, "-P", "-m", module, *arguments]


def runnable(command: Sequence[str], env: Mapping[str, str]) -> list[str]:
    """A provider's command, in a form whose arguments no shell will read. Raises `OSError` if it has none."""
    if sys.platform == "win32" and batch_files.is_batch_file(command[0]):
        return batch_files.past_the_shell(command, env.get("PATH", ""))
    return [*command]


def own_group() -> dict[str, Any]:
    """Popen options for a process that shares no terminal or signals with its starter."""
    if sys.platform == "win32":
        # It gets a hidden console, which its children share. With no console at all, each would open a window.
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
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
    """It outlives its starter, and its starter's group."""
    command = runnable(command, env)
    options = {"cwd": cwd, "env": env, "stdin": stdin, "stdout": stdout, "stderr": stderr, **own_group()}
    if sys.platform == "win32":
        process = _start_outside_job(command, options)
        with contextlib.suppress(OSError):  # it has ended already
            win_jobs.lead_group(process.pid, win_jobs.MAY_BE_LEFT)
        return process
    return subprocess.Popen(command, **options)


def leave_parent() -> None:
    """Go on as nobody's descendant: a host may end its whole tree, and trusts what is inside it.

    Windows has no fork, so there the program starts again from its beginning, and takes its locks anew.
    It then has no console, so whatever it starts needs `own_group`.
    """
    if sys.platform == "win32":
        if os.environ.pop(_HAS_LEFT_PARENT, None):
            return
        command = [sys.executable, *sys.orig_argv[1:]]
        streams = {"stdin": sys.stdin, "stdout": sys.stdout, "stderr": sys.stderr}
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.DETACHED_PROCESS
        _start_outside_job(command, {"env": os.environ | {_HAS_LEFT_PARENT: "1"}, "creationflags": flags, **streams})
        os._exit(0)
    elif os.fork():
        os._exit(0)


def end_group(pid: int) -> None:
    """Kill a process that was started with `own_group`, and what it started, except by `start_detached`."""
    if sys.platform == "win32":
        win_jobs.end_group(pid)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def end_group_when_input_closes() -> None:
    """Die with the parent, which holds the other end of standard input."""
    if sys.platform == "win32":
        win_jobs.lead_group(os.getpid(), win_jobs.MAY_BE_LEFT | win_jobs.ENDS_WITH_LAST_HANDLE)
    # On Windows, whatever touches a pipe that a thread is reading waits for that read, so nothing else may see it.
    lifeline = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        while os.read(lifeline, 4096):
            pass
        end_group(os.getpid())
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


if sys.platform == "win32":

    def _start_outside_job(command: list[str], options: dict[str, Any]) -> "subprocess.Popen[bytes]":
        if command[0] == sys.executable and sys.prefix != sys.base_prefix:
            # A virtual environment's python.exe only starts the real one, and would keep its pipes open.
            command = [sys._base_executable, *command[1:]]  # type: ignore[attr-defined]
            options = options | {"env": {**options["env"], "__PYVENV_LAUNCHER__": sys.executable}}
        try:
            flags = options["creationflags"] | subprocess.CREATE_BREAKAWAY_FROM_JOB
            return subprocess.Popen(command, **options | {"creationflags": flags})
        except PermissionError:  # the starter's job lets nothing out
            return subprocess.Popen(command, **options)
