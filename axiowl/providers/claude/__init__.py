"""Claude Code."""

from pathlib import Path

from axiowl.core.hosts import Place
from axiowl.providers.spec import Provider, user_home

EDGE_NAME = "claude_code_cli"


def claude_home(place: Place) -> Path:
    return Path(place.env.get("CLAUDE_CONFIG_DIR") or user_home(place) / ".claude")


PROVIDER = Provider(
    name="claude",
    title="Claude Code",
    edges={EDGE_NAME: "mcp__axiowl__axiowl_send_message"},
    homes=lambda place: [claude_home(place)],
    hosts=lambda call: call.client_name == "claude-code" or "claudecode/toolUseId" in call.meta,
    other_names=("claude_code",),
    programs=("claude",),
    variables=(
        "CLAUDE_CONFIG_DIR",
        "ANTHROPIC_BASE_URL",
        "ANTHROPIC_MODEL",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "AWS_PROFILE",
        "AWS_REGION",
        "ANTHROPIC_VERTEX_PROJECT_ID",
        "CLOUD_ML_REGION",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
        "DISABLE_TELEMETRY",
    ),
    secret_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    session_variables=("CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING_SOCKET"),
    verified="Claude Code 2.1.358",
)
