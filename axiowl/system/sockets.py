"""Local sockets: where they can live, and a blocking connection to one."""

import _socket
import os
import sys

from axiowl.system.files import require_own

HAS_IPC = sys.platform != "win32"
_PATH_BYTES = 103  # macOS has the lowest limit
_LONGEST_NAME = 32


def socket_folder(preferred: str) -> str:
    """`preferred` if socket paths fit in it, else a new private folder with a short path."""
    import tempfile

    def fits(folder: str, more: int = 0) -> bool:
        return len(os.fsencode(folder)) + more + _LONGEST_NAME <= _PATH_BYTES

    if fits(preferred):
        return preferred
    temporary = tempfile.gettempdir()
    return tempfile.mkdtemp(prefix="axiowl-", dir=temporary if fits(temporary, 16) else "/tmp")


def connect(address: str, timeout: float) -> _socket.socket:
    """Connect to a ZeroMQ-style `ipc://` or `tcp://` address."""
    scheme, _, place = address.partition("://")
    target: str | tuple[str, int]
    if sys.platform != "win32" and scheme == "ipc":
        require_own(os.path.dirname(place))  # another user could have made it anew after a reboot
        connection, target = _socket.socket(_socket.AF_UNIX), place
    else:
        connection, target = _socket.socket(_socket.AF_INET), ("127.0.0.1", int(place.rpartition(":")[2]))
        connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
    try:
        connection.settimeout(timeout)
        connection.connect(target)
    except BaseException:
        connection.close()
        raise
    return connection
