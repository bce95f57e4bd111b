"""Waiting for a condition, never for time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_for(
    condition: Callable[[], T | None],
    what: str,
    timeout: float = 60,
    explain: Callable[[], object] | None = None,
) -> T:
    """Poll until `condition` gives something true, and return that. `explain` adds to the failure."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (result := condition()):
        if time.monotonic() > deadline:
            detail = explain() if explain else f"the last result was {result!r}"
            raise AssertionError(f"waited {timeout:g} s for {what}\n{detail}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result
