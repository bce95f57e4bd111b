"""The real Claude Code terminal program."""

import json
import re
import socket
import uuid
from contextlib import suppress
from pathlib import Path

from tests.harness.driver import TerminalDriver, TerminalSession
from tests.harness.sandbox import read_jsonl, write_json
from tests.harness.terminal import Terminal
from tests.harness.waiting import wait_for

KEY = "dummy-key"


class ClaudeSession(TerminalSession):
    def open(self, *args: str) -> None:
        # The default mode asks the model for a verdict on each tool call, which would hide a missing rule.
        mode = [] if "--permission-mode" in self.args else ["--permission-mode", "manual"]
        self.terminal = Terminal(self.sandbox, ["claude", *args, *mode, *self.args], self.cwd, self.driver.env)

    def record(self) -> dict:
        """Claude's own record of this process: `sessionId`, `name`, `status` and more."""
        with suppress(FileNotFoundError, json.JSONDecodeError):  # not written yet, or being rewritten
            path = self.driver.home / "sessions" / f"{self.terminal.process.pid}.json"
            return json.loads(path.read_text())
        return {}

    def deliver_directly(self, text: str, sender: str = "direct") -> None:
        """Write the frame that AxiOwl writes, with no AxiOwl. Claude limits the rate of each `sender`."""
        inbox = self.record()["messagingSocketPath"]
        content = f'<cross-session-message from-name="{sender}">\n{text}\n</cross-session-message>'
        frame = {"type": "user", "msg_id": str(uuid.uuid4()), "session_id": self.id}
        frame |= {"from": f"uds:{Path(inbox).with_name(sender)}.sock", "message": {"role": "user", "content": content}}
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(inbox)
            connection.sendall(json.dumps(frame).encode() + b"\n")

    def answer_hold(self, verdict: str) -> None:
        """Choose `deny` or `deliver` in the dialog for a held message."""
        self.terminal.wait_text("❯ Deny")

        def choice():
            return re.findall("❯ (Deny|Deliver)", self.screen())

        def press():
            # In its first moments the dialog ignores a key, or answers it by going back to Deny.
            if before := choice():
                self.terminal.write("\r" if before == [verdict.title()] else "\x1b[B")
                with suppress(AssertionError):
                    wait_for(lambda: choice() != before, "the key to act", timeout=2)
            return not choice()

        wait_for(press, "the dialog to close", explain=self.screen)

    def rows(self) -> list[dict]:
        return self.driver.rows(self.id)

    def escape(self) -> None:
        # Before the turn's first output, Esc would take the prompt back instead.
        wait_for(lambda: "held-" in self.screen().rpartition("HOLD ")[2], "output", explain=self.screen)
        super().escape()

    def _turn_is_over(self) -> bool:
        return super()._turn_is_over() and self.record().get("status") == "idle"

    def clear(self) -> None:
        """`/clear`, and a first turn in the new session that it makes."""
        self.prompt("/clear")
        wait_for(lambda: self.record().get("sessionId", self.id) != self.id, "/clear", explain=self.screen)
        self.turn()


class ClaudeDriver(TerminalDriver):
    provider = "claude_code_cli"
    install_name = program = "claude"
    provider_renames = False
    ready_text = "❯"
    busy_text = "esc to interrupt"
    mcp_config = ".claude.json"
    session_type = ClaudeSession

    def __init__(self, sandbox, model, config_dir: Path | None = None):
        """A driver with a `config_dir` starts its sessions there. The caller fills that folder."""
        super().__init__(sandbox, model)
        self.home = config_dir or sandbox.home / ".claude"
        self.env = {"CLAUDE_CONFIG_DIR": config_dir, "IS_SANDBOX": "1"}  # or root could not skip approvals

    def start_without_approvals(self, inbound: str | None = None) -> ClaudeSession:
        policy = {"crossSessionInbound": inbound} if inbound else {}
        settings = json.dumps({"skipDangerousModePermissionPrompt": True} | policy)
        return self.start(args=["--permission-mode", "bypassPermissions", "--settings", settings])

    def configure(self) -> None:
        self.sandbox.env |= {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        # Also in the settings, for a session that is resumed without this environment.
        names = [name for name in self.sandbox.env if name.startswith(("ANTHROPIC", "CLAUDE", "DISABLE"))]
        write_json(self.home / "settings.json", {"env": {name: self.sandbox.env[name] for name in names}})
        state = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY]}, "projects": {}}
        write_json(self.sandbox.home / ".claude.json", state)

    def trust(self, folder: Path) -> None:
        path = self.sandbox.home / ".claude.json"
        state = json.loads(path.read_text())
        if str(folder) not in state["projects"]:
            state["projects"][str(folder)] = {"hasTrustDialogAccepted": True}
            write_json(path, state)

    def wait_ready(self, session: ClaudeSession) -> None:
        super().wait_ready(session)
        wait_for(lambda: session.record().get("status") == "idle", "Claude to start", explain=session.screen)

    def resume_args(self, session_id: str) -> list[str]:
        return ["--resume", session_id]

    def rows(self, session_id: str) -> list[dict]:
        return [row for path in self.home.glob(f"projects/*/{session_id}.jsonl") for row in read_jsonl(path)]

    def stored_name(self, session_id: str) -> str | None:
        rows = self.rows(session_id)
        return next((row["customTitle"] for row in reversed(rows) if row["type"] == "custom-title"), None)

    def as_shown(self, body: str) -> str:
        # Claude does this itself, whether or not a message comes in an envelope.
        return body.replace("</cross-session-message>", "<\\/cross-session-message>")
