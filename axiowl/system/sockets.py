"""Local sockets: where they can live, listening on one, and a blocking connection to one."""

import _socket
import os
import sys

from axiowl.system.files import remove_file, require_own

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket

HAS_IPC = sys.platform != "win32"
_PATH_BYTES = 103  # macOS has the lowest limit
_LONGEST_NAME = 32
_BACKLOG = 1024


def socket_folder(preferred: str) -> str:
    """`preferred` if socket paths fit in it, else a new private folder with a short path."""
    import tempfile

    def fits(folder: str, more: int = 0) -> bool:
        return len(os.fsencode(folder)) + more + _LONGEST_NAME <= _PATH_BYTES

    if fits(preferred):
        return preferred
    temporary = tempfile.gettempdir()
    return tempfile.mkdtemp(prefix="axiowl-", dir=temporary if fits(temporary, 16) else "/tmp")


def listen(address: str) -> "tuple[socket.socket, str]":
    """A non-blocking socket on an `ipc://` path, or else on a free loopback port; and its address."""
    import socket

    scheme, _, place = address.partition("://")
    if sys.platform != "win32" and scheme == "ipc":
        remove_file(place)
        listening = socket.create_server(place, family=socket.AF_UNIX, backlog=_BACKLOG)
    else:
        listening = socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG)
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # its connections inherit this
        address = f"tcp://127.0.0.1:{listening.getsockname()[1]}"
    listening.setblocking(False)
    return listening, address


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
