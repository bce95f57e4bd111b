"""The agent host reads Copilot CLI's settings, so it needs what Copilot CLI does, less the extension."""

from axiowl.providers.copilot.install import CopilotInstaller
from axiowl.providers.installer import Installer, Want
from axiowl.providers.vscode_copilot import HOST_FOLDER
from axiowl.providers.vscode_native import BUILDS, CODE_SERVER, data_folder, data_folders
from axiowl.providers.vscode_native.chats import reported_data_folders


class AgentHostInstaller(Installer):
    def wants(self) -> list[Want]:
        if not self._has_desktop():
            return []
        wants = CopilotInstaller(self.setup).wants()
        return [want for want in wants if want.path.name == "mcp-config.json" or want.path.parent.name == "hooks"]

    def after_install(self, changed: bool) -> list[str]:
        return [] if self._has_desktop() else ["There is nothing to add until desktop VS Code has been started once."]

    def _has_desktop(self) -> bool:
        """Only a desktop build opens its agent host to other programs."""
        place, layout = self.setup.place, self.setup.layout
        desktops = [data_folder(build, place) for build in BUILDS if build is not CODE_SERVER]
        hosts = [data / HOST_FOLDER for data in (*data_folders(place), *reported_data_folders(layout))]
        return any(folder.is_dir() for folder in (*desktops, *hosts))

    def restart_reason(self) -> str:
        return "it gets messages, but cannot send or reply until VS Code is restarted"


INSTALLER = AgentHostInstaller
