"""VS Code chat."""

from axiowl.providers.spec import Provider, user_home

PROVIDER = Provider(
    name="vscode_native",
    title="VS Code chat",
    edges={"vscode_native": "mcp_axiowl_axiowl_send_message"},
    homes=lambda place: [user_home(place) / ".config/Code"],
    programs=("code",),
)
