"""Names: what counts as the same one, and which rows a typed name means."""

import re
from collections.abc import Callable, Iterable, Mapping
from unicodedata import normalize

from msgspec import Struct

from axiowl.core.agents import LOCAL, Agent
from axiowl.core.errors import AxiOwlError
from axiowl.core.limits import NAME_CHARACTERS
from axiowl.core.text import one_line

_TIES_SHOWN = 25
_SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|ses_\w{20,}", re.IGNORECASE)

# A session, whichever of its provider's edges it is filed under: node, provider, session id.
SessionKey = tuple[str, str, str]


def name_key(name: str) -> str:
    name = one_line(name)
    return name.lower() if name.isascii() else normalize("NFC", normalize("NFD", name).casefold())


def looks_like_session_id(text: str) -> bool:
    return _SESSION_ID.fullmatch(text.strip()) is not None


def checked_name(typed: str) -> str:
    name = one_line(typed)
    if not name:
        raise AxiOwlError("a name cannot be empty; give one with at least one visible character")
    if len(name) > NAME_CHARACTERS:
        raise AxiOwlError(f"the name has {len(name)} characters; shorten it to at most {NAME_CHARACTERS}")
    return name


def split_far(typed: str) -> tuple[str, str]:
    """`name@node` as its name and its node. The name is empty if it has no such form."""
    name, _, node = typed.rpartition("@")
    return name.strip(), node.strip().lower()


class Match(Struct, frozen=True):
    best: tuple[Agent, ...] = ()  # more than one is a tie, which is never broken
    by_id: bool = False
    providers: tuple[str, ...] = ()  # of every row with that name, also those that lost
    nearest: tuple[str, ...] = ()

    @property
    def only(self) -> Agent | None:
        return self.best[0] if len(self.best) == 1 else None

    def describe_tie(self) -> str:
        def describe(agent: Agent) -> str:
            facts = (agent.provider, "live" if agent.live else "closed", agent.cwd)
            return f"{agent.address} ({', '.join(filter(None, facts))})"

        more = len(self.best) - _TIES_SHOWN
        rest = f"; `axiowl list agents` shows {more} more" if more > 0 else ""
        return "use one of these addresses: " + "; ".join(map(describe, self.best[:_TIES_SHOWN])) + rest

    def describe_nearest(self) -> str:
        listing = "run `axiowl list agents` to see who can be reached"
        return f"nearest names: {', '.join(self.nearest)}; {listing}" if self.nearest else listing


_Index = dict[str, list[str]]


def _enter(index: _Index, key: str, agent_id: str) -> None:
    index.setdefault(key, []).append(agent_id)


def _strike(index: _Index, key: str, agent_id: str) -> None:
    index[key].remove(agent_id)
    if not index[key]:
        del index[key]


