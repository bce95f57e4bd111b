"""`axiowl mcp-server`: passes lines between one session and the MCP host, and outlives the service.

It understands nothing of MCP. Each line is a numbered call, which the host ends with the line to print
and with whether it belongs to the handshake. After a break the handshake and the unanswered lines are
sent again; their numbers make that safe.
"""

from __future__ import annotations

import _thread
import os
import sys
import time

from axiowl.core.errors import AxiOwlError
from axiowl.core.limits import MCP_LINE_BYTES
from axiowl.system.paths import Layout
from axiowl.transports.starter import connect_or_start
from axiowl.transports.thin import Connection
from axiowl.transports.value_count import JSON_VALUES, json_has_too_many
from axiowl.transports.wire import CALL, DONE, ERROR, TELL

_JOIN = 1  # the call that lasts as long as the connection; lines are numbered after it
_GIVE_UP_SECONDS = 45.0
_AFTER_INPUT_SECONDS = 30.0


class Shim:
    def __init__(self, layout: Layout, mailbox: str) -> None:
        self._layout = layout
        self._join = {
            "shim_id": os.urandom(16).hex(),
            "env": dict(os.environ),
            "parent_pid": os.getppid(),
            "cwd": os.getcwd(),
            "mailbox": mailbox,
        }
        self._handshake: dict[int, bytes] = {}
        self._unanswered: dict[int, bytes] = {}
        self._input_ended = False
        self._connection: Connection | None = None
        self._lock = _thread.allocate_lock()  # over all of the above
        self._printing = _thread.allocate_lock()
        self._nothing_new = _thread.allocate_lock()

    def run(self) -> None:
        _thread.start_new_thread(self._read_input, ())
        while True:
            self._nothing_new.acquire()  # at once the first time, so that the host warms up early
            self._serve_while_needed()

    def _serve_while_needed(self) -> None:
        """A stopped service stays stopped until there is something to ask it."""
        failing_since = time.monotonic()
        while True:
            try:
                connection = self._connect()
                failing_since = 0.0
                self._print_answers(connection)
            except (OSError, AxiOwlError) as error:
                failing_since = failing_since or time.monotonic()
                is_final = isinstance(error, AxiOwlError)
                if is_final or time.monotonic() - failing_since > _GIVE_UP_SECONDS:
                    self._refuse_unanswered(str(error))
            with self._lock:
                if self._connection:
                    self._connection.close()
                self._connection = None
                self._exit_if_finished()
                if not self._unanswered:
                    self._nothing_new.acquire(blocking=False)  # whatever was new has been answered
                    return
            time.sleep(0.02)

    def _connect(self) -> Connection:
        service, endpoint = connect_or_start(self._layout)
        try:
            service.send(CALL, 1, "attach", {"child": "mcp"})
            kind, _, _, address = service.receive()
        finally:
            service.close()
        if kind == ERROR:
            raise ConnectionRefusedError(address)
        connection = Connection(address, endpoint.secret)
        with self._lock:
            self._connection = connection
            connection.send(CALL, _JOIN, "join", self._join)
            for number, line in (*self._handshake.items(), *self._unanswered.items()):
                connection.send(CALL, number, "line", {"number": number, "text": line})
            if self._input_ended:
                connection.send(TELL, 0, "input_ended", {})
        return connection

    def _print_answers(self, connection: Connection) -> None:
        while True:
            kind, number, _, payload = connection.receive()
            if kind != DONE or number == _JOIN:
                raise AxiOwlError(str(payload))
            if number in self._unanswered:
                answer, is_handshake = payload
                self._print(answer)
                with self._lock:
                    line = self._unanswered.pop(number)
                    if is_handshake:
                        self._handshake[number] = line
                    self._exit_if_finished()

    def _read_input(self) -> None:
        number, read_line = _JOIN, sys.stdin.buffer.readline
        while line := read_line(MCP_LINE_BYTES):
            if len(line) == MCP_LINE_BYTES and not line.endswith(b"\n"):
                self._refuse_too_long(line)
            elif json_has_too_many(line):
                self._refuse(line, f"the request holds over {JSON_VALUES:,} values; send fewer")
            elif line.strip():
                number += 1
                with self._lock:
                    self._unanswered[number] = line
                    self._pass_on(CALL, number, "line", {"number": number, "text": line})
        with self._lock:
            self._input_ended = True
            self._exit_if_finished()
            self._pass_on(TELL, 0, "input_ended", {})
        time.sleep(_AFTER_INPUT_SECONDS)
        os._exit(0)

    def _pass_on(self, kind: int, number: int, op: str, payload: object) -> None:
        if self._connection:
            try:
                self._connection.send(kind, number, op, payload)
            except OSError:
                self._connection.interrupt()
        elif self._nothing_new.locked():
            self._nothing_new.release()

    def _exit_if_finished(self) -> None:
        if self._input_ended and not self._unanswered:
            os._exit(0)

    def _print(self, line: bytes) -> None:
        try:
            with self._printing:
                sys.stdout.buffer.write(line)
                sys.stdout.buffer.flush()
        except OSError:
            os._exit(0)  # the host is gone

    def _refuse_unanswered(self, reason: str) -> None:
        print(f"axiowl: {reason}", file=sys.stderr, flush=True)
        with self._lock:
            lines, self._unanswered = list(self._unanswered.values()), {}
        for line in lines:
            self._refuse(line, f"AxiOwl is not available: {reason}")

    def _refuse(self, line: bytes, reason: str) -> None:
        from axiowl.mcp.refusing import error_line

        self._print(error_line(line, reason))

    def _refuse_too_long(self, start: bytes) -> None:
        end = start
        while not end.endswith(b"\n") and (more := sys.stdin.buffer.readline(2**20)):
            end = end[-512:] + more
        reason = f"the request is over the limit of {MCP_LINE_BYTES:,} bytes; save the text to a file and send its path"
        self._refuse(start[:512] + end[-512:], reason)
