"""Reaching the service of a state root, and starting or replacing it when need be."""

import os
import time

from axiowl import __version__
from axiowl.core.errors import AxiOwlError, NotStarted
from axiowl.system.paths import Layout
from axiowl.transports.endpoint import Endpoint
from axiowl.transports.thin import Connection
from axiowl.transports.wire import CALL

_START_SECONDS = 30.0
_STOP_SECONDS = 15.0
_RETRY_SECONDS = 0.005
_MAX_REPLACEMENTS = 3  # after a downgrade, a shim from before it can only start older ones


def connect_if_running(layout: Layout) -> tuple[Connection, Endpoint] | None:
    try:
        endpoint = Endpoint.read(layout)
        # A dead service's port may be anybody's by now.
        if endpoint is None or (endpoint.address.startswith("tcp:") and not _has_service(layout)):
            return None
        return Connection(endpoint.address, endpoint.secret), endpoint
    except (ConnectionError, FileNotFoundError):
        return None
    except OSError as error:
        if not _has_service(layout):
            return None  # whatever is wrong with a dead service's endpoint, the next one replaces it
        if isinstance(error, TimeoutError):
            advice = f"end the process whose pid is in {layout.endpoint} and try again"
            raise NotStarted(f"the AxiOwl service does not answer; {advice}") from None
        raise _unusable(layout, error) from None


def _has_service(layout: Layout) -> bool:
    from axiowl.system.locks import is_locked

    try:
        return is_locked(layout.lock)
    except OSError as error:
        raise _unusable(layout, error) from None


def connect_or_start(layout: Layout) -> tuple[Connection, Endpoint]:
    deadline, replaced = time.monotonic() + _START_SECONDS, 0
    while time.monotonic() < deadline:
        found = connect_if_running(layout)
        if found is None:
            if not launch(layout):
                time.sleep(_RETRY_SECONDS)
        elif found[1].is_older_than(__version__) and replaced < _MAX_REPLACEMENTS:
            replaced += 1
            stop(layout, *found)
        else:
            return found
    raise NotStarted(
        f"the AxiOwl service did not start; run `axiowl service run` to see why, or read {layout.service_log}"
    )


def launch(layout: Layout, *, wait: bool = True) -> bool:
    """Start a service unless one holds the lock. Of several started at once, all but one leave quietly."""
    import subprocess

    from axiowl.system.files import make_private_folder
    from axiowl.system.processes import python_module, start_detached

    try:
        make_private_folder(layout.root)
        if _has_service(layout):
            return False
        command = python_module("axiowl.actors.service", layout.root)
        stderr = subprocess.PIPE if wait else subprocess.DEVNULL
        process = start_detached(command, cwd=layout.root, env=os.environ, stderr=stderr)
    except OSError as error:
        raise _unusable(layout, error) from None
    if process.stderr is not None:
        # The service lets go of this pipe when it is ready, or says on it why it cannot be.
        with process.stderr:
            complaint = process.stderr.read().decode(errors="replace").strip()
        process.poll()
        if complaint and not _has_service(layout):
            raise NotStarted(complaint)
    return True


def stop_if_running(layout: Layout) -> bool:
    """Also one that is only starting. Returns whether there was any."""
    deadline, was_running = time.monotonic() + _START_SECONDS, False
    while not (found := connect_if_running(layout)):
        if not _has_service(layout):
            return was_running
        if time.monotonic() > deadline:
            raise AxiOwlError(f"a process holds {layout.lock} but takes no connection; end it and try again")
        was_running = True
        time.sleep(_RETRY_SECONDS)
    stop(layout, *found)
    return True


def stop(layout: Layout, connection: Connection, endpoint: Endpoint) -> None:
    """Ask this service to stop, and wait until it has."""
    try:
        connection.send(CALL, 1, "stop", {})
        connection.set_timeout(_STOP_SECONDS)
        connection.receive()
    except OSError:
        pass  # it was going already
    finally:
        connection.close()
    deadline = time.monotonic() + _STOP_SECONDS
    while _has_service(layout):
        successor = Endpoint.read(layout)
        if successor and successor.pid != endpoint.pid:
            return
        if time.monotonic() > deadline:
            raise AxiOwlError(f"the AxiOwl service did not stop; end process {endpoint.pid} and try again")
        time.sleep(_RETRY_SECONDS)


def _unusable(layout: Layout, error: OSError) -> NotStarted:
    return NotStarted(f"cannot use the state folder {layout.root}: {error}; set AXIOWL_HOME to a folder of your own")
