"""The chat completions API as OpenCode and Copilot speak it. A fake names its session in `x-session-id`."""

import json
import re

from tests.harness.wire import Request, texts

PATH = "/v1/chat/completions"
SESSION_FOLDER = re.compile(r"session-state/([0-9a-f-]{36})")  # Copilot names its session only in the prompt


def parse(headers, body: dict) -> Request:
    tools = dict.fromkeys(tool["function"]["name"] for tool in body.get("tools", []) if "function" in tool)
    folder = SESSION_FOLDER.search(json.dumps(body["messages"][0]))
    session_id = headers["x-opencode-session-id"] or headers["x-session-id"] or (folder[1] if folder else "")
    request = Request(session_id, not tools, tools)
    for message in body["messages"]:
        content = texts(message.get("content"))
        if message["role"] == "assistant":
            request.note_answer([made["id"] for made in message.get("tool_calls") or []] or content)
        elif message["role"] == "tool":
            request.inputs.append(("\n".join(content), message["tool_call_id"]))
        elif message["role"] == "user":
            request.inputs += [(text, None) for text in content]
    return request


class Answer:
    def __init__(self, request: Request):
        self._chunk = {"id": "chat_1", "object": "chat.completion.chunk", "created": 1, "model": "m"}

    def _delta(self, delta: dict, finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return f"data: {json.dumps({**self._chunk, 'choices': [choice]})}\n\n"

    def _end(self, finish_reason: str) -> str:
        return self._delta({}, finish_reason) + "data: [DONE]\n\n"

    def remark(self, text: str) -> str:
        return self._delta({"role": "assistant", "content": text})

    def say(self, text: str) -> str:
        return self.remark(text) + self._end("stop")

    def call(self, call_id: str, name: str, arguments: dict) -> str:
        function = {"name": name, "arguments": json.dumps(arguments)}
        made = {"index": 0, "id": call_id, "type": "function", "function": function}
        return self._delta({"role": "assistant", "tool_calls": [made]}) + self._end("tool_calls")
