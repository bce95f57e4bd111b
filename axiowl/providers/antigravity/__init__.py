"""Antigravity."""

from axiowl.providers.spec import Provider, user_home

PROVIDER = Provider(
    name="antigravity",
    title="Antigravity",
    edges={"antigravity": "axiowl_send_message", "antigravity_cli": "axiowl_send_message"},
    homes=lambda place: [user_home(place) / ".gemini/config"],
    programs=("agy",),
)
