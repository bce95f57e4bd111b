"""Copilot CLI."""

from axiowl.providers.spec import Provider, user_home

PROVIDER = Provider(
    name="copilot",
    title="Copilot CLI",
    edges={"copilot_cli": "axiowl-axiowl_send_message"},
    homes=lambda place: [user_home(place) / ".copilot"],
    programs=("copilot",),
)
