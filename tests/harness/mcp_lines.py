"""A bare MCP host on raw lines, for tests that must see or time exactly what crosses the pipe."""

import itertools
import json

from tests.harness.sandbox import Sandbox


class LineHost:
    def __init__(self, sandbox: Sandbox, *args: str, client: str = "line-host", env: dict | None = None):
        self.process = sandbox.popen("mcp-server", *args, text=False, env=env)
        self._ids = itertools.count(1)
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": client, "version": "1"}}
        self.hello = self.request("initialize", hello)
        self.write({"method": "notifications/initialized"})

    def write(self, message: dict) -> None:
        self.write_line(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def write_line(self, line: bytes) -> None:
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def start(self, method: str, params: dict) -> int:
        self.write({"id": (request_id := next(self._ids)), "method": method, "params": params})
        return request_id

    def read(self) -> dict:
        return json.loads(self.process.stdout.readline())

    def request(self, method: str, params: dict) -> dict:
        request_id = self.start(method, params)
        answer = self.read()
        assert answer["id"] == request_id, answer
        return answer

    def call(self, tool: str, **arguments) -> dict:
        return self.request("tools/call", {"name": tool, "arguments": arguments})["result"]

    def close(self) -> None:
        self.process.stdin.close()
        self.process.wait(60)
