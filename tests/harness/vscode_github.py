"""What the agent host asks of GitHub, on loopback: a dummy account whose one model is the scripted one."""

import http.client
import json
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.wire import chat

MODEL = {
    "id": "claude-sonnet-4.6",  # the runtime offers only models that it has heard of
    "object": "model",
    "name": "Scripted",
    "vendor": "Anthropic",
    "version": "1",
    "preview": False,
    "model_picker_enabled": True,
    "is_chat_default": True,
    "is_chat_fallback": True,
    "billing": {"is_premium": False, "multiplier": 0},
    "policy": {"state": "enabled", "terms": ""},
    "supported_endpoints": ["/chat/completions"],
    "capabilities": {
        "object": "model_capabilities",
        "type": "chat",
        "family": "claude-sonnet-4.6",
        "tokenizer": "o200k_base",
        "supports": {"streaming": True, "tool_calls": True},
        "limits": {"max_context_window_tokens": 2_000_000, "max_prompt_tokens": 2_000_000, "max_output_tokens": 9999},
    },
}


class GitHub(ThreadingHTTPServer):
    def __init__(self, model_url: str, session_of: Callable[[str], str]):
        """`session_of` turns the runtime's id for a chat, which is in its prompt, into the host's."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.session_of = session_of
        self.model_address = model_url.removeprefix("http://")
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def variables(self) -> dict[str, str]:
        """As the proxy, it also refuses whatever else the host would send out."""
        names = ("VSCODE_AGENT_HOST_CAPI_URL_OVERRIDE", "COPILOT_API_URL", "COPILOT_DEBUG_GITHUB_API_URL")
        return dict.fromkeys((*names, "HTTPS_PROXY"), self.url) | {"NO_PROXY": "127.0.0.1"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        account = {"login": "dummy", "copilot_plan": "individual", "chat_enabled": True, "is_mcp_enabled": True}
        answers = {
            "/copilot_internal/user": account | {"endpoints": {"api": self.server.url}},
            "/models": {"data": [MODEL]},
        }
        answer = answers.get(self.path.partition("?")[0])
        self.send_response(200 if answer else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer or {}).encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.path != "/chat/completions":
            self.send_error(404)
            return
        with suppress(ConnectionError), closing(http.client.HTTPConnection(self.server.model_address)) as model:
            folder = chat.SESSION_FOLDER.search(body.decode())
            model.request(
                "POST", chat.PATH, body, {"x-session-id": self.server.session_of(folder[1])} if folder else {}
            )
            answer = model.getresponse()
            self.send_response(answer.status)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            while part := answer.read1():
                self.wfile.write(part)

    def log_message(self, *_):
        pass
