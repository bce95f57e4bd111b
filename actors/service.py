"""The service's process. It takes the lock before it imports anything heavy, since most racers lose."""

import contextlib
import gc
import os
import sys
from collections.abc import Callable

from axiowl.core.errors import AxiOwlError
from axiowl.system.files import make_private_folder, remove_file, require_own
from axiowl.system.locks import is_locked, try_lock
from axiowl.system.paths import Layout
from axiowl.transports.endpoint import Endpoint


def take_lock(layout: Layout) -> bool:
    """False if another service has this state root. The lock is held until the process ends."""
    for folder in layout.root, layout.runtime, layout.logs, layout.registry:
        make_private_folder(folder)
    while try_lock(layout.lock) is None:
        if is_locked(layout.lock):  # and not by a client that was only looking
            return False
    _clear_away_predecessor(layout)
    return True


def _clear_away_predecessor(layout: Layout) -> None:
    """A killed service leaves its endpoint, and with a long state path a folder of sockets elsewhere."""
    with contextlib.suppress(OSError):
        if (left := Endpoint.read(layout)) and left.address.startswith("ipc://"):
            folder = os.path.dirname(left.address.removeprefix("ipc://"))
            require_own(folder)
            if folder == layout.runtime or os.path.basename(folder).startswith("axiowl-"):
                for name in os.listdir(folder):
                    if name.endswith(".sock"):
                        os.unlink(os.path.join(folder, name))
                os.rmdir(folder)  # fails, as it should, if it holds anything else
    remove_file(layout.endpoint)


def serve(layout: Layout, on_ready: Callable[[], None]) -> None:
    gc.disable()  # until it is ready: starting makes many objects and next to no garbage
    import anyio

    from axiowl.actors.runtime import run_service

    os.chdir(layout.root)
    anyio.run(run_service, layout, dict(os.environ), on_ready)


def _run_detached(layout: Layout) -> None:
    from axiowl.system.processes import leave_parent

    def let_go_of_starter() -> None:
        from axiowl.store.logs import send_errors_to

        send_errors_to(layout.service_log)

    try:
        if take_lock(layout):
            leave_parent()
            serve(layout, let_go_of_starter)
    except (AxiOwlError, OSError) as error:
        advice = "; check that the state folder is yours and writable" if isinstance(error, OSError) else ""
        print(f"the AxiOwl service cannot run: {error}{advice}", file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # everything is closed; tearing the interpreter down would only keep the lock longer


if __name__ == "__main__":
    _run_detached(Layout(sys.argv[1]))
