"""A small process that runs `agentapi` for the edge, so that Antigravity's token never leaves it.

The app starts one as its sidecar (`axiowl hook antigravity sidecar`). For `agy`, the agent starts one from
its own shell (`axiowl hook antigravity attach`), and that one lasts as long as the `agy` does.
"""

import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from axiowl.core.errors import AxiOwlError
from axiowl.providers.antigravity import PROVIDER, TERMINAL_FOLDER
from axiowl.system.hooking import SEES_OPEN_FILES, open_files, program_above_launchers, runs_through_shell
from axiowl.system.liveness import birth_of, is_running
from axiowl.system.paths import Layout
from axiowl.system.processes import leave_parent, own_group, python_module, start_detached
from axiowl.transports.starter import connect_if_running, connect_or_start
from axiowl.transports.thin import Connection
from axiowl.transports.wire import CALL, DONE, ERROR

_AGENTAPI_SECONDS = 30.0
_RECONNECT_SECONDS = 0.5


def sidecar() -> None:
    """Serve the app for as long as it runs."""
    _serve_while(program_above_launchers(os.getppid()), 0, lambda: None)


def attach() -> None:
    """Start a process that serves the `agy` whose shell this is."""
    needed = ("ANTIGRAVITY_CONVERSATION_ID", "ANTIGRAVITY_LS_ADDRESS", "ANTIGRAVITY_CSRF_TOKEN")
    if missing := [name for name in needed if not os.environ.get(name)]:
        raise AxiOwlError(f"{missing[0]} is not set; ask the agent in `agy` to run this command in its own shell")
    if not SEES_OPEN_FILES:
        raise AxiOwlError("on Windows AxiOwl cannot find the `agy` of a conversation; mail reaches it in its next turn")
    held = open_files([Path.home() / ".gemini" / TERMINAL_FOLDER / "presence"])
    pids = [pid for path, pid in held.items() if Path(path).stem == os.environ[needed[0]]]
    if not pids:
        raise AxiOwlError("no `agy` has this conversation open; for the app, enable AxiOwl on its Automations page")
    _agentapi()
    command = python_module(__name__, str(pids[0]))
    process = start_detached(command, cwd=str(Path.home()), env=os.environ, stdout=subprocess.PIPE)
    assert process.stdout
    echo = threading.Thread(
        target=lambda pipe: os.write(1, os.read(pipe, 200)), args=(process.stdout.fileno(),), daemon=True
    )
    echo.start()
    echo.join(_AGENTAPI_SECONDS)
    if echo.is_alive():
        raise AxiOwlError("the AxiOwl service has not answered yet; run `axiowl doctor`")


def _agentapi() -> list[str]:
    """Its command, once it is certain that the token stays on this machine."""
    host = os.environ.get("ANTIGRAVITY_LS_ADDRESS", "localhost:0").rpartition(":")[0]
    if host not in ("localhost", "127.0.0.1", "[::1]"):
        raise AxiOwlError("ANTIGRAVITY_LS_ADDRESS is not on this machine, so AxiOwl does not use it")
    if (program := os.environ.get("ANTIGRAVITY_AGENTAPI_EXE")) and not runs_through_shell(program):
        return [program, "agentapi"]
    if (program := shutil.which("agentapi")) and not runs_through_shell(program):
        return [program]
    raise AxiOwlError("Antigravity named no `agentapi` that takes text unaltered; update Antigravity")


def _run(arguments: list[str]) -> dict[str, object]:
    """The fields of `Ran`. Its exit code says nothing."""
    try:
        command = [*_agentapi(), *arguments]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_AGENTAPI_SECONDS, **own_group()
        )
    except subprocess.TimeoutExpired:
        return {}
    except OSError as error:
        return {"not_started": f"agentapi could not be given it: {error.strerror}"}
    except ValueError:
        return {"not_started": "agentapi cannot take a NUL character"}
    except AxiOwlError as error:
        return {"not_started": str(error)}
    return {"output": done.stdout}


def _serve(agy_pid: int, on_joined: Callable[[], object]) -> None:
    """Starts the service once only: `axiowl service stop` has to stay stopped."""
    layout = Layout()
    with suppress(AxiOwlError, OSError):
        connect_or_start(layout)[0].close()
    while True:
        with suppress(AxiOwlError, OSError):
            if edge := _connect_to_edge(layout):
                try:
                    _answer_calls(edge, agy_pid, on_joined)
                    return
                finally:
                    edge.close()
        time.sleep(_RECONNECT_SECONDS)


def _connect_to_edge(layout: Layout) -> Connection | None:
    if not (found := connect_if_running(layout)):
        return None
    service, endpoint = found
    try:
        service.send(CALL, 1, "attach", {"child": PROVIDER.name})
        kind, _, _, address = service.receive()
    finally:
        service.close()
    return Connection(address, endpoint.secret) if kind == DONE else None


def _answer_calls(edge: Connection, agy_pid: int, on_joined: Callable[[], object]) -> None:
    """Returns when another process has taken over."""
    sending = threading.Lock()

    def answer(call_id: int, arguments: list[str]) -> None:
        result = _run(arguments)
        with sending, suppress(OSError, AxiOwlError):
            edge.send(DONE, call_id, "", result)

    edge.send(CALL, 1, "offer_agent_api", {"agy_pid": agy_pid})
    while True:
        kind, call_id, _, payload = edge.receive()
        if kind == CALL:
            threading.Thread(target=answer, args=(call_id, payload["arguments"]), daemon=True).start()
        elif kind == ERROR:
            raise AxiOwlError(payload)
        elif kind == DONE:
            return
        else:
            on_joined()


def _serve_while(program_pid: int, agy_pid: int, on_joined: Callable[[], object]) -> None:
    birth = birth_of(program_pid) or ""
    serving = threading.Thread(target=_serve, args=(agy_pid, on_joined), daemon=True)
    serving.start()
    while serving.is_alive() and is_running(program_pid, birth):
        serving.join(2)


def _say_attached() -> None:
    with suppress(OSError):  # after the first time, nobody listens
        os.write(1, b"Attached: AxiOwl can now wake this session.\n")


if __name__ == "__main__":
    leave_parent()
    _serve_while(int(sys.argv[1]), int(sys.argv[1]), _say_attached)
