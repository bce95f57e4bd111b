"""Private folders, and files that are never seen half written."""

import os
import sys


def require_own(path: str) -> os.stat_result:
    status = os.stat(path)
    if sys.platform != "win32" and status.st_uid != os.geteuid():
        raise PermissionError(f"{path} belongs to another user")
    return status


def make_private_folder(path: str) -> None:
    os.makedirs(path, 0o700, exist_ok=True)
    if require_own(path).st_mode & 0o077:
        os.chmod(path, 0o700)


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open()`: a file that it creates is for this user alone."""
    return os.open(path, flags, 0o600)


def replace_file(path: str, content: bytes, *, mode: int = 0o600, durable: bool = False) -> None:
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "xb", opener=open_private) as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.chmod(draft, mode)
        os.replace(draft, path)
    except BaseException:
        remove_file(draft)
        raise


def remove_file(path: str) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.unlink(path)
    except FileNotFoundError:
        pass
