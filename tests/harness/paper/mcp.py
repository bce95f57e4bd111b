"""A plain MCP host: one `axiowl mcp-server`, spoken to in JSON lines."""

import itertools
import json
import subprocess


class McpClient:
    def __init__(self, sandbox, *arguments, env=None):
        self.process = sandbox.popen("mcp-server", *arguments, env=env, text=False, stderr=subprocess.DEVNULL)
        self._ids = itertools.count(1)
        self._answers = {}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "paper", "version": "1"}}
        self.answer(self.request("initialize", hello))
        self.notify("notifications/initialized", {})

    def write(self, line: bytes) -> None:
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def notify(self, method: str, params: dict, **more) -> None:
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode())

    def request(self, method: str, params: dict) -> int:
        request_id = next(self._ids)
        self.notify(method, params, id=request_id)
        return request_id

    def answer(self, request_id) -> dict:
        """Raises `EOFError` if the server has gone."""
        while request_id not in self._answers:
            if not (line := self.process.stdout.readline()).endswith(b"\n"):
                raise EOFError("the MCP server closed its output")
            message = json.loads(line)
            assert message.get("id") is None or message["id"] not in self._answers, f"answered twice: {message}"
            self._answers[message.get("id")] = message
        answer, self._answers[request_id] = self._answers[request_id], None
        return answer

    def start(self, tool: str, **arguments) -> int:
        return self.request("tools/call", {"name": f"axiowl_{tool}", "arguments": arguments})

    def result(self, request_id: int) -> dict:
        answer = self.answer(request_id)
        assert "result" in answer, answer
        return answer["result"]["structuredContent"]

    def call(self, tool: str, **arguments) -> dict:
        return self.result(self.start(tool, **arguments))
