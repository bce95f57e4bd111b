"""Anthropic's Messages API as Claude Code speaks it."""

import json
import re
import uuid

from tests.harness.wire import Request, named_events, texts

PATH = "/v1/messages"
USAGE = {"input_tokens": 1, "output_tokens": 1}
DEFERRED_TOOL = re.compile(r"^mcp__[\w-]+$", re.MULTILINE)  # announced in the conversation, one a line


def parse(headers, body: dict) -> Request:
    tools = dict.fromkeys(tool["name"] for tool in body.get("tools", []))
    request = Request(headers["x-claude-code-session-id"], not tools, tools)
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"text": content}] if isinstance(content, str) else content
        if message["role"] == "assistant":
            request.note_answer([block.get("id") or block.get("text") for block in blocks])
            continue
        for block in blocks:
            if "tool_use_id" in block:
                request.inputs.append(("\n".join(texts(block.get("content"))), block["tool_use_id"]))
            elif "text" in block:
                request.inputs.append((block["text"], None))
                tools.update(dict.fromkeys(DEFERRED_TOOL.findall(block["text"])))
    return request


class Answer:
    def __init__(self, request: Request):
        self._blocks = 0

    def _block(self, block: dict, delta: dict) -> str:
        index, self._blocks = self._blocks, self._blocks + 1
        message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": "m"}
        opening = {"type": "message_start", "message": {**message, "content": [], "usage": USAGE}}
        return named_events(
            *([opening] if index == 0 else []),
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        )

    def _end(self, stop_reason: str) -> str:
        closing = {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": USAGE}
        return named_events(closing, {"type": "message_stop"})

    def remark(self, text: str) -> str:
        return self._block({"type": "text", "text": ""}, {"type": "text_delta", "text": text})

    def say(self, text: str) -> str:
        return self.remark(text) + self._end("end_turn")

    def call(self, call_id: str, name: str, arguments: dict) -> str:
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        return self._block(block, delta) + self._end("tool_use")
