"""OpenCode."""

from pathlib import Path

from axiowl.core.hosts import Place
from axiowl.providers.spec import Provider, user_home

EDGE_NAME = "opencode_cli"


def config_folder(place: Place) -> Path:
    return Path(place.env.get("XDG_CONFIG_HOME") or user_home(place) / ".config", "opencode")


def data_folder(place: Place) -> Path:
    return Path(place.env.get("XDG_DATA_HOME") or user_home(place) / ".local" / "share", "opencode")


def database_file(place: Place) -> Path:
    return data_folder(place) / (place.env.get("OPENCODE_DB") or "opencode.db")


PROVIDER = Provider(
    name="opencode",
    title="OpenCode",
    edges={EDGE_NAME: "axiowl_axiowl_send_message"},
    homes=lambda place: [data_folder(place), config_folder(place)],
    hosts=lambda call: call.client_name == "opencode",
    programs=("opencode",),
    variables=(
        "OPENCODE_CONFIG",
        "OPENCODE_CONFIG_DIR",
        "OPENCODE_DB",
        "OPENCODE_DISABLE_AUTOUPDATE",
        "OPENCODE_DISABLE_MODELS_FETCH",
        "OPENCODE_DISABLE_PROJECT_CONFIG",
        "OPENCODE_PERMISSION",
    ),
    secret_variables=(
        "OPENCODE_CONFIG_CONTENT",
        "OPENCODE_API_KEY",
        "ANTHROPIC_API_KEY",
        "GEMINI_API_KEY",
        "GOOGLE_GENERATIVE_AI_API_KEY",
        "OPENAI_API_KEY",
        "OPENROUTER_API_KEY",
    ),
    verified="OpenCode 1.19.5",
)
