"""What OpenCode needs: two plugins. One of them adds the MCP entry as OpenCode starts."""

from contextlib import suppress
from pathlib import Path

from axiowl.core.visible import OPENING
from axiowl.providers.bridge import TOOL_TIMEOUT_MS, client_source
from axiowl.providers.installer import SERVER_NAME, TOOL_NAMES, Installer, Item, OwnFile, Want
from axiowl.providers.opencode import config_folder
from axiowl.providers.spec import user_home

# With any plugin present, OpenCode shows a blank screen until it has fetched its plugin package into each of its
# folders: for 70 s when offline. Ours need no package, and this lock file says that there is nothing to fetch.
PLACEHOLDER = '{"name":"axiowl-placeholder","packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}\n'
_LOCK, _MODULES = "package-lock.json", "node_modules"
# OpenCode's window reads every file as an ES module, whatever its name.
_AS_MODULE = b"""import { createRequire } from "node:module";
const require = createRequire(import.meta.url);
const module = {};
%b
export default module.exports;
"""
_HERE = Path(__file__).parent


class OpenCodeInstaller(Installer):
    def wants(self) -> list[Want]:
        config = config_folder(self.setup.place)
        client = client_source(
            self.setup, tools=TOOL_NAMES, timeout=TOOL_TIMEOUT_MS, placeholder=PLACEHOLDER, opening=OPENING
        )
        return [
            OwnFile(config / SERVER_NAME / "bridge.mjs", _AS_MODULE % client),
            OwnFile(config / SERVER_NAME / "window.mjs", (_HERE / "window.mjs").read_bytes()),
            OwnFile(config / "plugins" / f"{SERVER_NAME}.js", (_HERE / "plugin.js").read_bytes()),
            Item(config / "tui.json", ("plugin",), f"./{SERVER_NAME}/window.mjs"),
        ]

    def after_install(self, changed: bool) -> list[str]:
        """The placeholder is no want, because OpenCode is free to replace it."""
        for folder in self._package_folders():
            scripts = [*folder.glob("plugin*/*.[jt]s"), *folder.glob("tool*/*.[jt]s")]
            is_needed_by_others = any(script.name != f"{SERVER_NAME}.js" for script in scripts)
            if not is_needed_by_others and not (folder / _LOCK).exists():
                (folder / _MODULES).mkdir(exist_ok=True)
                (folder / _LOCK).write_bytes(PLACEHOLDER.encode())
        return []

    def after_uninstall(self, changed: bool) -> list[str]:
        for folder in self._package_folders():
            with suppress(OSError):  # no lock file, or packages that are not ours
                if (folder / _LOCK).read_bytes() == PLACEHOLDER.encode():
                    (folder / _LOCK).unlink()
                    (folder / _MODULES).rmdir()
        return []

    def _package_folders(self) -> list[Path]:
        place = self.setup.place
        folders = [config_folder(place), user_home(place) / ".opencode"]
        if chosen := place.env.get("OPENCODE_CONFIG_DIR"):
            folders.append(Path(chosen))
        return [folder for folder in folders if folder.is_dir()]

    def restart_reason(self) -> str:
        return "it cannot send, and messages to it and to closed OpenCode sessions wait, until then"


INSTALLER = OpenCodeInstaller
