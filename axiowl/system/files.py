"""Private folders, and files that are never seen half written."""

import os
import sys

if sys.platform == "win32":
    from axiowl.system import win_security, win_sharing


def require_own(path: str) -> os.stat_result:
    status = os.stat(path)
    if sys.platform == "win32":
        is_own = win_sharing.patiently(win_security.is_own, path)
    else:
        is_own = status.st_uid == os.geteuid()
    if not is_own:
        raise PermissionError(f"{path} belongs to another user")
    return status


def make_private_folder(path: str) -> None:
    os.makedirs(path, 0o700, exist_ok=True)
    status = require_own(path)
    if sys.platform == "win32":
        win_security.keep_to_user(path)
    elif status.st_mode & 0o1000:  # sticky, like /tmp, which root must not close to everyone else
        raise PermissionError(f"{path} is shared between users")
    elif status.st_mode & 0o077:
        os.chmod(path, 0o700)


def open_private(path: str, flags: int) -> int:
    """An `opener` for `open()`: a file that it creates is for this user alone; on Windows, as private as its folder."""
    if sys.platform == "win32":
        return win_sharing.patiently(os.open, path, flags | os.O_BINARY, 0o600)
    return os.open(path, flags, 0o600)


def replace_file(path: str, content: bytes, *, mode: int = 0o600, durable: bool = False) -> None:
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "xb", opener=open_private) as file:
            if sys.platform == "win32" and not mode & 0o077:
                win_security.keep_to_user(draft)
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.chmod(draft, mode)
        move_over(draft, path)
    except BaseException:
        remove_file(draft)
        raise


def move_over(source: str, target: str) -> None:
    """`os.replace`, also while a reader holds either file open. On Windows a held `source` is left empty."""
    if sys.platform == "win32":
        win_sharing.move_over(source, target)
    else:
        os.replace(source, target)


def remove_file(path: str) -> None:
    """On Windows a file that a reader holds open is left empty."""
    try:
        if sys.platform == "win32":
            win_sharing.remove_or_empty(path)
        else:
            os.unlink(path)
    except FileNotFoundError:
        pass
