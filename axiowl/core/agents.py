"""Who can send and receive: sessions as providers report them, and the registry's rows."""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

LOCAL = "local"
MAILBOX = "mailbox"
REMOTE = "remote"
ME = "me"

# "guarded" runs under approvals or a sandbox, "unrestricted" under neither, "" does not show.
Permissions = Literal["", "guarded", "unrestricted"]
Source = Literal["builtin", "manual", "discovery", "host"]


class Session(Struct, frozen=True, omit_defaults=True, gc=False):
    """What an edge knows about one session."""

    provider: str  # the edge's name
    session_id: str
    title: str = ""  # empty if it has none: the registry then makes a readable name
    cwd: str = ""
    live: bool = False
    problem: str = ""  # why nothing can ever be sent to it, such as a vanished folder
    permissions: Permissions = ""
    node_id: str = LOCAL


class Findings(Struct, frozen=True):
    """One discovery pass of one provider."""

    sessions: list[Session]
    problems: tuple[str, ...] = ()  # what could not be read; the rest is still good
    nodes: tuple[str, ...] = (LOCAL,)  # where the list is complete, so that absence means something


class Caller(Struct, frozen=True):
    """The session behind an MCP call, as its host identifies it."""

    session: Session
    source: str  # what the identity was read from, such as "_meta.threadId"
    person_spoke_at: float = 0.0  # when a person last typed a prompt there, in Unix time


class Agent(Struct, frozen=True, array_like=True, gc=False):
    """It is stored in this order, so a new field goes last and has a default."""

    agent_id: str
    display_name: str
    provider: str
    provider_session_id: str
    node_id: str = LOCAL
    enabled: bool = True
    sendable: bool = True
    source: Source = "discovery"
    first_seen_at: float = 0.0
    last_seen_at: float = 0.0
    last_verified_at: float = 0.0
    last_error: str = ""
    live: bool = False
    cwd: str = ""
    permissions: Permissions = ""
    named_by_user: bool = False
    aliases: tuple[str, ...] = ()  # set by the user
    former_names: tuple[str, ...] = ()  # left behind by renames

    @property
    def all_aliases(self) -> tuple[str, ...]:
        return self.aliases + self.former_names

    @property
    def address(self) -> str:
        """Unique and lasting: only the id after the colon is looked up, so it outlives a rename."""
        if self.agent_id == ME:
            return ME
        return f"{_slug(self.display_name)}:{self.agent_id}" + ("" if self.node_id == LOCAL else f"@{self.node_id}")

    @property
    def reachable(self) -> bool:
        return self.enabled and self.sendable


class Node(Struct, frozen=True):
    """Another machine."""

    node_id: str
    host: str = ""  # empty for a node that only ever connects to us
    user: str = ""
    key: str = ""
    port: int = 0
    program: str = ""  # where its `axiowl` is
    exposes: tuple[str, ...] = ()  # our agents that it may see and reach; empty means all


_WORD = re.compile(r"\w+")


@lru_cache(256)
def _slug(name: str) -> str:
    return "-".join(_WORD.findall(name.lower()))[:32].rstrip("-") or "agent"
