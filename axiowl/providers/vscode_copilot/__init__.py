"""VS Code agent host."""

from axiowl.providers.spec import Provider, user_home

PROVIDER = Provider(
    name="vscode_copilot",
    title="VS Code agent host",
    edges={"vscode_copilot_backed": "axiowl-axiowl_send_message"},
    homes=lambda place: [user_home(place) / ".config/Code/agent-host"],
    programs=(),
)
