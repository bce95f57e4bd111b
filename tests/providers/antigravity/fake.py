"""Stand-ins for the Antigravity app, `agy` and `agentapi`, with the traps that their users report."""

import fcntl
import http.client
import json
import os
import queue
import secrets
import signal
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.providers.antigravity import fixtures
from tests.providers.fake_agent import HOME, SHELL_TOOL, Conversation, McpServer, emit, note, orders, quirk, read_json

GEMINI = HOME / ".gemini"
CONFIG = GEMINI / "config"


class Program:
    """An `agy`, or the app's language server."""

    def __init__(self, data_name, headless=False):
        self.data, self.headless, self.conversations = GEMINI / data_name, headless, {}
        entry = read_json(CONFIG / "mcp_config.json", {}).get("mcpServers", {}).get("axiowl")
        self.server = entry and McpServer(entry, "antigravity-client", first="server/discover")
        api = ThreadingHTTPServer(("127.0.0.1", 0), LanguageServer)
        api.program = self
        threading.Thread(target=api.serve_forever, daemon=True).start()
        # Only the agent's shell and the app's sidecars are given these.
        self.token = secrets.token_hex(16)
        self.api_env = {"ANTIGRAVITY_LS_ADDRESS": f"localhost:{api.server_port}", "ANTIGRAVITY_CSRF_TOKEN": self.token}
        note("token", token=self.token)

    def open(self, conversation_id, cwd=None, name=None, parent=""):
        self.conversations[conversation_id] = Thread(self, conversation_id, cwd, name, parent)
        return self.conversations[conversation_id]

    def obey(self):
        for order in orders():
            if order["do"] == "open":
                self.open(order["id"], order["cwd"], order["name"], order.get("parent", ""))
            elif order["do"] == "prompt":
                self.conversations[order["id"]].prompt(order["text"])
            elif order["do"] == "escape":
                self.conversations[order["id"]].escape()
            elif order["do"] == "leave":
                self.conversations.pop(order["id"]).lock.close()
            note("did", id=order["id"], do=order["do"])


class Thread(Conversation):
    def __init__(self, program, conversation_id, cwd, name, parent):
        super().__init__(conversation_id, cwd, program.server)
        self.program, self.data, self.parent = program, program.data, parent
        self.invocations, self.inbox = 0, queue.Queue()
        if self.data.name == fixtures.TERMINAL:
            self.lock = fixtures.presence(self.data, self.id).open("a")  # the file outlives the process
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fixtures.store(self.data, self.id).touch()
        if name:
            fixtures.write_title(self.data, self.id, name)
        self.transcript = fixtures.transcript(self.data, self.id)
        self.steps = self.transcript.read_text().count("\n") if self.transcript.exists() else 0
        self.summarize(fixtures.IDLE)

    def summarize(self, status):
        with fixtures.summaries(self.data) as database:
            fixtures.put_summary(database, self.id, self.cwd, steps=self.steps, status=status, parent=self.parent)

    def record(self, source, kind, content):
        step = {"step_index": self.steps, "source": source, "type": kind, "created_at": datetime.now(UTC).isoformat()}
        self.steps += 1
        with self.transcript.open("a") as file:
            file.write(json.dumps(step | ({"content": content} if content else {})) + "\n")

    def add(self, source, kind, content):
        self.record(source, kind, content)
        self.show(content)

    def hook(self, event, **fields):
        """With no `hookEventName`, and no token."""
        brain = self.data / "brain" / self.id
        payload = {"conversationId": self.id, "workspacePaths": [], "artifactDirectoryPath": str(brain), **fields}
        answer = {}
        for owner in read_json(CONFIG / "hooks.json", {}).values():
            for entry in owner.get(event, []):
                with suppress(subprocess.TimeoutExpired):
                    done = subprocess.run(
                        ["sh", "-c", entry["command"]],
                        input=json.dumps(payload | {"transcriptPath": str(self.transcript)}).encode(),
                        stdout=subprocess.PIPE,
                        cwd=CONFIG,
                        env=os.environ | {"ANTIGRAVITY_CONVERSATION_ID": self.id},
                        timeout=entry.get("timeout", 30),
                    )
                    answer |= json.loads(done.stdout or "{}") | {"ran": True}
        return {} if quirk("ignores_hook_output") else answer

    def prompt(self, text):
        self.queue_turn(lambda: self.begin(text))

    def begin(self, text):
        self.add("USER_EXPLICIT", "USER_INPUT", f"<USER_REQUEST>{text}</USER_REQUEST>")

    def receive(self, text):
        """Read after the current step, or else in a turn of its own."""
        self.inbox.put(text)
        self.queue_turn(lambda: not self.inbox.empty())

    def before_model(self):
        while not self.inbox.empty():
            head = "[Message] timestamp=now sender=system priority=MESSAGE_PRIORITY_HIGH"
            self.add("SYSTEM", "SYSTEM_MESSAGE", f"{head} content={self.inbox.get()}")
        self.summarize(fixtures.RUNNING)
        for step in self.hook("PreInvocation", invocationNum=self.invocations).get("injectSteps", []):
            [(kind, text)] = step.items()
            self.add("SYSTEM_SDK", {"userMessage": "USER_INPUT", "ephemeralMessage": "EPHEMERAL_MESSAGE"}[kind], text)
        self.invocations += 1

    def use_tool(self, name, arguments):
        self.record("MODEL", "PLANNER_RESPONSE", json.dumps(arguments))
        allowed = read_json(self.data / "settings.json", {}).get("permissions", {}).get("allow", [])
        gate = self.hook("PreToolUse")
        if (gate and "decision" not in gate) or (self.program.headless and f"mcp(axiowl/{name})" not in allowed):
            text = result = "denied"
        elif name == SHELL_TOOL:
            env = {"ANTIGRAVITY_CONVERSATION_ID": self.id, "ANTIGRAVITY_AGENTAPI_EXE": sys.argv[0]}
            text = result = self.run_shell(arguments["command"], env | self.program.api_env)
        else:
            meta = {"conversation_id": self.id, "artifacts_dir": str(self.data / "brain" / self.id)}
            meta |= {"root_conversation_id": self.parent, "parent_conversation_id": self.parent} if self.parent else {}
            meta = {f"antigravity.google/{key}": value for key, value in meta.items()}
            text, result = self.server.call(name=name, arguments=arguments, _meta={} if quirk("no_meta") else meta)
        self.record("MODEL", "MCP_TOOL", text)
        self.show_result(result)

    def after_answer(self, text):
        if text is not None:  # a cancel fires no hook
            self.record("MODEL", "PLANNER_RESPONSE", text)
            answer = self.hook("Stop", fullyIdle=True, terminationReason="NO_TOOL_CALL", error="")
            if answer.get("decision") == "continue":
                self.add("SYSTEM", "SYSTEM_MESSAGE", f"Stop hook blocked termination: {answer['reason']}")
                return True
        self.invocations = 0
        self.summarize(fixtures.IDLE)
        return False


