"""OpenAI's Responses API as Codex speaks it, with plain function tools or in code mode."""

import json
import re

from tests.harness.wire import Request, named_events, texts

PATH = "/v1/responses"


def parse(headers, body: dict) -> Request:
    offered = body.get("tools", []) + [tool for item in body["input"] for tool in item.get("tools", [])]
    request = Request(headers["thread-id"], "format" in (body.get("text") or {}), _functions(offered))
    if "exec" in request.tools:
        # Code mode names only the MCP server; its tools are looked up when the code runs.
        prompt = json.dumps([offered, [item for item in body["input"] if item.get("role") == "developer"]])
        request.hidden_prefixes = [f"{server}__" for server in re.findall(r"(mcp__\w+): ", prompt)]
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind.endswith("_call_output"):
            request.inputs.append(("\n".join(texts(item["output"])), item.get("call_id")))
        elif kind.endswith("_call") or item.get("role") == "assistant":
            request.note_answer(item.get("call_id") or texts(item["content"]))
        elif item.get("role") == "user":
            request.inputs += [(text, None) for text in texts(item["content"])]
    return request


def _functions(offered: list[dict]) -> dict:
    functions = {}
    for tool in offered:
        if tool["type"] == "namespace":
            prefix = "" if tool["name"] == "functions" else f"{tool['name']}__"
            for inner in tool["tools"]:
                functions[prefix + inner["name"]] = {"namespace": tool["name"], "name": inner["name"]}
        elif "name" in tool:
            functions[tool["name"]] = {"name": tool["name"]}
    return functions


class Answer:
    def __init__(self, request: Request):
        self._tools = request.tools

    def _end(self, item: dict) -> str:
        return named_events(
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "resp_1"}},
        )

    def remark(self, text: str) -> str:
        return ""  # Codex treats a turn the same with and without output

    def say(self, text: str) -> str:
        content = [{"type": "output_text", "text": text}]
        return self._end({"type": "message", "role": "assistant", "content": content})

    def call(self, call_id: str, name: str, arguments: dict) -> str:
        encoded = json.dumps(arguments)
        if function := self._tools.get(name):
            return self._end({"type": "function_call", "call_id": call_id, "arguments": encoded, **function})
        code = f"const r = await tools.{name}({encoded}); text(r.structuredContent ?? r)"
        return self._end({"type": "custom_tool_call", "call_id": call_id, "name": "exec", "input": code})
