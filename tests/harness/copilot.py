"""The real GitHub Copilot terminal program."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import yaml

from tests.harness.direct import LISTEN, DirectSession
from tests.harness.driver import TerminalDriver, TerminalSession
from tests.harness.programs import cached, ensure_installed
from tests.harness.sandbox import Sandbox, write_json

OFFLINE = {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false"}
DIRECT_EXTENSION = """
import { joinSession } from "@github/copilot-sdk/extension";
const session = await joinSession({});
listen(session.sessionId, ({ text }) => session.send({ prompt: text, mode: "immediate" }));
"""


def _unpack(folder: Path) -> None:
    with Sandbox() as sandbox:
        command = [ensure_installed() / "copilot", "help"]
        assert sandbox.spawn(command, env=OFFLINE, stdout=subprocess.DEVNULL).wait() == 0
        shutil.move(sandbox.home / ".cache/copilot/pkg", folder)


class CopilotSession(DirectSession, TerminalSession):
    @property
    def direct_name(self) -> str:
        return self.id

    def escape(self) -> None:
        self.terminal.wait_text("esc esc interrupt")
        super().escape()
        self.terminal.wait_text("again")
        super().escape()


class CopilotDriver(TerminalDriver):
    provider = "copilot_cli"
    install_name = program = "copilot"
    ready_text = "❯"
    busy_text = " working"
    mcp_config = ".copilot/mcp-config.json"
    session_type = CopilotSession

    def __init__(self, sandbox, model, direct: bool = False):
        super().__init__(sandbox, model)
        self.direct = direct  # for `deliver_directly`

    @property
    def home(self) -> Path:
        return self.sandbox.home / ".copilot"

    def shows_busy(self, screen: str) -> bool:
        return super().shows_busy("\n".join(screen.split("\n")[-7:]))  # a tip higher up may speak of working

    def configure(self) -> None:
        self.sandbox.env |= {
            **OFFLINE,
            "COPILOT_PROVIDER_BASE_URL": f"{self.model.url}/v1",
            "COPILOT_MODEL": "m",
        }
        write_json(self.home / "config.json", {})
        # Spares unpacking 235 MB in every sandbox.
        (self.sandbox.home / ".cache/copilot").mkdir(parents=True)
        (self.sandbox.home / ".cache/copilot/pkg").symlink_to(cached("copilot", _unpack) / "pkg")
        if self.direct:
            write_json(self.home / "settings.json", {"enabledFeatureFlags": {"EXTENSIONS": True}})
            (self.home / "extensions/direct").mkdir(parents=True)
            (self.home / "extensions/direct/extension.mjs").write_text(LISTEN + DIRECT_EXTENSION)

    def trust(self, folder: Path) -> None:
        path = self.home / "config.json"
        config = json.loads(re.sub(r"(?m)^//.*", "", path.read_text()))  # Copilot heads it with comments
        if str(folder) not in (trusted := config.setdefault("trustedFolders", [])):
            trusted.append(str(folder))
            write_json(path, config)

    def resume_args(self, session_id: str) -> list[str]:
        return [f"--resume={session_id}"]

    def stored_name(self, session_id: str) -> str | None:
        workspace = self.home / "session-state" / session_id / "workspace.yaml"
        return (yaml.safe_load(workspace.read_text()) or {}).get("name")
