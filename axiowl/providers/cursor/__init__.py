"""Cursor: the editor's chats and those of its terminal program."""

from pathlib import Path

from axiowl.core.hosts import Place
from axiowl.providers.spec import Provider, user_home

EDITOR, TERMINAL = "cursor", "cursor_cli"
TICKET = "axiowlTicket"  # the argument that our hook adds to a call of our tools


def cursor_home(place: Place) -> Path:
    return user_home(place) / ".cursor"


def config_folder(place: Place) -> Path:
    """The terminal program's settings and chats."""
    if chosen := place.env.get("CURSOR_CONFIG_DIR"):
        return Path(chosen)
    return Path(xdg, "cursor") if (xdg := place.env.get("XDG_CONFIG_HOME")) else cursor_home(place)


def editor_folder(place: Place) -> Path:
    from axiowl.system.app_folders import settings_folder

    return settings_folder(user_home(place), place.env) / "Cursor/User"


PROVIDER = Provider(
    name="cursor",
    title="Cursor",
    edges={EDITOR: "axiowl_send_message", TERMINAL: "axiowl_send_message"},
    homes=lambda place: [cursor_home(place), config_folder(place), editor_folder(place)],
    hosts=lambda call: call.client_name.lower().startswith("cursor") or TICKET in call.stamps,
    other_names=("cursor_agent",),
    programs=("cursor-agent",),  # it is also linked as `agent`, a name that any program may have
    variables=("CURSOR_CONFIG_DIR", "CURSOR_DATA_DIR", "CURSOR_DESKTOP_BRIDGE_DIR"),
    secret_variables=("CURSOR_API_KEY",),
    session_variables=("CURSOR_CONVERSATION_ID", "CURSOR_INVOKED_AS"),
    verified="its documentation only; not verified against the real program",
)
