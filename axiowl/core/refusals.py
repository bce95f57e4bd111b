"""Why a send is not accepted. Each text opens with words that scripts may match."""

from axiowl.core.agents import LOCAL, MAILBOX, Agent
from axiowl.core.errors import AxiOwlError
from axiowl.core.limits import BODY_BYTES, LABEL_CHARACTERS
from axiowl.core.names import Match, looks_like_session_id
from axiowl.core.requests import Send
from axiowl.core.text import one_line

_NEEDS_SENDER = "send requires explicit --from sender identity"
_FROM_ME = "to send as yourself, use --from me"


def checked_body(request: Send) -> str:
    """The body as text, if the request is whole."""
    if not request.to.strip():
        raise AxiOwlError("target is required: name the recipient with --to; `axiowl list agents` shows who there is")
    if len(request.body) > BODY_BYTES:
        raise AxiOwlError(
            f"message body is over the limit of {BODY_BYTES:,} bytes; save it to a file and send the path"
        )
    try:
        body = request.body.decode()
    except UnicodeDecodeError as error:
        raise AxiOwlError(f"message body is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None
    if not body.removeprefix("\ufeff").strip():
        raise AxiOwlError("message body is empty: give the text with --body, or pipe it in with --stdin")
    ids = {"run id": request.run_id, "reply id": request.reply_to, "idempotency key": request.idempotency_key}
    for label, text in {"target": request.to, "sender": request.sender, "node": request.from_node, **ids}.items():
        if len(text) > LABEL_CHARACTERS:
            raise AxiOwlError(f"the {label} is over the limit of {LABEL_CHARACTERS} characters; shorten it")
        if label in ids and not text.isprintable():
            raise AxiOwlError(f"the {label} holds a line break or a control character; use plain text")
    return body


def require_sender(request: Send) -> None:
    claimed = request.relayed and request.relayed.sender
    if request.relayed and not (claimed and one_line(claimed.title) and one_line(claimed.session_id)):
        raise AxiOwlError(
            "send requires resolved sender identity for final-visible relay body: "
            f"node {request.relayed.node_id} did not say who sent it; send it again there with --from"
        )
    if not (request.sender.strip() or request.host or request.relayed):
        raise AxiOwlError(f"{_NEEDS_SENDER}: name a registered agent with --from; {_FROM_ME}")


def sender_problem(typed: str, match: Match) -> str | None:
    sender = match.only
    if len(match.best) > 1:
        return f"{_NEEDS_SENDER}: {typed!r} is ambiguous; {match.describe_tie()}"
    if sender is None and looks_like_session_id(typed):
        return (
            f"sender session id did not match a registered AxiOwl sender: no provider has a session {typed}; "
            f"run `axiowl discover all`, or {_FROM_ME}"
        )
    if sender is None:
        return f"{_NEEDS_SENDER}: no agent is called {typed!r}; {match.describe_nearest()}; {_FROM_ME}"
    rename = f"name it with `axiowl rename {sender.address} NAME`"
    if not sender.display_name:
        return f"registered sender matched but has no display name: {rename}"
    is_own_id = sender.display_name == sender.provider_session_id and sender.provider != MAILBOX
    if looks_like_session_id(sender.display_name) or (is_own_id and sender.node_id == LOCAL):
        return f"registered sender matched by session but display name is still a session id: {rename}"
    return None


def chosen_target(typed: str, match: Match, *, was_missing: bool = False) -> Agent:
    if not match.best:
        raise AxiOwlError(
            f"target is not in the registry after targeted discovery: {typed!r}; {match.describe_nearest()}"
        )
    if was_missing and not match.best[0].reachable:
        raise AxiOwlError(
            "target evidence was found but no sendable exact target row was discovered: "
            + why_unreachable(match.best[0])
        )
    if match.only is None:
        raise AxiOwlError(f"target is ambiguous: {len(match.best)} agents are called {typed!r}; {match.describe_tie()}")
    return match.only


def require_route(target: Agent, sender: Agent, *, sender_reachable: bool, strict: bool) -> None:
    if not target.reachable:
        raise AxiOwlError(f"target is known but not sendable: {why_unreachable(target)}")
    if LOCAL not in (sender.node_id, target.node_id):
        raise AxiOwlError(
            f"target is known but not sendable: a node speaks only for its own agents, and {sender.display_name} "
            f"is on {sender.node_id}; send it from there, or {_FROM_ME}"
        )
    if strict and not sender_reachable:
        raise AxiOwlError(f"sender has no route back, which --strict forbids: {why_unreachable(sender)}; {_FROM_ME}")


def why_unreachable(agent: Agent) -> str:
    reasons = [] if agent.enabled else [f"it is disabled; run `axiowl registry enable {agent.address}`"]
    reasons += [agent.last_error] if agent.last_error else []
    return f"{agent.display_name}: " + ("; ".join(reasons) or f"provider {agent.provider!r} has no edge")
