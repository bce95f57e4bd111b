"""What the fakes of hook-driven programs share: a turn loop on the scripted model, and an MCP client.

A fake runs as its own process, on the standard library alone. It obeys JSON lines on standard input.
"""

import http.client
import itertools
import json
import os
import queue
import subprocess
import sys
import threading
from pathlib import Path

HOME = Path(os.environ.get("HOME", "/"))
SHELL_TOOL = "run_command"


def read_json(path, default=None):
    try:
        return json.loads(Path(path).read_text())
    except FileNotFoundError:
        return default


def quirk(name):
    """A behaviour that a test has switched on."""
    return read_json(HOME / "fake/quirks.json", {}).get(name)


def note(kind, **fields):
    """Leave a record for the test."""
    with open(HOME / "fake/notes.jsonl", "a") as file:
        file.write(json.dumps({"kind": kind, **fields}) + "\n")


def emit(record):
    print(json.dumps(record), flush=True)


def orders():
    return map(json.loads, sys.stdin)


class McpServer:
    """One process that serves all of a program's conversations."""

    def __init__(self, entry, client_name, first=None):
        env = {name: os.environ[name] for name in ("HOME", "PATH", "TMPDIR")} | entry.get("env", {})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([entry["command"], *entry["args"]], env=env, text=True, **pipes)
        self._numbers, self._waiting = itertools.count(1), {}
        threading.Thread(target=self._read, daemon=True).start()
        if first:
            self.ask(first, {})
        client = {"name": client_name, "version": "1"}
        self.ask("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client})
        self._write({"method": "notifications/initialized"})
        self.tools = [tool["name"] for tool in self.ask("tools/list", {})["result"]["tools"]]

    def _write(self, message):
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        self._process.stdin.flush()

    def _read(self):
        for message in map(json.loads, self._process.stdout):
            if "method" not in message:
                self._waiting.pop(message["id"]).put(message)

    def ask(self, method, params):
        answers = self._waiting[number := next(self._numbers)] = queue.Queue()
        self._write({"id": number, "method": method, "params": params})
        return answers.get()

    def call(self, **params):
        """The result's text, and the same with its structured content in front, for tests to parse."""
        result = self.ask("tools/call", params)["result"]
        text = "\n".join(block["text"] for block in result["content"])
        return text, f"{json.dumps(result.get('structuredContent'))}\n{text}"


class Conversation:
    """Runs one turn at a time. A subclass adds the provider's hooks and records."""

    def __init__(self, conversation_id, cwd, server):
        self.id, self.cwd, self.server = conversation_id, cwd, server
        self.running, self.cancelled = False, False
        self._messages, self._response = [], None
        self._turns = queue.Queue()
        threading.Thread(target=self._take_turns, daemon=True).start()

    def before_model(self):
        pass

    def use_tool(self, name, arguments):
        """Run it, and `show_result`."""
        raise NotImplementedError

    def after_answer(self, text):
        """Whether the turn goes on. `text` is None after Esc."""
        raise NotImplementedError

    def show(self, text):
        self._messages.append({"role": "user", "content": text})

    def show_result(self, text):
        call_id = self._messages[0]["tool_calls"][0]["id"]
        self._messages.append({"role": "tool", "tool_call_id": call_id, "content": text})

    def run_shell(self, command, env):
        done = subprocess.run(["sh", "-c", command], env=os.environ | env, input="", capture_output=True, text=True)
        return f"{done.stdout}{done.stderr}exit {done.returncode}"

    def queue_turn(self, begin):
        self._turns.put(begin)

    def escape(self):
        self.cancelled = True
        self._socket.shutdown(2)

    def _take_turns(self):
        while True:
            self.turn(self._turns.get())

    def turn(self, begin):
        """`begin` shows the turn's input, or returns False if there is none."""
        self.running, self.cancelled, text = True, False, None
        going = begin() is not False
        while going:
            self.before_model()
            text, call = self._ask_model()
            if call:
                self.use_tool(call["name"], json.loads(call["arguments"]))
            else:
                going = self.after_answer(text)
        self.running = False
        note("turn_over", id=self.id, answer=text)
        return text

    def _ask_model(self):
        tools = [{"function": {"name": name}} for name in (SHELL_TOOL, *(self.server.tools if self.server else ()))]
        body = json.dumps({"stream": True, "tools": tools, "messages": self._messages})
        connection = http.client.HTTPConnection((HOME / "fake/model").read_text())
        connection.request("POST", "/v1/chat/completions", body, {"x-session-id": self.id})
        self._socket = connection.sock
        with connection.getresponse() as response:
            chunks = [json.loads(line[6:]) for line in response if line.startswith(b"data: {")]
        deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
        if self.cancelled:
            return None, None
        # The scripted model reads only what follows its last answer.
        self._messages = [deltas[-2]]
        return deltas[-2].get("content"), deltas[-2].get("tool_calls", [{}])[0].get("function")
