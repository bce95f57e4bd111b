"""A process's inbox socket: the frame, the notices that come back, and the rate that it allows."""

import hashlib
import os
import re
import socket
from contextlib import suppress
from typing import Any

import anyio
import msgspec
from anyio.abc import SocketListener, SocketStream, TaskGroup
from anyio.streams.buffered import BufferedByteReceiveStream

from axiowl.core.text import one_line
from axiowl.providers.records import json_object
from axiowl.system import unix
from axiowl.system.files import remove_file

LINE_CHARACTERS = 2**20
QUEUE_LIMIT = 50
BURST = 30
SECONDS_PER_MESSAGE = 2.0
CLOSING_TAG = "\n</cross-session-message>"

_BROKEN = (OSError, anyio.BrokenResourceError, anyio.EndOfStream, anyio.IncompleteRead, anyio.DelimiterNotFound)


def frame(frame_id: str, session_id: str, sender: str, text: str, notices_to: str) -> bytes:
    """The envelope names no permission mode and no address: Claude alone decides whether to hold it."""
    name = one_line(re.sub(r'["<>]', " ", sender))[:64]
    content = f'<cross-session-message from-name="{name}">\n{text}{CLOSING_TAG}'
    fields = {"type": "user", "msg_id": frame_id, "session_id": session_id}
    message = {"message": {"role": "user", "content": content}}
    return msgspec.json.encode(fields | ({"from": notices_to} if notices_to else {}) | message) + b"\n"


def too_long(sender: str, text: str) -> str:
    """Why Claude cannot take it whole; empty if it can."""
    room = LINE_CHARACTERS - 512  # for the frame's ids and addresses
    if len(text) * 6 < room - 512:
        return ""
    length = len(frame("", "", sender, text, "").decode().encode("utf-16-le")) // 2  # as JavaScript counts
    if length <= room:
        return ""
    return (
        f"Claude Code takes at most {room:,} characters of JSON in a message, and this one makes {length:,}; "
        "send it in parts, or send the path of a file"
    )


async def write(connection: socket.socket, line: bytes) -> None:
    """Nothing comes back on this connection, and a failed write proves nothing either way."""
    with connection, suppress(OSError):
        await unix.send_all(connection, line)


async def wait_until_read(inbox: str) -> None:
    """Claude hangs up on an empty connection when it gets to it, which is after all earlier ones."""
    with suppress(*_BROKEN):
        async with await unix.connect(inbox) as stream:
            await stream.send_eof()
            await stream.receive()


class Allowance:
    """A copy of the token bucket that a process keeps for each sender. All of AxiOwl is one sender."""

    def __init__(self, now: float) -> None:
        self._empty_at = now - BURST * SECONDS_PER_MESSAGE

    def take(self, now: float) -> float:
        """0 if a message may go, else the seconds until one may."""
        # One short of Claude's, which counts from when it reads a message and not from when we write it.
        self._empty_at = max(self._empty_at, now - (BURST - 1) * SECONDS_PER_MESSAGE)
        if (wait := self._empty_at + SECONDS_PER_MESSAGE - now) > 1e-6:
            return wait
        self._empty_at += SECONDS_PER_MESSAGE
        return 0.0

    def is_full(self, now: float) -> bool:
        return now - self._empty_at >= BURST * SECONDS_PER_MESSAGE

    def exhaust(self, now: float) -> None:
        self._empty_at = now


class Notices:
    """Claude tells of a hold, a refusal or a drop only to a socket in the folder of its own inbox."""

    def __init__(self, tasks: TaskGroup, state_root: str) -> None:
        self._tasks = tasks
        self._name = f"axiowl-{hashlib.sha256(os.fsencode(state_root)).hexdigest()[:8]}.sock"
        self._listening: dict[str, anyio.CancelScope] = {}
        self._lock = anyio.Lock(fast_acquire=True)
        self.expected: dict[str, list[dict[str, Any]]] = {}  # by frame id

    async def address_beside(self, inbox: str) -> str:
        """Empty if nothing can listen there."""
        path = os.path.join(os.path.dirname(inbox), self._name)
        async with self._lock:
            if path not in self._listening or not os.path.exists(path):  # a logout may clear the folder
                try:
                    listener = await unix.listen(path)
                except OSError:
                    return ""
                if earlier := self._listening.get(path):
                    earlier.cancel()
                scope = self._listening[path] = anyio.CancelScope()
                self._tasks.start_soon(self._serve, listener, path, scope)
        return f"uds:{path}"

    async def _serve(self, listener: SocketListener, path: str, scope: anyio.CancelScope) -> None:
        try:
            with scope:
                async with listener:
                    await listener.serve(self._read)
        finally:
            if self._listening[path] is scope:
                remove_file(path)

    async def _read(self, stream: SocketStream) -> None:
        async with stream:
            with anyio.move_on_after(30), suppress(*_BROKEN):
                notice = json_object(await BufferedByteReceiveStream(stream).receive_until(b"\n", 2**16))
                if notice.get("action") == "peer_message_status":
                    batch = notice.get("dropped_msg_ids")
                    named = [notice.get("orig_msg_id"), *(batch if isinstance(batch, list) else [])]
                    for frame_id in self.expected.keys() & set(map(str, named)):
                        self.expected[frame_id].append(notice)
