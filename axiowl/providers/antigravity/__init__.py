"""Antigravity: the desktop app, the IDE and the terminal program `agy`."""

from pathlib import Path

from axiowl.core.hosts import Place
from axiowl.providers.spec import Provider, user_home

APP, TERMINAL = "antigravity", "antigravity_cli"
META = "antigravity.google/"  # how its keys in an MCP call's `_meta` begin
APP_FOLDER, IDE_FOLDER, TERMINAL_FOLDER = "antigravity", "antigravity-ide", "antigravity-cli"


def gemini_home(place: Place) -> Path:
    return user_home(place) / ".gemini"


def data_folders(place: Place) -> list[Path]:
    return [gemini_home(place) / name for name in (APP_FOLDER, IDE_FOLDER, TERMINAL_FOLDER)]


def edge_of(path: Path) -> str:
    """The surface of a file, which only the data folder that it lies in tells."""
    return TERMINAL if TERMINAL_FOLDER in path.parts else APP


PROVIDER = Provider(
    name="antigravity",
    title="Antigravity",
    edges={APP: "axiowl_send_message", TERMINAL: "axiowl_send_message"},
    homes=data_folders,
    hosts=lambda call: call.client_name == "antigravity-client" or f"{META}conversation_id" in call.meta,
    other_names=("agy",),
    programs=("agy",),
    variables=("AGY_CLI_DISABLE_AUTO_UPDATE",),
    session_variables=("ANTIGRAVITY_CONVERSATION_ID",),
    verified="its documentation only; not verified against the real program",
)
