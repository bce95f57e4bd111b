"""OpenCode."""

from axiowl.providers.spec import Provider, user_home

PROVIDER = Provider(
    name="opencode",
    title="OpenCode",
    edges={"opencode_cli": "axiowl_axiowl_send_message"},
    homes=lambda place: [user_home(place) / ".local/share/opencode"],
    programs=("opencode",),
)
