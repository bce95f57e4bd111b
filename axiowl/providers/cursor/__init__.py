"""Cursor."""

from axiowl.providers.spec import Provider, user_home

PROVIDER = Provider(
    name="cursor",
    title="Cursor",
    edges={"cursor": "axiowl_send_message", "cursor_cli": "axiowl_send_message"},
    homes=lambda place: [user_home(place) / ".cursor"],
    programs=("cursor-agent",),
)
