"""File locks that end with the process that holds them."""

import os
import sys

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes.wintypes import BOOL, DWORD, HANDLE, LPVOID

    from axiowl.system.win_api import function

    _AT_ONCE, _EXCLUSIVE = 1, 2
    _FAR_PAST_THE_END = 2**30  # on Windows nobody else can read a locked byte
    _lock_file = function("kernel32", "LockFileEx", BOOL, HANDLE, DWORD, DWORD, DWORD, DWORD, LPVOID)

    class _Place(ctypes.Structure):
        _fields_ = (("unused", LPVOID * 2), ("offset", ctypes.c_uint64), ("event", HANDLE))

    def _take(descriptor: int, *, shared: bool) -> bool:
        how = _AT_ONCE | (0 if shared else _EXCLUSIVE)
        try:
            _lock_file(msvcrt.get_osfhandle(descriptor), how, 0, 1, 0, ctypes.byref(_Place(offset=_FAR_PAST_THE_END)))
        except PermissionError:
            return False
        return True

else:
    import fcntl

    def _take(descriptor: int, *, shared: bool) -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


def try_lock(path: str) -> int | None:
    """Take the lock. Closing the returned descriptor releases it; None means that it is held."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    if _take(descriptor, shared=False):
        return descriptor
    os.close(descriptor)
    return None


def is_locked(path: str) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    except PermissionError:
        if sys.platform == "win32":  # its holder lets nobody else open it
            return True
        raise
    try:
        return not _take(descriptor, shared=True)
    finally:
        os.close(descriptor)
