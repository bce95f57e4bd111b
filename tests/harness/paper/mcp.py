"""An MCP host whose tool calls may overlap."""

import json

from tests.harness.mcp_lines import LineHost


class McpClient(LineHost):
    def __init__(self, sandbox, *arguments, env=None):
        super().__init__(sandbox, *arguments, env=env)
        self._answers = {}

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

    def begin(self, tool: str, **arguments) -> int:
        return self.start("tools/call", {"name": f"axiowl_{tool}", "arguments": arguments})

    def result(self, request_id: int) -> dict:
        answer = self.answer(request_id)
        assert "result" in answer, answer
        return answer["result"]["structuredContent"]

    def use(self, tool: str, **arguments) -> dict:
        return self.result(self.begin(tool, **arguments))