class LanguageServer(BaseHTTPRequestHandler):
    def do_POST(self):
        words = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.answer(self.server.program, words)).encode())

    def answer(self, program, words):
        if self.headers["x-csrf-token"] != program.token or quirk("rotated_token"):
            return {"error": "missing CSRF token"}
        if quirk("agentapi_answer"):
            return quirk("agentapi_answer")
        options, given = words[1 : words.index("--")], words[words.index("--") + 1 :]
        if words[0] == "new-conversation":
            conversation = program.open(str(uuid.uuid4()), None, options[0].removeprefix("--title="))
            conversation.prompt(*given)
            return {"response": {"newConversation": {"conversationId": conversation.id}}}
        conversation_id, text = given
        if conversation_id not in program.conversations:
            if program.data.name == fixtures.TERMINAL or not fixtures.store(program.data, conversation_id).exists():
                return {"error": "not found"}
            program.open(conversation_id)
        program.conversations[conversation_id].receive(text)
        return {"response": {"sendMessage": {"recipientId": conversation_id, "content": text}}}

    def log_message(self, *_):
        pass


def agentapi(words):
    """Errors go to standard output, with exit code 0."""
    note("agentapi", command=words[0])
    if "ANTIGRAVITY_LS_ADDRESS" not in os.environ:
        return emit({"error": "ANTIGRAVITY_LS_ADDRESS is not set"})
    connection = http.client.HTTPConnection(os.environ["ANTIGRAVITY_LS_ADDRESS"].replace("localhost", "127.0.0.1"))
    connection.request("POST", "/", json.dumps(words), {"x-csrf-token": os.environ.get("ANTIGRAVITY_CSRF_TOKEN", "")})
    return emit(json.load(connection.getresponse()))


def agy(words):
    if words == ["--version"]:
        print("1.5.9")
    elif words[:1] == ["agentapi"]:
        agentapi(words[1:])
    elif "--input-format" in words:
        print_mode(words)
    else:
        Program(fixtures.TERMINAL).obey()


def print_mode(words):
    wanted = words[words.index("--conversation") + 1] if "--conversation" in words else None
    note("headless", id=wanted, flags=[word for word in words if word.startswith("-")])
    if wanted and (quirk("forgets") or not fixtures.store(GEMINI / fixtures.TERMINAL, wanted).exists()):
        print(f'warning: conversation "{wanted}" not found', file=sys.stderr)
        wanted = None
    conversation = Program(fixtures.TERMINAL, headless=True).open(wanted or str(uuid.uuid4()), os.getcwd())
    named = {"conversation_id": conversation.id}
    emit({"event": "init", **named, "init": {"cwd": os.getcwd()}})
    for line in orders():
        conversation.begin(line["message"]["content"])
        emit({"event": "step_update", "step_update": {**named, "state": "DONE", "step_type": "user_input"}})
        emit({"event": "result", "result": {**named, "status": "SUCCESS", "response": conversation.turn(lambda: True)}})


def app(words):
    program, sidecars = Program(words[0]), {}

    def run_sidecars():
        env = os.environ | program.api_env | {"PATH": f"{HOME}/fake/sidecar-bin:{os.environ['PATH']}"}
        while True:
            for name, entry in read_json(CONFIG / "config.json", {}).get("sidecars", {}).items():
                if entry.get("enabled") and (name not in sidecars or sidecars[name].poll() is not None):
                    spec = read_json(CONFIG / "sidecars" / name / "sidecar.json")
                    sidecars[name] = subprocess.Popen([spec["command"], *spec["args"]], env=env, stdin=subprocess.PIPE)
            time.sleep(0.05)

    if program.data.name == fixtures.APP:
        threading.Thread(target=run_sidecars, daemon=True).start()
    program.obey()
    for sidecar in sidecars.values():
        sidecar.send_signal(signal.SIGINT)
    os._exit(0)
