"""The MCP entry, and an allow rule for each of AxiOwl's own tools. Receiving needs neither."""

from pathlib import Path

from axiowl.core.hosts import Check
from axiowl.providers.claude import claude_home
from axiowl.providers.installer import SERVER_NAME, TOOL_NAMES, Installer, Item, Value, Want
from axiowl.providers.records import json_object
from axiowl.providers.spec import user_home


class ClaudeInstaller(Installer):
    @property
    def _settings(self) -> Path:
        return claude_home(self.setup.place) / "settings.json"

    def wants(self) -> list[Want]:
        place = self.setup.place
        state = Path(place.env.get("CLAUDE_CONFIG_DIR") or user_home(place), ".claude.json")
        server = {"type": "stdio", "command": self.setup.executable, "args": ["mcp-server"], "env": self.setup.env}
        rules = [Item(self._settings, ("permissions", "allow"), f"mcp__{SERVER_NAME}__{tool}") for tool in TOOL_NAMES]
        return [Value(state, ("mcpServers", SERVER_NAME), server), *rules]

    def restart_reason(self) -> str:
        return "it receives messages already, but cannot send or reply until then"

    def checks(self) -> list[Check]:
        try:
            policy = json_object(self._settings.read_bytes()).get("crossSessionInbound")
        except OSError:
            return []
        if policy not in ("hold", "refuse"):
            return []
        detail = f'"crossSessionInbound" is "{policy}", so Claude Code will {policy} every message'
        return [Check("inbound messages", policy == "hold", detail, f"remove that setting from {self._settings}")]


INSTALLER = ClaudeInstaller
