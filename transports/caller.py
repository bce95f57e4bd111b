"""Blocking calls to the service that carry on across its restarts."""

from __future__ import annotations

from axiowl.core.errors import Interrupted, error_from
from axiowl.system.paths import Layout
from axiowl.transports.starter import connect_or_start
from axiowl.transports.wire import CALL, CANCEL, ERROR, ITEM

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from axiowl.transports.thin import Connection

_MAX_BREAKS = 8


class Caller:
    """An unanswered call is repeated after a break, so it has to be safe to repeat."""

    def __init__(self, layout: Layout | None = None) -> None:
        self.layout = layout or Layout()
        self._connection: Connection | None = None
        self._open: dict[int, tuple[str, object]] = {}
        self._last_id = 0
        self._interrupted = False
        self.has_connected = False

    def __enter__(self) -> Caller:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def call(self, op: str, arguments: object, on_item: Callable[[Any], None] | None = None) -> Any:
        call_id = self.start(op, arguments)
        try:
            while True:
                _, is_last, payload = self.next()
                if is_last:
                    return payload
                if on_item:
                    on_item(payload)
        finally:
            self.cancel(call_id)

    def start(self, op: str, arguments: object) -> int:
        self._last_id += 1
        self._open[self._last_id] = op, arguments
        self._send(CALL, self._last_id, op, arguments)
        return self._last_id

    def next(self) -> tuple[int, bool, Any]:
        """The next answer to any open call: its id, whether it is that call's last, and its payload."""
        for _ in range(_MAX_BREAKS):
            if self._interrupted:
                break
            try:
                kind, call_id, code, payload = self._receive()
            except OSError:
                self._disconnect()
                continue
            if kind == ERROR and code == Interrupted.code:
                self._send(CALL, call_id, *self._open[call_id])
                continue
            if kind != ITEM:
                del self._open[call_id]
            if kind == ERROR:
                raise error_from(code, payload)
            return call_id, kind != ITEM, payload
        raise Interrupted(f"the AxiOwl service keeps going away; see {self.layout.service_log}")

    def let_run(self, call_id: int) -> None:
        """Leave a call open in the service, but neither repeat it nor hear more of it."""
        self._open.pop(call_id, None)

    def cancel(self, call_id: int) -> None:
        if self._open.pop(call_id, None):
            self._send(CANCEL, call_id, "", None)

    def interrupt(self) -> None:
        """From any thread: make a waiting `next` raise. The caller is of no more use."""
        self._interrupted = True
        if connection := self._connection:
            connection.interrupt()

    def close(self) -> None:
        self._open.clear()
        self._disconnect()

    def _send(self, kind: int, call_id: int, op: str, payload: object) -> None:
        try:
            if self._connection:
                self._connection.send(kind, call_id, op, payload)
        except OSError:
            self._disconnect()

    def _receive(self) -> tuple[int, int, str, Any]:
        if self._connection is None:
            self._connection = self._connect()
            self.has_connected = True
            if self._interrupted:
                raise ConnectionAbortedError
            for call_id, (op, arguments) in self._open.items():
                self._connection.send(CALL, call_id, op, arguments)
        while True:
            frame = self._connection.receive()
            if frame[1] in self._open:
                return frame
            if frame[:2] == (ERROR, 0):  # the service could not tell which call it was refusing
                raise error_from(frame[2], frame[3])

    def _connect(self) -> Connection:
        return connect_or_start(self.layout)[0]

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def call(op: str, arguments: object) -> Any:
    """One call to the service of the current state root."""
    with Caller() as caller:
        return caller.call(op, arguments)
