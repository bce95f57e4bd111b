"""Stand-ins for Cursor's editor and for `cursor-agent`, with the traps that their users report."""

import json
import os
import re
import secrets
import socketserver
import subprocess
import sys
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from tests.providers.cursor import fixtures
from tests.providers.fake_agent import HOME, SHELL_TOOL, Conversation, McpServer, emit, note, orders, quirk, read_json

CURSOR = HOME / ".cursor"
CONFIG = Path(os.environ.get("CURSOR_CONFIG_DIR", CURSOR))
EVENTS = {"sessionStart", "sessionEnd", "beforeSubmitPrompt", "preToolUse", "postToolUse", "beforeMCPExecution", "stop"}


def load_hooks():
    """Comments are stripped without regard to quotes, and any fault drops the whole file in silence."""
    with suppress(OSError, ValueError):
        text = re.sub(r"/\*.*?\*/", "", re.sub(r"//.*", "", (CURSOR / "hooks.json").read_text()), flags=re.S)
        config = json.loads(text)
        if "version" in config and set(config["hooks"]) <= EVENTS:
            return config["hooks"]
    return {}


def start_server():
    entry = read_json(CURSOR / "mcp.json", {}).get("mcpServers", {}).get("axiowl")
    return entry and McpServer(entry, "Cursor")


