"""What Antigravity needs. One MCP entry and one key of hooks serve the app, the IDE and `agy`."""

import json
from contextlib import suppress

from axiowl.core.hosts import Place
from axiowl.providers.antigravity import APP_FOLDER, TERMINAL_FOLDER, gemini_home
from axiowl.providers.hooked import HOOK_TIMEOUT
from axiowl.providers.installer import SERVER_NAME, TOOL_NAMES, Installer, Item, OwnFile, Value, Want
from axiowl.providers.records import json_object
from axiowl.system.hooking import shell_command, with_variables

ATTACH = "axiowl hook antigravity attach"
_EVENTS = ("PreInvocation", "Stop")  # never PreToolUse: a slow or silent one fails the tool call


def attach_command(place: Place) -> str:
    """Spelled like the installed hook, since the agent's shell may not find this AxiOwl by name."""
    with suppress(OSError, LookupError, TypeError):
        hooks = json_object((gemini_home(place) / "config/hooks.json").read_bytes())
        return str(hooks[SERVER_NAME]["Stop"][0]["command"]).removesuffix("Stop") + "attach"
    return ATTACH


class AntigravityInstaller(Installer):
    def wants(self) -> list[Want]:
        setup, home = self.setup, gemini_home(self.setup.place)
        hook = [setup.executable, "hook", "antigravity"]
        start = shell_command(hook, setup.env, on_windows="cmd")
        hooks = {
            event: [{"type": "command", "command": f"{start} {event}", "timeout": HOOK_TIMEOUT}] for event in _EVENTS
        }
        server = {"command": setup.executable, "args": ["mcp-server"]} | ({"env": setup.env} if setup.env else {})
        program, *arguments = with_variables([*hook, "sidecar"], setup.env)
        sidecar = {
            "command": program,
            "args": arguments,
            "restart_policy": "always",
            "display_name": "AxiOwl",
            "description": "Wakes a conversation when another agent writes to it",
        }
        wants: list[Want] = [
            Value(home / "config/mcp_config.json", ("mcpServers", SERVER_NAME), server),
            Value(home / "config/hooks.json", (SERVER_NAME,), hooks),
            OwnFile(home / "config/sidecars" / SERVER_NAME / "sidecar.json", json.dumps(sidecar, indent=2).encode()),
        ]
        older = home / APP_FOLDER / "mcp_config.json"  # what IDE 1.x reads
        if older.is_file() and not older.is_symlink():
            wants.append(Value(older, ("mcpServers", SERVER_NAME), server))
        if setup.place.program:
            settings = home / TERMINAL_FOLDER / "settings.json"
            wants += [Item(settings, ("permissions", "allow"), f"mcp({SERVER_NAME}/{tool})") for tool in TOOL_NAMES]
        return wants

    def after_install(self, changed: bool) -> list[str]:
        notes = ["To let messages wake idle conversations in the app, enable AxiOwl on its Automations page."]
        if self.setup.place.program:
            notes.append(f"Each `agy` asks once to run `{ATTACH}`; allow it, so that it can be woken.")
        return notes if changed else []


INSTALLER = AntigravityInstaller
