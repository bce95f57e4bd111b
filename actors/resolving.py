"""From what a client typed, or its host supplied, to rows of the registry."""

import time
from contextlib import suppress

from msgspec.structs import replace

from axiowl.actors.actor import ask_child
from axiowl.actors.messages import Event, Identify, Observe, Refresh, Resolution, Resolve
from axiowl.core import refusals
from axiowl.core.agents import LOCAL, REMOTE, Agent, Caller, Findings
from axiowl.core.enrolment import unlisted
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import HostCall
from axiowl.core.names import Match, name_key, split_far
from axiowl.core.relaying import AskNode, RosterFor
from axiowl.core.requests import ListNodes
from axiowl.providers.table import BY_EDGE, PROVIDERS
from axiowl.transports.bus import Port

LOCAL_PROVIDERS = tuple(name for name, provider in PROVIDERS.items() if provider.is_local)
_FRESH_SECONDS = 0.2
_RECHECK_SECONDS = 3.0


class ResolveForNode(Resolve, frozen=True):
    """The target is one of our own agents that the sender's node may reach."""

    asker_id: str = ""  # whose message this one answers


class RowsForNode(RosterFor, frozen=True):
    """From the registry as it is, with no discovery."""


async def identify(port: Port, call: HostCall) -> Caller | None:
    """None for a host that was configured as a mailbox."""
    if call.mailbox:
        return None
    for provider in PROVIDERS.values():
        if provider.hosts(call) and (caller := await ask_child(port, provider.name, Identify(call))):
            return caller
    raise AxiOwlError(
        "send requires explicit --from sender identity: this MCP host "
        f"({call.client_name or 'unnamed'}) did not say which session is calling, and a model may not choose. "
        "Run `axiowl install` and restart the session, or configure the server as `axiowl mcp-server --mailbox NAME`"
    )


async def calling_agent(port: Port, call: HostCall) -> Agent:
    caller = await identify(port, call)
    resolution = await port.ask(Resolve(session=caller.session if caller else None, mailbox=call.mailbox))
    return resolution.sender.best[0]


async def find_agent(port: Port, typed: str) -> Agent:
    resolution, _ = await resolve(port, Resolve(to=typed), [])
    return refusals.chosen_target(typed, resolution.target)


async def resolve(port: Port, request: Resolve, events: list[Event]) -> tuple[Resolution, bool]:
    """Resolve with at most one targeted discovery. Also says whether the target was unknown before it."""
    found, was_missing = await _resolve(port, request, events)
    return (_left_to_its_node(request.to, found) if _is_send(request) else found), was_missing


def _is_send(request: Resolve) -> bool:
    return bool(request.sender or request.session or request.mailbox)


def _left_to_its_node(typed: str, found: Resolution) -> Resolution:
    """Names move between sessions and our rows of another node may be old, so its names are its own to resolve."""
    target, (name, node_id) = found.target.only, split_far(typed)
    if target is None or target.node_id == LOCAL or target.node_id != node_id or found.target.by_id:
        return found
    if target.named_by_user or name_key(name) in map(name_key, target.aliases):
        return found
    return replace(found, target=replace(found.target, best=(replace(target, provider_session_id=name),)))


async def _resolve(port: Port, request: Resolve, events: list[Event]) -> tuple[Resolution, bool]:
    found = await port.ask(request)
    if doubted := _to_recheck(found.target, found.sender if len(found.sender.best) > 1 else Match()):
        # Names move between live sessions, so ask those providers who has this one now.
        await port.ask(Refresh(doubted, live_only=True, max_age=_FRESH_SECONDS, deadline=_RECHECK_SECONDS))
        found = await port.ask(request)
    bad_sender = bool(request.sender) and len(found.sender.best) < 2 and _sender_problem(request, found)
    missing, bad_target = bool(request.to) and not found.target.best, _needs_repair(found.target)
    if not (bad_sender or missing or bad_target):
        return found, False

    def note(event_type: str, **fields: str) -> None:
        events.append(Event(event_type, fields, time.time()))

    if bad_sender:
        note("registry_sender_requires_repair", sender=request.sender)
    if missing or bad_target:
        note("registry_target_miss" if missing else "registry_target_requires_repair", target=request.to)
    far_sender = await _on_node(port, request, request.sender, request.from_node) if bad_sender else None
    far_target = await _on_node(port, request, request.to) if missing or bad_target else None
    if (bad_sender and not far_sender) or ((missing or bad_target) and not far_target):
        is_only_closed = not (bad_sender or missing) and found.target.best[0].reachable
        quick = Refresh(LOCAL_PROVIDERS, live_only=True, max_age=_FRESH_SECONDS, deadline=_RECHECK_SECONDS)
        await port.ask(quick if is_only_closed else Refresh(LOCAL_PROVIDERS))
    if far_sender:
        await _may_know(port, far_sender)
    may_know = far_target is not None and await _may_know(port, far_target)
    found = await port.ask(replace(request, is_final=True))
    if far_target and may_know and _is_send(request) and not (found.target.by_id or _is_decided(found.target)):
        return replace(found, target=Match((unlisted(far_target.node_id, far_target.name),), by_id=True)), missing
    if bad_sender and not _sender_problem(request, found):
        note("registry_sender_found_after_targeted_discovery", sender=found.sender.best[0].address)
    if (missing or bad_target) and found.target.only and found.target.only.reachable:
        note("registry_target_found_after_targeted_discovery", target=found.target.only.address)
    return found, missing


async def _on_node(port: Port, request: Resolve, typed: str, node_id: str = "") -> AskNode | None:
    """What to ask, if this is a name on a registered node."""
    name, node_id = (typed.strip(), node_id.strip().lower()) if node_id else split_far(typed)
    if not name or isinstance(request, ResolveForNode):
        return None
    return AskNode(node_id, name) if any(node.node_id == node_id for node in await port.ask(ListNodes())) else None


async def _may_know(port: Port, question: AskNode) -> bool:
    """Targeted discovery on one node. Only the node itself can deny a name, so with its link down, mail waits."""
    with suppress(AxiOwlError):
        roster = await ask_child(port, REMOTE, question)
        await port.ask(Observe(REMOTE, Findings(roster.sessions, nodes=(question.node_id,)), "all"))
        return roster.knows_name
    return True


def _is_decided(match: Match) -> bool:
    return match.only is not None and (match.only.sendable or not match.only.enabled)


def _sender_problem(request: Resolve, found: Resolution) -> bool:
    return refusals.sender_problem(request.sender, found.sender) is not None


def _to_recheck(*matches: Match) -> tuple[str, ...]:
    return tuple({name for match in matches for name in match.providers if name in LOCAL_PROVIDERS})


def _needs_repair(match: Match) -> bool:
    """Not sendable; or closed, when a live session that we have not met may have the name by now."""
    if not match.best or not match.best[0].enabled or match.best[0].provider not in BY_EDGE:
        return False
    best = match.best[0]
    if best.node_id != LOCAL:
        return not _is_decided(match)
    return not best.sendable or not (best.live or match.by_id)
