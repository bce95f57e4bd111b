"""`axiowl relay-session`: the far end of an SSH link.

It only moves bytes between SSH and the remote edge. They travel wrapped, so whatever they spell, they
cannot be a request to the service.
"""

import _thread
import os
import sys

from axiowl.cli.command import NOT_ACCEPTED, Parameter, UsageError, command
from axiowl.cli.output import Output
from axiowl.core.errors import AxiOwlError
from axiowl.system.paths import Layout
from axiowl.transports.caller import call
from axiowl.transports.endpoint import Endpoint
from axiowl.transports.thin import Connection
from axiowl.transports.wire import CALL, ERROR, ITEM, TELL

_CHUNK_BYTES = 2**18


@command(
    "relay-session",
    Parameter("stdio", "--stdio", kind=bool, help="Carry the link on standard input and output."),
    Parameter("peer", "--peer", metavar="NODE", help="In a forced command: whoever uses this key is this node."),
)
def relay_session(_: Output, *, stdio: bool, peer: str | None) -> int:
    """Serve another machine's link. That machine runs this through SSH; you do not need to."""
    if not stdio:
        raise UsageError("relay-session needs --stdio")
    if peer is not None and not peer.strip():
        raise UsageError("--peer needs a node's name")
    address, endpoint = call("attach", {"child": "remote"}), Endpoint.read(Layout())
    edge = Connection(address, endpoint.secret if endpoint else "")
    edge.send(CALL, 1, "accept_link", {"pinned": peer or "", "has_shell": "SSH_ORIGINAL_COMMAND" not in os.environ})
    _thread.start_new_thread(_pass_input, (edge,))
    while True:
        kind, _id, _code, payload = edge.receive()
        if kind == ERROR:
            raise AxiOwlError(payload)
        if kind != ITEM:
            return 0
        sys.stdout.buffer.write(payload)
        sys.stdout.buffer.flush()


def _pass_input(edge: Connection) -> None:
    try:
        while data := os.read(sys.stdin.fileno(), _CHUNK_BYTES):
            edge.send(TELL, 0, "link_bytes", {"data": data})
    except OSError:
        os._exit(NOT_ACCEPTED)
    os._exit(0)
