"""The service's process. It takes the lock before it imports anything heavy, since most racers lose."""

import os
import sys
from collections.abc import Callable

from axiowl.core.errors import AxiOwlError
from axiowl.system.files import make_private_folder
from axiowl.system.locks import try_lock
from axiowl.system.paths import Layout


def take_lock(layout: Layout) -> bool:
    """False if another service has this state root. The lock is held until the process ends."""
    for folder in layout.root, layout.runtime, layout.logs, layout.registry:
        make_private_folder(folder)
    return try_lock(layout.lock) is not None


def serve(layout: Layout, on_ready: Callable[[], None]) -> None:
    import anyio

    from axiowl.actors.runtime import run_service

    os.chdir(layout.root)
    anyio.run(run_service, layout, dict(os.environ), on_ready)


def _run_detached(layout: Layout) -> None:
    from axiowl.system.processes import leave_parent

    def let_go_of_starter() -> None:
        from axiowl.store.logs import rotate

        try:
            rotate(layout.service_log, 2**20, 2)
            log = os.open(layout.service_log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        except OSError:
            log = os.open(os.devnull, os.O_WRONLY)
        os.dup2(log, 2)
        os.close(log)

    try:
        if take_lock(layout):
            leave_parent()
            serve(layout, let_go_of_starter)
    except (AxiOwlError, OSError) as error:
        print(f"the AxiOwl service cannot run: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # everything is closed; tearing the interpreter down would only keep the lock longer


if __name__ == "__main__":
    _run_detached(Layout(sys.argv[1]))
