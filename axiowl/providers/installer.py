"""What a provider wants in its configuration. `axiowl install` applies, checks and undoes it."""

from pathlib import Path
from typing import Any, NamedTuple

from axiowl.core.hosts import Check, Place
from axiowl.core.settings import Settings
from axiowl.system.paths import Layout

SERVER_NAME = "axiowl"
TOOL_NAMES = (
    "axiowl_send_message",
    "axiowl_ask",
    "axiowl_list_agents",
    "axiowl_whoami",
    "axiowl_get_receipt",
    "axiowl_read_inbox",
)


class Setup(NamedTuple):
    layout: Layout
    place: Place
    executable: str  # this `axiowl`, absolute
    env: dict[str, str]  # what it needs to find this state root under a filtered environment; often nothing
    settings: Settings = Settings()


class OwnFile(NamedTuple):
    """A file that is wholly ours."""

    path: Path
    content: bytes


class Value(NamedTuple):
    """A value in someone else's JSON (comments allowed) or TOML file. Uninstalling restores the old one."""

    path: Path
    keys: tuple[str, ...]
    value: Any
    only_if_absent: bool = False


class Item(NamedTuple):
    """One item of a list in someone else's JSON file."""

    path: Path
    keys: tuple[str, ...]
    item: Any


Want = OwnFile | Value | Item


class Installer:
    """Runs in the command's own process. An `AxiOwlError` fails this provider and no other."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    def wants(self) -> list[Want]:
        raise NotImplementedError

    def after_install(self, changed: bool) -> list[str]:
        """Whatever files cannot do. Not called in a dry run. Returns notes for the user."""
        return []

    def after_uninstall(self, changed: bool) -> list[str]:
        return []

    def restart_reason(self) -> str | None:
        """What a session that was open before the install lacks until it is restarted; None if nothing."""
        return "it cannot send or reply until then"

    def checks(self) -> list[Check]:
        """For `doctor`, beyond the program's version and the wants."""
        return []
