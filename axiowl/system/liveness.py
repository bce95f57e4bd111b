"""Whether a process still runs, also when its pid has been given to another."""

import sys

import psutil

from axiowl.system.process_table import entry_of

# For the providers that mark an open session by a lock, file or record that nobody has seen on Windows.
WHY_NO_RESUME = (
    "on Windows AxiOwl cannot tell whether this session is closed, so it does not resume it; open it yourself"
    if sys.platform == "win32"
    else ""
)


def birth_of(pid: int) -> str | None:
    """A mark that tells this process from any other with the same pid; None if none runs."""
    if not (entry := entry_of(pid)):
        return None
    try:
        # Counted from boot on Linux, where the wall-clock value moves when the clock is set.
        return entry.start_ticks or f"{psutil.Process(pid).create_time():.2f}"
    except (psutil.Error, ValueError, OverflowError):
        return None


def is_running(pid: int, birth: str) -> bool:
    return birth_of(pid) == birth
