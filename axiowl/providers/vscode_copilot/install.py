"""The agent host reads Copilot CLI's settings, so it needs what Copilot CLI does, less the extension."""

from axiowl.providers.copilot.install import CopilotInstaller
from axiowl.providers.installer import Installer, Want


class AgentHostInstaller(Installer):
    def wants(self) -> list[Want]:
        wants = CopilotInstaller(self.setup).wants()
        return [want for want in wants if want.path.name == "mcp-config.json" or want.path.parent.name == "hooks"]

    def restart_reason(self) -> str:
        return "it gets messages, but cannot send or reply until VS Code is restarted"


INSTALLER = AgentHostInstaller