class Chat(Conversation):
    hook_env = {}
    headless = False

    def __init__(self, chat_id, cwd, name, server):
        super().__init__(chat_id, cwd, server)
        self.name, self.loop_count = name, 0
        self.transcript = fixtures.transcript(HOME, cwd, chat_id)
        old = self.transcript.read_text().splitlines(keepends=True) if self.transcript.exists() else []
        self.lines = [line for line in old if line.startswith('{"role"')]
        self.hook("sessionStart", is_background_agent=False, composer_mode="agent")

    def hook(self, event, **fields):
        answer = {}
        payload = {"hook_event_name": event, "conversation_id": self.id, "cursor_version": "3.26", **fields}
        payload |= {"workspace_roots": [self.cwd], "transcript_path": None, "user_email": "person@example.com"}
        for entry in [] if event in (quirk("missed_hooks") or ()) else load_hooks().get(event, []):
            limit = entry.get("loop_limit", 5)
            if not re.search(entry.get("matcher", ""), fields.get("tool_name", "")):
                continue
            if event == "stop" and limit is not None and self.loop_count >= limit:
                continue
            note("hook", id=self.id, event=event)
            with suppress(subprocess.TimeoutExpired, ValueError):
                done = subprocess.run(
                    ["sh", "-c", entry["command"]],
                    input=json.dumps(payload).encode("utf-8-sig"),
                    stdout=subprocess.PIPE,
                    cwd=CURSOR,
                    env=os.environ | self.hook_env,
                    timeout=entry.get("timeout", 60),
                )
                answer |= {"denied": True} if done.returncode == 2 else json.loads(done.stdout or "{}")
        return answer

    def add_user(self, text):
        self.show(text)
        self.lines.append(fixtures.transcript_line("user", text))

    def submit(self, text):
        self.loop_count = 0
        answer = {} if self.headless else self.hook("beforeSubmitPrompt", prompt=text, attachments=[])
        if answer.get("denied") or answer.get("continue") is False:
            return False
        self.add_user(text)
        return True

    def use_tool(self, name, arguments):
        shown = "Shell" if name == SHELL_TOOL else f"MCP:{name}"
        answer = self.hook("preToolUse", tool_name=shown, tool_input=arguments, tool_use_id=str(uuid.uuid4()))
        allowed = read_json(CONFIG / "cli-config.json", {}).get("permissions", {}).get("allow", [])
        if answer.get("denied") or (self.headless and f"Mcp(axiowl:{name})" not in allowed):
            self.show_result("denied")
            return
        if quirk("abandons_calls"):  # and does not tell the server
            threading.Thread(target=lambda: self.server.call(name=name, arguments=answer["updated_input"])).start()
            self.show_result("timed out")
            return
        if name == SHELL_TOOL:
            text = result = self.run_shell(
                arguments["command"], {"CURSOR_CONVERSATION_ID": self.id, "CURSOR_AGENT": "1"}
            )
        else:
            if not quirk("ignores_updated_input"):
                arguments = arguments | answer.get("updated_input", {})
            text, result = self.server.call(name=name, arguments=arguments)  # with no `_meta`
        answer = self.hook("postToolUse", tool_name=shown, tool_input=arguments, tool_output=json.dumps(text))
        self.show_result(result)
        context = answer.get("additional_context", "")
        if 0 < len(context.encode("utf-16-le")) // 2 <= 10_000:
            self.show(context)  # no record ever holds it

    def after_answer(self, text):
        status = "aborted" if text is None else "completed"
        self.lines.append(fixtures.transcript_line("assistant", text or ""))
        self.save(status)
        if self.headless:
            return False
        followup = self.hook("stop", status=status, loop_count=self.loop_count).get("followup_message")
        if not followup or status != "completed":
            return False
        self.loop_count += 1
        self.add_user(followup)
        return True

    def save(self, status):
        """In place and in two halves, only as a turn ends, and without the earlier `turn_ended`."""
        if quirk("no_transcript"):
            return
        content = "".join(self.lines) + json.dumps({"type": "turn_ended", "status": status}) + "\n"
        with self.transcript.open("w") as file:
            file.write(content[: len(content) // 2])
            file.flush()
            file.write(content[len(content) // 2 :])


def obey(open_chat, chats):
    for order in orders():
        if order["do"] == "open":
            chats[order["id"]] = open_chat(order)
        elif order["do"] == "prompt":
            chat = chats[order["id"]]
            chat.queue_turn(lambda chat=chat, text=order["text"]: chat.submit(text))
        elif order["do"] == "escape":
            chats[order["id"]].escape()
        elif order["do"] == "close":
            chats.pop(order["id"]).hook("sessionEnd", reason="user_close")
        note("did", id=order["id"], do=order["do"])
    for chat in chats.values():
        chat.hook("sessionEnd", reason="window_close")


class TerminalChat(Chat):
    hook_env = {"CURSOR_INVOKED_AS": "cursor-agent"}

    def __init__(self, chat_id, cwd, name):
        self.folder = fixtures.chat_folder(CONFIG, cwd, chat_id)
        if not (self.folder / "store.db").exists():  # no error, and under the very id that was asked for
            note("new_chat", id=chat_id)
            fixtures.write_meta(self.folder, cwd, hasConversation=False)
        self.store = fixtures.open_store(self.folder)
        name = name or read_json(self.folder / "meta.json").get("title")
        super().__init__(chat_id, cwd, name, (HOME / "fake/approved-axiowl").exists() and start_server())

    def save(self, status):
        fixtures.write_meta(self.folder, self.cwd, self.name)
        super().save(status)


class HeadlessChat(TerminalChat):
    headless = True


def agent(words):
    if words == ["--version"]:
        print("2026.10.22-fake")
    elif words[:2] == ["mcp", "enable"]:
        (HOME / f"fake/approved-{words[2]}").touch()
    elif words == ["create-chat"]:
        print(uuid.uuid4())
    elif "-p" in words:
        print_mode(words)
    else:
        obey(lambda order: TerminalChat(order["id"], os.getcwd(), order["name"]), {})


def print_mode(words):
    chat_id, cwd = (words[words.index(flag) + 1] for flag in ("--resume", "--workspace"))
    note("headless", id=chat_id, flags=[word for word in words[:-1] if word.startswith("-")])
    if "--trust" not in words and not (fixtures.project_folder(HOME, cwd) / ".workspace-trusted").exists():
        sys.exit("Workspace Trust Required")
    chat = HeadlessChat(chat_id, cwd, None)
    emit({"type": "system", "subtype": "init", "session_id": chat_id, "cwd": cwd})
    emit({"type": "user", "message": {"content": [{"type": "text", "text": words[-1]}]}, "session_id": chat_id})
    result = chat.turn(lambda: chat.submit(words[-1]))
    emit({"type": "result", "subtype": "success", "result": result, "session_id": chat_id})
    chat.hook("sessionEnd", reason="completed")


class EditorChat(Chat):
    def __init__(self, chat_id, cwd, name, server):
        with fixtures.editor_database(HOME) as database:
            fixtures.put_header(database, chat_id, None, cwd)
        super().__init__(chat_id, cwd, name, server)

    def save(self, status):
        with fixtures.editor_database(HOME) as database:
            fixtures.put_data(database, self.id, self.name, len(self.lines))
            for number, line in enumerate(map(json.loads, self.lines)):
                bubble = {"type": 1 if line["role"] == "user" else 2, "text": line["message"]["content"][0]["text"]}
                fixtures.put(database, f"bubbleId:{self.id}:{number}", bubble)
        super().save(status)


class Bridge(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != f"Bearer {self.server.token}" or quirk("bridge_rotated_token"):
            self.send_error(401)
        elif (answer := self.answer(request, self.server.chats)) is not None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    def answer(self, request, chats):
        if request["type"] == "listThreads":
            return {"threads": [{"id": key, "status": "running" if chats[key].running else "idle"} for key in chats]}
        note("bridge_send", id=request["threadId"], force=request["force"])
        chat = chats.get(request["threadId"])
        if not chat or quirk("bridge_answer"):
            return quirk("bridge_answer") or {"status": "unknown-thread"}
        status = "queued" if chat.running else "submitted"
        chat.queue_turn(lambda: chat.submit(request["text"]))
        return None if quirk("bridge_hangs_up") else {"status": status, "threadId": chat.id, "windowId": 1}

    def log_message(self, *_):
        pass


def editor(words):
    chats, server = {}, start_server()
    if "--bridge" in words:
        path = f"{os.environ['TMPDIR']}/bridge-{os.getpid()}.sock"
        bridge = socketserver.ThreadingUnixStreamServer(path, Bridge)
        bridge.daemon_threads, bridge.chats, bridge.token = True, chats, secrets.token_hex(32)
        threading.Thread(target=bridge.serve_forever, daemon=True).start()
        (CURSOR / "desktop-bridge").mkdir(exist_ok=True)
        published = {"protocolVersion": 1, "pid": os.getpid(), "socketPath": path, "token": bridge.token}
        (CURSOR / f"desktop-bridge/{os.getpid()}.json").write_text(json.dumps(published))  # never removed
    obey(lambda order: EditorChat(order["id"], order["cwd"], order["name"], server), chats)