class Directory:
    """The registry's rows, indexed."""

    def __init__(self, providers_by_edge: Mapping[str, str], agents: Iterable[Agent] = ()) -> None:
        self._providers_by_edge = providers_by_edge
        self.rows = {agent.agent_id: agent for agent in agents}
        self.live = {agent_id: agent for agent_id, agent in self.rows.items() if agent.live}
        self._by_session: _Index = {}
        self._by_name: _Index = {}
        self._by_former_name: _Index = {}
        for agent in self.rows.values():
            self._index(agent, _enter)

    def provider_of(self, edge: str) -> str:
        return self._providers_by_edge.get(edge, edge)

    def put(self, agent: Agent) -> None:
        if agent.agent_id in self.rows:
            self.remove(agent.agent_id)
        self.rows[agent.agent_id] = agent
        if agent.live:
            self.live[agent.agent_id] = agent
        self._index(agent, _enter)

    def remove(self, agent_id: str) -> None:
        self.live.pop(agent_id, None)
        self._index(self.rows.pop(agent_id), _strike)

    def _index(self, agent: Agent, change: Callable[[_Index, str, str], None]) -> None:
        change(self._by_session, agent.provider_session_id, agent.agent_id)
        change(self._by_name, name_key(agent.display_name), agent.agent_id)
        for alias in agent.aliases:
            change(self._by_name, name_key(alias), agent.agent_id)
        for name in agent.former_names:
            change(self._by_former_name, name_key(name), agent.agent_id)

    def at(self, node_id: str, edge: str, session_id: str) -> Agent | None:
        for agent_id in self._by_session.get(session_id, ()):
            agent = self.rows[agent_id]
            if agent.node_id == node_id and self.provider_of(agent.provider) == self.provider_of(edge):
                return agent
        return None

    def called(self, name: str, node_id: str | None = None) -> list[Agent]:
        """The rows with this display name or alias."""
        return self._visible(self._by_name.get(name_key(name), ()), node_id)

    def match(self, typed: str, node_id: str | None = None) -> Match:
        """Another node's agents answer only to `name@node`, or to a name that the user gave them here."""
        text = typed.strip()
        if not text:
            return Match()
        found = self._match_on(text, node_id)
        name, node = split_far(text)
        return found if found.best or not name or node_id else self._match_on(name, node)

    def _match_on(self, text: str, node_id: str | None) -> Match:
        # A far agent's session id may be just its name there, which must not outrank a name here.
        by_id = self._visible([text] if text in self.rows else (), node_id)
        if exact := by_id or self._visible(self._by_session.get(text, ()), node_id or LOCAL):
            return Match(_best(exact), by_id=True)
        # An address outranks a title that imitates it.
        slug, _, tag = text.lower().rpartition(":")
        if slug and (addressed := self._visible([tag] if tag in self.rows and len(tag) > 2 else (), node_id)):
            return Match(tuple(addressed), by_id=True)
        named = self.called(text, node_id) or self._visible(self._by_former_name.get(name_key(text), ()), node_id)
        named = [agent for agent in named if agent.node_id == LOCAL] or named  # a far one never stands in
        return Match(_best(named), providers=tuple({self.provider_of(agent.provider) for agent in named}))

    def _visible(self, agent_ids: Iterable[str], node_id: str | None) -> list[Agent]:
        agents = [self.rows[agent_id] for agent_id in dict.fromkeys(agent_ids)]
        if node_id:
            return [agent for agent in agents if agent.node_id == node_id]
        return [agent for agent in agents if agent.node_id == LOCAL or agent.source == "manual"]

    def exposed(self, names: Iterable[str]) -> list[Agent]:
        """The local rows that `--expose` means by these names."""
        meant = (agent for name in names for agent in (*self.match(name, LOCAL).best, *self.called(name, LOCAL)))
        return list({agent.agent_id: agent for agent in meant}.values())

    def only(self, agents: Iterable[Agent]) -> "Directory":
        return Directory(self._providers_by_edge, agents)

    def nearest(self, typed: str, count: int = 5) -> tuple[str, ...]:
        import difflib

        wanted = name_key(typed.partition("@")[0] or typed)
        pairs = {wanted[at : at + 2] for at in range(len(wanted) - 1)}
        # difflib is slow, so it sees only the names that share the most letter pairs.
        likely = sorted(self._by_name, key=lambda key: -sum(pair in key for pair in pairs))[:200]
        keys = difflib.get_close_matches(wanted, likely, count, 0.5) + [key for key in likely if wanted in key]
        agents = [self.rows[agent_id] for key in keys for agent_id in self._by_name[key][:count]]
        names = (each.display_name + ("" if each.node_id == LOCAL else f"@{each.node_id}") for each in agents)
        return tuple(dict.fromkeys(names))[:count]


def _best(agents: list[Agent]) -> tuple[Agent, ...]:
    def rank(agent: Agent) -> tuple[bool, bool, bool]:
        return agent.reachable, agent.enabled, agent.live

    top = max(map(rank, agents), default=None)
    return tuple(agent for agent in agents if rank(agent) == top)
