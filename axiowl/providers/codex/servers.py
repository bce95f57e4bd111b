"""The edge's connections: one kept to the daemon, and a private server for when that cannot be used."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.abc import TaskGroup

from axiowl.core.errors import AxiOwlError
from axiowl.providers.codex.home import Home
from axiowl.providers.codex.rpc import DaemonServer, Json, PrivateServer, Server
from axiowl.transports.eager import in_a_task

_LINGER_SECONDS = 10  # so that a burst starts one private server
_HUNG_RETRY_SECONDS = 30


class Servers:
    """It subscribes to no thread, as that would keep the thread loaded after its window has closed."""

    def __init__(self, home: Home, tasks: TaskGroup, changed: Callable[[str, bool], None]) -> None:
        """`changed` gets a thread's id, and whether more than its status changed."""
        self.loaded: dict[str, Json] = {}  # the daemon's threads, as it describes them
        self.daemon_pid = 0  # while connected
        self.daemon_is_hung = False
        self._home, self._tasks, self._changed = home, tasks, changed
        self._daemon: Server | None = None
        self._private: Server | None = None
        self._connecting, self._starting = anyio.Lock(), anyio.Lock()
        self._retry_at = self._last_used = 0.0
        self._users = 0

    def status(self, thread_id: str) -> Json | None:
        """None unless the daemon holds it."""
        return self.loaded[thread_id].get("status", {}) if thread_id in self.loaded else None

    async def daemon(self) -> Server | None:
        if not self.daemon_pid and time.monotonic() >= self._retry_at:
            await in_a_task()
            async with self._connecting:
                if not self.daemon_pid and time.monotonic() >= self._retry_at:
                    await self._connect()
        return self._daemon

    @asynccontextmanager
    async def any(self) -> AsyncIterator[Server]:
        """Every server shares the queue and the names of all threads. Raises `NotStarted`."""
        if daemon := await self.daemon():
            yield daemon
            return
        self._users += 1
        try:
            async with self._starting:
                if not self._private or self._private.ended.is_set():
                    self._private = await PrivateServer.open(self._home, self._tasks)
                    self._tasks.start_soon(self._end_when_unused, self._private)
            yield self._private
        finally:
            self._users -= 1
            self._last_used = time.monotonic()

    async def close(self) -> None:
        if self._daemon:
            await self._daemon.close()

    async def _end_when_unused(self, server: Server) -> None:
        while not server.ended.is_set() and (self._users or time.monotonic() < self._last_used + _LINGER_SECONDS):
            with anyio.move_on_after(_LINGER_SECONDS / 2):
                await server.ended.wait()
        if self._private is server:
            self._private = None
        await server.close()

    async def _connect(self) -> None:
        self.daemon_is_hung = False
        pid = self._home.daemon_pid()
        if not pid or not await self._home.daemon_has_had_a_client():
            return
        try:
            server = await DaemonServer.open(self._home, self._tasks, self._notified)
        except TimeoutError:
            self.daemon_is_hung, self._retry_at = True, time.monotonic() + _HUNG_RETRY_SECONDS
            return
        except AxiOwlError:
            return
        self._daemon = server
        with suppress(AxiOwlError):
            for thread_id in await server.every("thread/loaded/list"):
                self.loaded.setdefault(thread_id, {})
            for thread_id in list(self.loaded):
                await self._describe(server, thread_id)
        self.daemon_pid = pid
        self._tasks.start_soon(self._forget_when_ended, server)

    async def _describe(self, server: Server, thread_id: str) -> None:
        with suppress(AxiOwlError):
            thread = (await server.call("thread/read", threadId=thread_id)).get("thread", {})
            if thread_id in self.loaded:  # a status that was pushed meanwhile is at least as new
                self.loaded[thread_id] = thread | self.loaded[thread_id]

    async def _forget_when_ended(self, server: Server) -> None:
        await server.ended.wait()
        lost, self.loaded, self._daemon, self.daemon_pid = self.loaded, {}, None, 0
        for thread_id in lost:
            self._changed(thread_id, True)

    def _notified(self, method: str, params: Json) -> None:
        thread_id = params.get("threadId", "")
        match method, params:
            case "thread/started", {"thread": {"id": str(thread_id)} as thread}:
                self.loaded[thread_id] = thread
                self._changed(thread_id, True)
            case ("thread/closed", _) | ("thread/status/changed", {"status": {"type": "notLoaded"}}):
                self.loaded.pop(thread_id, None)
                self._changed(thread_id, True)
            case "thread/status/changed", {"status": dict(status)}:
                is_new = thread_id not in self.loaded
                self.loaded.setdefault(thread_id, {})["status"] = status
                self._changed(thread_id, is_new)
            case "thread/name/updated" | "thread/archived" | "thread/unarchived", _:
                self._changed(thread_id, True)
