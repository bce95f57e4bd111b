"""Opening and closing what the supervisor runs on."""

import contextlib
import gc
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import anyio

from axiowl.actors.actor import Surroundings
from axiowl.actors.supervisor import Supervisor
from axiowl.store.config import load_settings
from axiowl.store.database import Reader
from axiowl.store.logs import rotate_errors
from axiowl.store.writer import Writer
from axiowl.system.files import remove_file
from axiowl.system.paths import Layout
from axiowl.system.signals import wait_for_stop_signal
from axiowl.system.sockets import HAS_IPC, socket_folder
from axiowl.transports.dispatch import as_answer
from axiowl.transports.doors import Doors
from axiowl.transports.endpoint import Endpoint

ROUND_SECONDS = 20.0  # less than a client waits for a service to start


@contextlib.contextmanager
def surroundings(layout: Layout, starter_env: dict[str, str]) -> Iterator[Surroundings]:
    settings = load_settings(layout.config)
    with contextlib.ExitStack() as stack:
        writer = stack.enter_context(contextlib.closing(Writer(layout.store, on_bug=as_answer)))
        reader = stack.enter_context(contextlib.closing(Reader(layout.store)))
        for stale in Path(layout.runtime).glob("*.sock"):
            stale.unlink()
        folder = socket_folder(layout.runtime) if HAS_IPC and settings.endpoint == "auto" else ""
        if folder not in ("", layout.runtime):
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        stack.callback(_withdraw_endpoint, layout)
        yield Surroundings(layout, settings, Doors(folder, os.urandom(32).hex()), reader, writer, starter_env)


def _own_endpoint(layout: Layout) -> Endpoint | None:
    endpoint = Endpoint.read(layout)
    return endpoint if endpoint and endpoint.pid == os.getpid() else None


def _withdraw_endpoint(layout: Layout) -> None:
    with contextlib.suppress(OSError):
        if _own_endpoint(layout):
            remove_file(layout.endpoint)


def _can_be_found(layout: Layout) -> bool:
    """Not if the state folder was deleted, or a cleaner of temporary files took the sockets."""
    try:
        endpoint = _own_endpoint(layout)
    except OSError:
        return True  # such as too many open files, which passes
    scheme, _, place = endpoint.address.partition("://") if endpoint else ("", "", "")
    return scheme == "tcp" or os.path.exists(place)


async def run_service(layout: Layout, starter_env: dict[str, str], on_ready: Callable[[], None]) -> None:
    with surroundings(layout, starter_env) as around:
        supervisor, signals, rounds = Supervisor(around), anyio.CancelScope(), anyio.CancelScope()

        async def stop_on_signal() -> None:
            with signals:
                await wait_for_stop_signal()
                supervisor.stopping.set()

        async def make_rounds() -> None:
            with rounds:
                while _can_be_found(layout):
                    rotate_errors(layout.service_log)
                    await anyio.sleep(ROUND_SECONDS)
                supervisor.stopping.set()  # or its lock would keep out one that can be found

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(stop_on_signal)
                await tasks.start(supervisor.run)
                gc.freeze()  # modules and rows need not be walked at every collection
                gc.enable()
                on_ready()
                tasks.start_soon(make_rounds)
                await supervisor.stopping.wait()
                signals.cancel()
                rounds.cancel()
        except Exception as error:
            raise as_answer(error) from None
