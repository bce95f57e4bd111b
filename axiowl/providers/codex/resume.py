"""Opens one closed thread, lets Codex work through its queue, and lets go of it.

It is a process of its own, because a private server ends with whoever holds its input, and a turn must
outlast the service. Arguments: the codex program, the thread, and the pid of a daemon known to have had a client.
"""

import os
import sys
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup

from axiowl.core.errors import AxiOwlError, NotStarted
from axiowl.core.hosts import Place
from axiowl.providers.codex.home import Home
from axiowl.providers.codex.rpc import DaemonServer, PrivateServer, Refused, Server

# Codex would start the turn after a second, whether or not the tool to reply with has connected.
_WAIT_FOR_TOOLS = {"mcp_optional_startup_grace_ms": 15_000}
_LOOK_SECONDS = 0.25
_STUCK_LOOKS = 20


async def _open(home: Home, tasks: TaskGroup, known_daemon: int) -> Server:
    """The daemon if possible: the person can join a turn there, while a private server locks them out."""
    if (known_daemon and home.daemon_pid() == known_daemon) or await home.daemon_has_had_a_client():
        with suppress(NotStarted, TimeoutError):
            return await DaemonServer.open(home, tasks)
    return await PrivateServer.open(home, tasks)


async def _work_through_queue(server: Server, thread_id: str) -> None:
    idle_looks = 0  # one is not enough: between two turns, the queue and the status change apart
    while True:
        await anyio.sleep(_LOOK_SECONDS)
        queued = (await server.call("thread/queue/list", threadId=thread_id, limit=1))["data"]
        status = (await server.call("thread/read", threadId=thread_id))["thread"]["status"]
        if status.get("activeFlags") and isinstance(server, DaemonServer):
            return  # it waits for a person, and the daemon keeps the question for their window
        idle_looks = 0 if status["type"] == "active" else idle_looks + 1
        if idle_looks and queued:  # paused by an interrupted turn, or added through another server
            try:
                await server.call("thread/queue/start", threadId=thread_id, queuedSubmissionId=queued[0]["id"])
                idle_looks = 0
            except Refused:
                if idle_looks >= _STUCK_LOOKS:
                    raise
        elif idle_looks >= 2:
            return


async def _resume(program: str, thread_id: str, known_daemon: int) -> str | None:
    """Returns what went wrong."""
    home, server = Home(Place(program, dict(os.environ))), None
    async with anyio.create_task_group() as tasks:
        try:
            server = await _open(home, tasks, known_daemon)
            await server.call("thread/resume", threadId=thread_id, excludeTurns=True, config=_WAIT_FOR_TOOLS)
            await _work_through_queue(server, thread_id)
        except AxiOwlError as error:
            return str(error)
        finally:
            if server:
                await server.close()
            tasks.cancel_scope.cancel()
    return None


if __name__ == "__main__":
    sys.exit(anyio.run(_resume, sys.argv[1], sys.argv[2], int(sys.argv[3])))
