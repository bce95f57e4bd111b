"""Every provider. An MCP call is offered to them in this order."""

from importlib import import_module

from axiowl.core.agents import MAILBOX
from axiowl.core.errors import AxiOwlError
from axiowl.providers.spec import Provider

_FOLDERS = (
    "codex",
    "claude",
    "opencode",
    "vscode_native",
    "vscode_copilot",
    "copilot",
    "cursor",
    "antigravity",
    "remote",
)

PROVIDERS: dict[str, Provider] = {name: import_module(f"{__package__}.{name}").PROVIDER for name in _FOLDERS}
BY_EDGE = {edge: provider for provider in PROVIDERS.values() for edge in provider.edges}
EDGE_NAMES = (*BY_EDGE, MAILBOX)


def providers_called(word: str) -> list[Provider]:
    """By a provider's name, another name for it, or one of its edges."""
    wanted = word.strip().lower().replace("-", "_")
    found = [each for each in PROVIDERS.values() if wanted in (each.name, *each.other_names, *each.edges)]
    if not found:
        raise AxiOwlError(f"no provider is called {word!r}; use one of: {', '.join(PROVIDERS).replace('_', '-')}")
    return found
