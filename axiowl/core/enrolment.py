"""How rows are made and changed. Nothing that discovery finds overwrites what the user set."""

import hashlib
import re

from msgspec.structs import replace

from axiowl.core.agents import LOCAL, MAILBOX, ME, REMOTE, Agent, Node, Session, Source
from axiowl.core.errors import AxiOwlError
from axiowl.core.limits import LABEL_CHARACTERS, NAME_CHARACTERS
from axiowl.core.names import Directory, checked_name, looks_like_session_id, name_key
from axiowl.core.requests import NewAgent
from axiowl.core.text import one_line

_FORMER_NAMES = 8
_VERIFIED_FOR_SECONDS = 300.0  # a live row is rewritten this often even if nothing changed
_NODE_ID = re.compile(r"[a-z0-9][a-z0-9_.-]{0,62}")
NO_SESSION = "it has no provider session id; add it again with --session, or run `axiowl discover all`"
VANISHED = "its provider no longer has a record of it; remove it with `axiowl registry remove-agent`"


def own_mailbox(now: float) -> Agent:
    return Agent(ME, ME, MAILBOX, ME, LOCAL, True, True, "builtin", now, now, now, live=True, named_by_user=True)


def observed(directory: Directory, session: Session, source: Source, now: float) -> Agent:
    """The row after this sighting; the same object if there is nothing to record."""
    old = directory.at(session.node_id, session.provider, session.session_id)
    title = session.title if old and session.title == old.display_name else _title(session)
    if old is None:
        name = title or _readable_name(directory, session)
        old = _new_row(directory, name, session.provider, session.session_id, session.node_id, source, now)
    new = replace(
        old,
        provider=old.provider if old.source == "manual" else session.provider,
        sendable=not session.problem,
        last_error=session.problem,
        live=session.live,
        cwd=session.cwd or old.cwd,
        permissions=session.permissions,
    )
    if title and title != old.display_name and (not old.named_by_user or looks_like_session_id(old.display_name)):
        new = renamed(directory, new, title, by_user=False)
    is_recent = old.last_verified_at and (not old.live or abs(now - old.last_verified_at) < _VERIFIED_FOR_SECONDS)
    return old if new == old and is_recent else replace(new, last_seen_at=now, last_verified_at=now)


def as_agent_of(node_id: str, claimed: Session) -> Session:
    """What another node says of a session, bounded, and filed under that node whatever it claims."""

    def label(text: str) -> str:
        return one_line(text[:LABEL_CHARACTERS])

    place, problem = label(claimed.cwd), label(claimed.problem)
    name = label(claimed.title)
    return Session(REMOTE, label(claimed.session_id), name, place, claimed.live, problem, claimed.permissions, node_id)


def unlisted(node_id: str, name: str) -> Agent:
    """A target with no row: only its own node can say who has that name."""
    return Agent(_digest(node_id, REMOTE, name_key(name))[:8], one_line(name), REMOTE, name, node_id)


def missed(agent: Agent, *, anywhere: bool) -> Agent:
    """The row after a pass that did not find it among the live sessions, or `anywhere`."""
    if anywhere and agent.source == "discovery" and agent.sendable:
        return replace(agent, live=False, sendable=False, last_error=VANISHED)
    return replace(agent, live=False) if agent.live else agent


def renamed(directory: Directory, agent: Agent, name: str, *, by_user: bool) -> Agent:
    old = agent.display_name
    is_shared = any(other.agent_id != agent.agent_id for other in directory.called(old, agent.node_id))
    kept = agent.former_names if is_shared or not old else (*agent.former_names, old)
    former = tuple(dict.fromkeys(each for each in kept if name_key(each) != name_key(name)))[-_FORMER_NAMES:]
    return replace(agent, display_name=name, named_by_user=by_user, former_names=former)


