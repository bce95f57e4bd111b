"""A client of Codex's app server: the shared daemon over its WebSocket, or a private one over stdio."""

import itertools
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, Self

import anyio
import msgspec
from anyio.abc import Process, TaskGroup
from anyio.streams.buffered import BufferedByteReceiveStream
from websockets.asyncio.client import ClientConnection, unix_connect
from websockets.exceptions import WebSocketException

from axiowl import __version__
from axiowl.core.errors import AxiOwlError, Interrupted, NotStarted
from axiowl.core.text import one_line
from axiowl.providers.codex.home import Home
from axiowl.providers.launching import program_of
from axiowl.providers.records import json_object
from axiowl.system.processes import runnable
from axiowl.system.unix import connect_raw

Json = dict[str, Any]
Listener = Callable[[str, Json], None]

_LONGEST_MESSAGE = 256 << 20
_CALL_SECONDS = 60
_GREETING_SECONDS = 5
_BROKEN = (OSError, WebSocketException, anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead)


class Refused(AxiOwlError):
    """Codex answered with an error, so it has not acted."""

    code = "codex_refused"


class Server:
    def __init__(self, listener: Listener | None) -> None:
        self.version = ""
        self.ended = anyio.Event()
        self._listener = listener
        self._numbers = itertools.count(1)
        self._waiting: dict[int, anyio.Event] = {}
        self._answers: dict[int, Json] = {}

    async def call(self, method: str, **params: object) -> Json:
        """Raises `Refused`, or `Interrupted` if no answer came."""
        number = next(self._numbers)
        answered = self._waiting[number] = anyio.Event()
        try:
            with anyio.move_on_after(_CALL_SECONDS):
                if not self.ended.is_set():
                    await self._say({"id": number, "method": method, "params": params or None})
                    await answered.wait()
        finally:
            del self._waiting[number]
            answer = self._answers.pop(number, {})
        if isinstance(error := answer.get("error"), dict):
            raise Refused(f"Codex {self.version} refused {method}: {one_line(str(error.get('message')))[:300]}")
        if not isinstance(result := answer.get("result"), dict):
            raise Interrupted(f"Codex gave no answer to {method}; check that `codex` starts, then try again")
        return result

    async def every(self, method: str, **params: object) -> list[Any]:
        """All pages of a listing."""
        found, cursor = [], None
        while True:
            page = await self.call(method, cursor=cursor, **params)
            found += page.get("data", [])
            if not (cursor := page.get("nextCursor")):
                return found

    async def close(self) -> None:
        raise NotImplementedError

    async def _write(self, message: bytes) -> None:
        raise NotImplementedError

    def _incoming(self) -> AsyncIterator[bytes]:
        raise NotImplementedError

    async def _asked(self, request: Json) -> None:
        """The daemon puts an approval to every client of a thread: it is for the person's window to answer."""

    async def _say(self, message: Json) -> None:
        with suppress(*_BROKEN):  # the reader notices
            await self._write(msgspec.json.encode(message))

    async def _greet(self, tasks: TaskGroup) -> Self:
        tasks.start_soon(self._read)
        client = {"name": "axiowl", "version": __version__}
        answer = await self.call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        self.version = str(answer.get("userAgent")).partition("/")[2].partition(" ")[0]
        await self._say({"method": "initialized"})
        return self

    async def _read(self) -> None:
        try:
            with suppress(*_BROKEN):
                async for text in self._incoming():
                    await self._take(json_object(text))
        finally:
            self.ended.set()
            for answered in self._waiting.values():
                answered.set()

    async def _take(self, message: Json) -> None:
        if "method" not in message:
            if (number := message.get("id")) in self._waiting:
                self._answers[number] = message
                self._waiting[number].set()
        elif "id" in message:
            await self._asked(message)
        elif self._listener and isinstance(params := message.get("params"), dict):
            self._listener(message["method"], params)


class DaemonServer(Server):
    _socket: ClientConnection

    @classmethod
    async def open(cls, home: Home, tasks: TaskGroup, listener: Listener | None = None) -> Self:
        """Only for a daemon that has had a client. Raises `NotStarted`, or `TimeoutError` if it is hung."""
        server = cls(listener)
        try:
            with anyio.fail_after(_GREETING_SECONDS):
                server._socket = await unix_connect(
                    sock=await connect_raw(home.socket.resolve()),  # the link's own path may be too long
                    max_size=_LONGEST_MESSAGE,
                    compression=None,
                    ping_interval=None,
                    close_timeout=1,
                )
                try:
                    return await server._greet(tasks)
                except BaseException:
                    server._socket.transport.abort()
                    raise
        except TimeoutError:
            raise
        except (*_BROKEN, AxiOwlError) as error:
            raise NotStarted(f"Codex's daemon cannot be reached: {error}") from None

    async def close(self) -> None:
        await self._socket.close()

    async def _write(self, message: bytes) -> None:
        await self._socket.send(message, text=True)

    async def _incoming(self) -> AsyncIterator[bytes]:
        while True:
            yield await self._socket.recv(decode=False)


class PrivateServer(Server):
    """It ends when its input closes, so it cannot outlive us."""

    _process: Process

    @classmethod
    async def open(cls, home: Home, tasks: TaskGroup, listener: Listener | None = None) -> Self:
        """Raises `NotStarted`."""
        program, server = program_of(home.place), cls(listener)
        with tempfile.TemporaryFile() as errors:
            try:
                command = runnable([program, "app-server"], home.place.env)
                server._process = await anyio.open_process(command, env=home.place.env, cwd=home.path, stderr=errors)
            except OSError as error:
                raise NotStarted(f"{program} cannot be run ({error}); run `axiowl install codex` again") from None
            try:
                return await server._greet(tasks)
            except AxiOwlError as error:
                await server.close()
                errors.seek(0)
                words = one_line(errors.read()[-400:].decode(errors="replace")) or error
                raise NotStarted(f"`codex app-server` did not start: {words}; check that `codex` runs") from None

    async def close(self) -> None:
        """Returns once it has let go of its threads."""
        assert self._process.stdin
        with suppress(*_BROKEN):
            await self._process.stdin.aclose()
        with anyio.move_on_after(20):
            await self._process.wait()
            return
        self._process.terminate()

    async def _write(self, message: bytes) -> None:
        assert self._process.stdin
        await self._process.stdin.send(message + b"\n")

    async def _incoming(self) -> AsyncIterator[bytes]:
        assert self._process.stdout
        lines = BufferedByteReceiveStream(self._process.stdout)
        while True:
            yield await lines.receive_until(b"\n", _LONGEST_MESSAGE)

    async def _asked(self, request: Json) -> None:
        """No person can join a private server, so whatever needs one is declined."""
        await self._say({"id": request["id"], "error": {"code": -32601, "message": "no person is present"}})
