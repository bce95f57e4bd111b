"""What the kernel says of a process, in the terms that providers' own records use."""

import functools
import os
import sys
from typing import NamedTuple

import psutil


class Entry(NamedTuple):
    parent: int
    start_ticks: str  # since boot; empty where the system has no such count
    is_suspended: bool


def entry_of(pid: int) -> Entry | None:
    """None if no such process runs."""
    try:
        if sys.platform == "linux":  # ten times faster than psutil, and asked on every MCP call
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
                fields = file.read(4096).rpartition(b") ")[2].split()
            return None if fields[0] in b"ZX" else Entry(int(fields[1]), fields[19].decode(), fields[0] == b"T")
        process = psutil.Process(pid)
        status = process.status()
        return None if status == psutil.STATUS_ZOMBIE else Entry(process.ppid(), "", status == psutil.STATUS_STOPPED)
    except (OSError, psutil.Error, IndexError, ValueError, OverflowError):
        return None


def lineage(pid: int) -> list[int]:
    """The process and its ancestors, nearest first."""
    pids: list[int] = []
    while pid > 0 and pid not in pids and (entry := entry_of(pid)):
        pids.append(pid)
        pid = entry.parent
    return pids


@functools.cache
def pid_space() -> tuple[str, str] | None:
    """On Linux, the machine id and the pid namespace in which our pids mean something. Each is empty if unknown."""
    if sys.platform != "linux":
        return None
    machine = namespace = ""
    try:
        namespace = os.readlink("/proc/self/ns/pid")
        with open("/etc/machine-id", encoding="ascii") as file:
            machine = file.read().strip()
    except (OSError, ValueError):
        pass
    return machine, namespace
