"""What Cursor needs: the MCP server, the hooks, and leave to call our own tools."""

from pathlib import Path

from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Check
from axiowl.providers.cursor import config_folder, cursor_home
from axiowl.providers.hooked import HOOK_TIMEOUT
from axiowl.providers.installer import SERVER_NAME, TOOL_NAMES, Installer, Item, Value, Want
from axiowl.providers.records import json_object
from axiowl.system.hooking import shell_command

# Cursor strips comments from hooks.json without regard to quotes, then drops the whole file in silence.
_COMMENT_MARKS = ("//", "/*")


class CursorInstaller(Installer):
    @property
    def _hooks_file(self) -> Path:
        return cursor_home(self.setup.place) / "hooks.json"

    def wants(self) -> list[Want]:
        setup = self.setup
        server = {"command": setup.executable, "args": ["mcp-server"]} | ({"env": setup.env} if setup.env else {})
        wants: list[Want] = [
            Value(cursor_home(setup.place) / "mcp.json", ("mcpServers", SERVER_NAME), server),
            Value(self._hooks_file, ("version",), 1, only_if_absent=True),
        ]
        wants += [Item(self._hooks_file, ("hooks", event), entry) for event, entry in self._hooks().items()]
        if setup.place.program:
            settings = config_folder(setup.place) / "cli-config.json"
            wants += [Item(settings, ("permissions", "allow"), f"Mcp({SERVER_NAME}:{tool})") for tool in TOOL_NAMES]
        return wants

    def _hooks(self) -> dict[str, dict[str, object]]:
        command = shell_command([self.setup.executable, "hook", "cursor"], self.setup.env, on_windows="powershell")
        if any(mark in command for mark in _COMMENT_MARKS):
            raise AxiOwlError(
                f"Cursor would ignore all of hooks.json, because `{command}` holds // or /*; "
                "move AxiOwl and its state folder to paths without them"
            )
        entry: dict[str, object] = {"command": command, "timeout": HOOK_TIMEOUT}
        stop = entry | {"loop_limit": None}  # AxiOwl's own loop guard counts instead
        if park := self.setup.settings.park_hook_seconds:
            stop |= {"command": f"{command} park {park}", "timeout": HOOK_TIMEOUT + park}
        plain = dict.fromkeys(("sessionStart", "sessionEnd", "beforeSubmitPrompt", "postToolUse"), entry)
        return plain | {"preToolUse": entry | {"matcher": "^MCP:axiowl_"}, "stop": stop}

    def after_install(self, changed: bool) -> list[str]:
        notes = ["An idle Cursor chat gets its mail in its next turn, unless Cursor's Desktop Bridge is on."]
        if self.setup.place.program:
            notes.append(f"Approve the server once for the terminal program: cursor-agent mcp enable {SERVER_NAME}")
        return notes if changed else []

    def checks(self) -> list[Check]:
        try:
            content = self._hooks_file.read_bytes()
        except OSError:
            return []  # a missing file is reported with the wants
        # A file with real comments is not plain JSON, so in one that is, a mark can only be inside a string.
        hazard = bool(json_object(content)) and b"//" in content
        detail = "a string in it holds //, so Cursor ignores every hook" if hazard else "no string in it holds //"
        return [Check("hooks.json", not hazard, detail, f"remove the // from {self._hooks_file}" if hazard else "")]


INSTALLER = CursorInstaller
