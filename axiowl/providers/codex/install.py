"""AxiOwl's entry in Codex's `config.toml`."""

from typing import Any

import anyio

from axiowl.core.errors import AxiOwlError
from axiowl.providers.codex.home import Home
from axiowl.providers.codex.rpc import DaemonServer
from axiowl.providers.installer import SERVER_NAME, TOOL_NAMES, Installer, Value, Want

_TOOL_SECONDS = 330  # `axiowl_ask` waits for up to 300


class CodexInstaller(Installer):
    _all_reloaded = False

    def wants(self) -> list[Want]:
        entry: dict[str, Any] = {
            "command": self.setup.executable,
            "args": ["mcp-server"],
            "tool_timeout_sec": _TOOL_SECONDS,
        }
        if self.setup.env:
            entry["env"] = self.setup.env
        entry["tools"] = {tool: {"approval_mode": "approve"} for tool in TOOL_NAMES}
        return [Value(Home(self.setup.place).config, ("mcp_servers", SERVER_NAME), entry)]

    def after_install(self, changed: bool) -> list[str]:
        if changed and self._reload():
            return ["Sessions open in Codex's daemon have the tools from their next turn."]
        return []

    def after_uninstall(self, changed: bool) -> list[str]:
        if changed:
            self._reload()
        return []

    def restart_reason(self) -> str | None:
        if self._all_reloaded:
            return None
        return "one in the desktop app, the IDE or `codex --no-daemon` receives, but cannot send or reply until then"

    def _reload(self) -> bool:
        home = Home(self.setup.place)
        reloaded = anyio.run(_reload_daemon, home)
        self._all_reloaded = home.held() <= reloaded
        return bool(reloaded)


async def _reload_daemon(home: Home) -> set[str]:
    """Returns the threads that now follow the file."""
    if not await home.daemon_has_had_a_client():
        return set()
    async with anyio.create_task_group() as tasks:
        try:
            server = await DaemonServer.open(home, tasks)
            try:
                await server.call("config/mcpServer/reload")
                return set(await server.every("thread/loaded/list"))
            finally:
                await server.close()
        except (AxiOwlError, TimeoutError):
            pass
    return set()


INSTALLER = CodexInstaller
