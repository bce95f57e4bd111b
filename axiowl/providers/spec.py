"""What the service knows about a provider without starting its edge."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from axiowl.core.hosts import HostCall, Place


class Provider(NamedTuple):
    """A provider's folder defines one as `PROVIDER`, in an `__init__.py` that imports next to nothing.

    The folder also has `edge.py` with `EDGE`, a subclass of `Edge`, and `install.py` with `INSTALLER`,
    a subclass of `Installer`.
    """

    name: str  # its folder, its child process, and the argument of `install` and `discover`
    title: str
    # The values of a row's `provider` that it serves, each with `axiowl_send_message` as its model sees it.
    # With no tool name, the edge is given the body as sent.
    edges: Mapping[str, str]
    homes: Callable[[Place], list[Path]]  # it counts as present when one of these exists
    hosts: Callable[[HostCall], bool] = lambda _: False  # whether this MCP call may come from its program
    other_names: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()  # looked for on PATH, in order
    variables: tuple[str, ...] = ()  # its settings: recorded on disk, and passed to its program
    secret_variables: tuple[str, ...] = ()  # passed to its program, but kept in memory only
    session_variables: tuple[str, ...] = ()  # set inside its sessions: shown to `identify`, never passed on
    verified: str = ""  # against what, such as "Codex CLI 0.177.4"; see docs/providers.md
    window: int = 1  # unanswered attempts per target; above 1, the edge keeps them in order
    is_local: bool = True
    shares_home: bool = False  # another program makes its folder too, so only its program shows it installed

    def is_present(self, place: Place) -> bool:
        return not self.is_local or any(home.exists() for home in self.homes(place))


def user_home(place: Place) -> Path:
    return Path(place.env.get("USERPROFILE") or place.env.get("HOME") or Path.home())