def added(directory: Directory, wanted: NewAgent, has_edge: bool, now: float, *, is_import: bool = False) -> Agent:
    """The row for `registry add-agent`: a new one, or the one that has this session already."""
    name, edge = checked_name(wanted.name), one_line(wanted.provider).lower()
    node_id, session_id = wanted.node.strip().lower() or LOCAL, one_line(wanted.session)
    if not edge or len(edge) > NAME_CHARACTERS or len(session_id) > LABEL_CHARACTERS:
        raise AxiOwlError(f"{name!r} needs a provider, and a session id of at most {LABEL_CHARACTERS} characters")
    if (edge == REMOTE) != (node_id != LOCAL):
        raise AxiOwlError(f"{name!r}: an agent on another machine needs both --provider remote and --node NODE")
    session_id = session_id or (name if edge == REMOTE else "")
    if session_id:
        old = directory.at(node_id, edge, session_id)
    else:
        old = next((each for each in directory.called(name, LOCAL) if _takes_the_place(each, edge)), None)
    if old is None:
        # A mailbox's session id must not be its name, or it would outrank every session of that name.
        session_id = session_id or (f"mailbox/{name_key(name)}" if edge == MAILBOX else "")
        old = directory.at(node_id, edge, session_id) if session_id else None
    if old and is_import and old.display_name == name:
        new_aliases = tuple(alias for alias in wanted.aliases if alias not in old.former_names)
        return edited(old, wanted.enabled, new_aliases, ())
    if old is None:
        old = _new_row(directory, name, edge, session_id, node_id, "manual", now)
        if has_edge and not session_id:
            old = replace(old, sendable=False, last_error=NO_SESSION)
    row = old if old.agent_id == ME else renamed(directory, replace(old, source="manual"), name, by_user=True)
    row = replace(row, provider=edge, live=row.live or edge == MAILBOX)
    return edited(row, wanted.enabled, wanted.aliases, ())


def edited(agent: Agent, enabled: bool | None, add: tuple[str, ...], remove: tuple[str, ...]) -> Agent:
    if agent.agent_id == ME and enabled is False:
        raise AxiOwlError("the mailbox `me` is always enabled; disable another agent instead")
    unknown = set(map(name_key, remove)) - set(map(name_key, agent.all_aliases))
    if unknown:
        raise AxiOwlError(f"{agent.display_name} has no alias {unknown.pop()!r}; see `axiowl list agents --all --json`")
    aliases = {name_key(alias): alias for alias in (*agent.aliases, *map(checked_name, add))}
    gone = set(map(name_key, remove))
    return replace(
        agent,
        enabled=agent.enabled if enabled is None else enabled,
        aliases=tuple(alias for key, alias in aliases.items() if key not in gone),
        former_names=tuple(name for name in agent.former_names if name_key(name) not in gone | set(aliases)),
    )


def checked_node(node: Node) -> Node:
    """No field may look like an option, or hold anything but one line of text."""
    node = replace(node, node_id=node.node_id.strip().lower())
    if not _NODE_ID.fullmatch(node.node_id) or node.node_id == LOCAL:
        raise AxiOwlError(
            f"{node.node_id!r} cannot name a node; use letters, digits, '.', '_' and '-', and not `local`"
        )
    for label, value in ("host", node.host), ("user", node.user):
        if not re.fullmatch(r"([\w:][\w.:@-]{0,254})?", value):
            raise AxiOwlError(f"{value!r} cannot be a node's {label}; use letters, digits, '.', ':', '_' and '-'")
    # ssh expands tokens in a key's path, and shells disagree about these characters even inside quotes.
    for label, value, unsafe in ("key", node.key, ("%", "${")), ("program", node.program, ("'", '"', "\\", "!")):
        if value.startswith("-") or not value.isprintable() or any(each in value for each in unsafe):
            raise AxiOwlError(f"{value!r} cannot be a node's {label}; give a path without any of {' '.join(unsafe)}")
    if not 0 <= node.port <= 65535:
        raise AxiOwlError(f"{node.port} is not a port; give one from 1 to 65535")
    return node


def _takes_the_place(agent: Agent, edge: str) -> bool:
    return agent.provider == edge and (edge == MAILBOX or not agent.provider_session_id)


def _title(session: Session) -> str:
    title = one_line(session.title[: 4 * NAME_CHARACTERS])[:NAME_CHARACTERS].rstrip()
    is_bare_id = looks_like_session_id(title) or (title == session.session_id and session.node_id == LOCAL)
    return "" if is_bare_id else title


def _readable_name(directory: Directory, session: Session) -> str:
    folder = one_line(re.split(r"[/\\]", session.cwd.rstrip("/\\"))[-1]) or "session"
    return f"{directory.provider_of(session.provider).replace('_', '-')}-{folder}"[:NAME_CHARACTERS]


def _digest(*identity: str) -> str:
    """The same session gets the same id after a removal, and a leading letter keeps spreadsheets off it."""
    digits = hashlib.sha256(repr(identity).encode()).hexdigest()
    return "abcdfghjkmnpqrst"[int(digits[0], 16)] + digits[1:]


def _new_row(
    directory: Directory, name: str, edge: str, session_id: str, node_id: str, source: Source, now: float
) -> Agent:
    digest = _digest(node_id, directory.provider_of(edge), session_id or name)
    agent_id = next(digest[:size] for size in range(8, 64) if digest[:size] not in directory.rows)
    return Agent(agent_id, name, edge, session_id, node_id, source=source, first_seen_at=now, last_seen_at=now)
