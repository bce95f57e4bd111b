"""Codex: the terminal, the desktop app and the IDE extension."""

from pathlib import Path

from axiowl.core.hosts import Place
from axiowl.providers.spec import Provider, user_home

_TOOL = "mcp__axiowl__axiowl_send_message"


def codex_home(place: Place) -> Path:
    return Path(place.env.get("CODEX_HOME") or user_home(place) / ".codex")


PROVIDER = Provider(
    name="codex",
    title="Codex",
    edges={"codex_cli": _TOOL, "codex": _TOOL},
    homes=lambda place: [codex_home(place)],
    hosts=lambda call: "threadId" in call.meta or call.client_name == "codex-mcp-client",
    programs=("codex",),
    variables=("CODEX_HOME", "CODEX_SQLITE_HOME"),
    secret_variables=("OPENAI_API_KEY", "CODEX_API_KEY"),
    session_variables=("CODEX_THREAD_ID",),
    verified="Codex CLI 0.177.4",
)
