"""Job objects, which are to Windows what process groups are elsewhere."""

import _winapi
import contextlib
import ctypes
import sys
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID

from axiowl.system import win_api

assert sys.platform == "win32"

function = win_api.function

MAY_BE_LEFT, ENDS_WITH_LAST_HANDLE = 0x800, 0x2000
_EXTENDED_LIMITS, _JOB_TERMINATE = 9, 8
_PROCESS_TERMINATE, _PROCESS_DUP_HANDLE, _PROCESS_SET_QUOTA = 0x1, 0x40, 0x100
KILLED = 137  # the exit code that a shell reports for a killed process

_create = function("kernel32", "CreateJobObjectW", HANDLE, LPVOID, LPCWSTR)
_open = function("kernel32", "OpenJobObjectW", HANDLE, DWORD, BOOL, LPCWSTR)
_limit = function("kernel32", "SetInformationJobObject", BOOL, HANDLE, DWORD, LPVOID, DWORD)
_assign = function("kernel32", "AssignProcessToJobObject", BOOL, HANDLE, HANDLE)
_terminate = function("kernel32", "TerminateJobObject", BOOL, HANDLE, DWORD)


class _Limits(ctypes.Structure):
    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", DWORD),
        ("affinity", ctypes.c_size_t),
        ("scheduling", DWORD * 2),
        ("input_output", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


def _name(pid: int) -> str:
    return f"axiowl-group-{pid}"


def lead_group(pid: int, flags: int) -> None:
    """Put the process, and whatever it starts from now on, in a job whose only handle it holds itself."""
    with contextlib.ExitStack() as handles:
        process = _winapi.OpenProcess(_PROCESS_TERMINATE | _PROCESS_DUP_HANDLE | _PROCESS_SET_QUOTA, False, pid)
        handles.callback(_winapi.CloseHandle, process)
        job = _create(None, _name(pid))
        handles.callback(_winapi.CloseHandle, job)
        _limit(job, _EXTENDED_LIMITS, ctypes.byref(_Limits(flags=flags)), ctypes.sizeof(_Limits))
        _winapi.DuplicateHandle(_winapi.GetCurrentProcess(), job, process, 0, False, _winapi.DUPLICATE_SAME_ACCESS)
        _assign(job, process)


def end_group(pid: int) -> None:
    with contextlib.ExitStack() as handles:
        with contextlib.suppress(OSError):  # it has none yet, or has ended
            handles.callback(_winapi.CloseHandle, job := _open(_JOB_TERMINATE, False, _name(pid)))
            _terminate(job, KILLED)
        with contextlib.suppress(OSError):
            handles.callback(_winapi.CloseHandle, process := _winapi.OpenProcess(_PROCESS_TERMINATE, False, pid))
            _winapi.TerminateProcess(process, KILLED)
