"""Declaring functions of the Windows API."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

assert sys.platform == "win32"


def function(library: str, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """It raises an OSError when it fails: by a code, if `result` is DWORD, and otherwise by returning nothing."""
    call = ctypes.WINFUNCTYPE(result, *arguments, use_last_error=True)((name, ctypes.WinDLL(library)))

    def checked(*values: object) -> Any:
        answer = call(*values)
        if result is ctypes.c_ulong:
            if answer:
                raise ctypes.WinError(answer)
        elif not answer:
            raise ctypes.WinError(ctypes.get_last_error())
        return answer

    return checked
