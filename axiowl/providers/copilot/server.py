"""A short-lived `copilot --server`, which creates and renames sessions without running a turn."""

import json
import subprocess
from collections.abc import Mapping
from typing import Any

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from axiowl.core.errors import AxiOwlError
from axiowl.providers.records import json_object
from axiowl.system.processes import runnable

_SECONDS = 60
_BROKEN = (OSError, ValueError, anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError)


async def call_server(program: str, env: Mapping[str, str], *calls: tuple[str, dict[str, Any]]) -> None:
    """Make the calls in order, and return once the server has written its files and ended."""
    try:
        command = runnable([program, "--server", "--stdio"], env)
        with anyio.fail_after(_SECONDS):
            async with await anyio.open_process(command, env=env, stderr=subprocess.DEVNULL) as server:
                assert server.stdin and server.stdout
                answers = BufferedByteReceiveStream(server.stdout)
                for number, (method, params) in enumerate(calls):
                    body = json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).encode()
                    await server.stdin.send(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
                    if error := (await _answer_to(number, answers)).get("error"):
                        raise AxiOwlError(f"Copilot refused {method}: {error.get('message')}")
                await server.stdin.aclose()
                await server.wait()
    except _BROKEN as error:
        raise AxiOwlError(f"`copilot --server` did not answer ({error!r}); run `axiowl doctor`") from None


async def _answer_to(number: int, answers: BufferedByteReceiveStream) -> dict[str, Any]:
    while True:
        header = await answers.receive_until(b"\r\n\r\n", 1024)
        message = json_object(await answers.receive_exactly(int(header.splitlines()[0].partition(b":")[2])))
        if message.get("id") == number and "method" not in message:
            return message
