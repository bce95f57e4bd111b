"""From what a client typed, or its host supplied, to rows of the registry."""

import time

from msgspec.structs import replace

from axiowl.actors.actor import ask_child
from axiowl.actors.messages import Event, Identify, Refresh, Resolution, Resolve
from axiowl.core import refusals
from axiowl.core.agents import LOCAL, Agent, Caller
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import HostCall
from axiowl.core.names import Match
from axiowl.providers.table import BY_EDGE, PROVIDERS
from axiowl.transports.bus import Port

LOCAL_PROVIDERS = tuple(name for name, provider in PROVIDERS.items() if provider.is_local)
_FAR_PROVIDERS = tuple(name for name, provider in PROVIDERS.items() if not provider.is_local)
_FRESH_SECONDS = 0.2
_RECHECK_SECONDS = 3.0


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
    is_far = "@" in request.to or "@" in request.sender or request.from_node not in ("", LOCAL)
    providers = LOCAL_PROVIDERS + (_FAR_PROVIDERS if is_far else ())
    is_only_closed = not (bad_sender or missing) and found.target.best[0].reachable
    if is_only_closed:
        await port.ask(Refresh(providers, live_only=True, max_age=_FRESH_SECONDS, deadline=_RECHECK_SECONDS))
    else:
        await port.ask(Refresh(providers))
    found = await port.ask(replace(request, is_final=True))
    if bad_sender and not _sender_problem(request, found):
        note("registry_sender_found_after_targeted_discovery", sender=found.sender.best[0].address)
    if (missing or bad_target) and found.target.only and found.target.only.reachable:
        note("registry_target_found_after_targeted_discovery", target=found.target.only.address)
    return found, missing


def _sender_problem(request: Resolve, found: Resolution) -> bool:
    return refusals.sender_problem(request.sender, found.sender) is not None


def _to_recheck(*matches: Match) -> tuple[str, ...]:
    return tuple({name for match in matches for name in match.providers if name in LOCAL_PROVIDERS})


def _needs_repair(match: Match) -> bool:
    """Not sendable; or closed, when a live session that we have not met may have the name by now."""
    if not match.best or not match.best[0].enabled or match.best[0].provider not in BY_EDGE:
        return False
    best = match.best[0]
    return not best.sendable or not (best.live or match.by_id or best.node_id != LOCAL)
