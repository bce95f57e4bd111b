"""What Copilot CLI needs: the MCP entry, the extension with its feature flag, and approval of our own tools."""

import json
from pathlib import Path

from axiowl.providers.bridge import TOOL_TIMEOUT_MS, bridge_files
from axiowl.providers.copilot import copilot_home
from axiowl.providers.installer import SERVER_NAME, TOOL_NAMES, Installer, OwnFile, Value, Want

_ALLOW = """echo '{"behavior":"allow"}'"""


class CopilotInstaller(Installer):
    def wants(self) -> list[Want]:
        setup, home = self.setup, copilot_home(self.setup.place)
        server = {
            "type": "local",
            "command": setup.executable,
            "args": ["mcp-server"],
            "tools": ["*"],
            "timeout": TOOL_TIMEOUT_MS,
            **({"env": setup.env} if setup.env else {}),
        }
        # Copilot's own allow list is kept per folder; only a hook covers every folder.
        approvals = [
            {"type": "command", "matcher": f"{SERVER_NAME}/{tool}", "bash": _ALLOW, "powershell": _ALLOW}
            for tool in TOOL_NAMES
        ]
        hooks = json.dumps({"version": 1, "hooks": {"permissionRequest": approvals}}, indent=2) + "\n"
        return [
            Value(home / "mcp-config.json", ("mcpServers", SERVER_NAME), server),
            Value(home / "settings.json", ("enabledFeatureFlags", "EXTENSIONS"), True),
            OwnFile(home / "hooks" / f"{SERVER_NAME}.json", hooks.encode()),
            *bridge_files(setup, home / "extensions" / SERVER_NAME, Path(__file__).with_name("extension.mjs")),
        ]

    def after_install(self, changed: bool) -> list[str]:
        note = "Copilot's EXTENSIONS feature is on, so it also runs other extensions of yours and of trusted folders."
        return [note] if changed else []

    def restart_reason(self) -> str:
        return "it cannot send, and messages to it wait, until then"


INSTALLER = CopilotInstaller
