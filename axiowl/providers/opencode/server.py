"""A short-lived `opencode serve`, which creates and renames sessions without running a turn."""

import base64
import http.client
import json
import re
import secrets
import subprocess
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import anyio
from anyio import to_thread

from axiowl.core.errors import AxiOwlError
from axiowl.providers.records import json_object
from axiowl.system.processes import runnable

_SECONDS = 60
_LISTENING = re.compile(rb"http://127\.0\.0\.1:(\d+)\s")


async def call_server(
    program: str, env: Mapping[str, str], cwd: str, method: str, path: str, body: object
) -> dict[str, Any]:
    password = secrets.token_hex(16)  # any user could reach the port
    env = {**env, "OPENCODE_SERVER_PASSWORD": password}
    try:
        command = runnable([program, "serve", "--pure", "--hostname", "127.0.0.1", "--port", "0"], env)
        with anyio.fail_after(_SECONDS):
            async with await anyio.open_process(command, cwd=cwd, env=env, stderr=subprocess.DEVNULL) as server:
                try:
                    assert server.stdout
                    said = b""
                    while not (listening := _LISTENING.search(said)):
                        said += await server.stdout.receive()
                    return await to_thread.run_sync(_request, int(listening[1]), password, method, path, body)
                finally:
                    if server.returncode is None:
                        server.terminate()
    except (OSError, anyio.EndOfStream, http.client.HTTPException) as error:
        raise AxiOwlError(f"`opencode serve` did not answer ({error!r}); run `axiowl doctor`") from None


def _request(port: int, password: str, method: str, path: str, body: object) -> dict[str, Any]:
    login = base64.b64encode(f"opencode:{password}".encode()).decode()
    headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=_SECONDS)) as connection:
        connection.request(method, path, json.dumps(body), headers)
        response = connection.getresponse()
        answer = response.read()
    if response.status != http.client.OK:
        raise AxiOwlError(f"OpenCode refused it ({response.status}: {answer[:200].decode(errors='replace')})")
    return json_object(answer)
