"""Windows neither renames nor removes a file that is open, unless its reader allowed that. Most allow only writing."""

import os
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_PAUSES = (0.001, 0.004, 0.015, 0.03, 0.05, 0.1)  # long enough for a virus scanner, or a client reading the endpoint


def patiently(action: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    for pause in _PAUSES:
        try:
            return action(*arguments, **options)
        except PermissionError:
            time.sleep(pause)
    return action(*arguments, **options)


def move_over(source: str, target: str) -> None:
    try:
        patiently(os.replace, source, target)
    except PermissionError:
        with open(source, "rb") as original, open(target, "r+b" if os.path.exists(target) else "wb") as copy:
            copy.write(original.read())
            copy.truncate()
            os.fsync(copy.fileno())
        remove_or_empty(source)


def remove_or_empty(path: str) -> None:
    try:
        patiently(os.unlink, path)
    except PermissionError:
        os.truncate(path, 0)
