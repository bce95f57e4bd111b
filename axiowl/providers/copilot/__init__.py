"""GitHub Copilot CLI."""

from pathlib import Path

from axiowl.core.hosts import Place
from axiowl.providers.spec import Provider, user_home

EDGE_NAME = "copilot_cli"
SESSION_VARIABLE = "COPILOT_AGENT_SESSION_ID"


def copilot_home(place: Place) -> Path:
    return Path(place.env.get("COPILOT_HOME") or user_home(place) / ".copilot")


PROVIDER = Provider(
    name="copilot",
    title="Copilot CLI",
    edges={EDGE_NAME: "axiowl-axiowl_send_message"},
    homes=lambda place: [copilot_home(place)],
    # Not the variable: another agent that was started from Copilot's shell inherits it.
    hosts=lambda call: call.client_name == "copilot-cli",
    programs=("copilot",),
    # COPILOT_ALLOW_ALL is left out, so that a resumed session never runs with approvals off.
    variables=(
        "COPILOT_HOME",
        "COPILOT_AUTO_UPDATE",
        "COPILOT_GH_HOST",
        "COPILOT_MODEL",
        "COPILOT_OFFLINE",
        "COPILOT_PROVIDER_AZURE_API_VERSION",
        "COPILOT_PROVIDER_BASE_URL",
        "COPILOT_PROVIDER_MAX_OUTPUT_TOKENS",
        "COPILOT_PROVIDER_MAX_PROMPT_TOKENS",
        "COPILOT_PROVIDER_MODEL_ID",
        "COPILOT_PROVIDER_TRANSPORT",
        "COPILOT_PROVIDER_TYPE",
        "COPILOT_PROVIDER_WIRE_API",
        "COPILOT_PROVIDER_WIRE_MODEL",
        "GH_HOST",
    ),
    secret_variables=(
        "COPILOT_GITHUB_TOKEN",
        "COPILOT_PROVIDER_API_KEY",
        "COPILOT_PROVIDER_API_KEY_COMMAND",
        "COPILOT_PROVIDER_BEARER_TOKEN",
        "COPILOT_PROVIDER_HEADERS",
        "GH_TOKEN",
        "GITHUB_TOKEN",
    ),
    session_variables=(SESSION_VARIABLE,),
    shares_home=True,  # with VS Code's agent host
    verified="Copilot CLI 1.0.102",
)
