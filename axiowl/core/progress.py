"""The state table: what each report from an edge does to a message.

Proof only climbs, with one way down: a provider that provably lost a message before any model saw it
puts it back in the queue, a few times at most. A settled message never changes again.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from axiowl.core.messages import Message

MAX_DROPS = 3

Kind = Literal[
    "deferred",  # the provider certainly does not have it; try again later
    "gated",  # as deferred, until a person releases it
    "held",  # the receiving side keeps it from the model for now
    "relayed",  # in the outbox of a link that the other node opened
    "passed_on",  # another node has stored it and keeps the order from here
    "unverified",  # handed over, with no proof either way
    "accepted",  # the provider confirmed that this session has it
    "seen",  # the provider's records show it in a turn
    "failed",  # certainly not delivered, and never will be
    "noted",  # only stages for the log
    "ended",  # the edge has nothing more to say
]


class Stage(Struct, frozen=True, array_like=True, gc=False):
    name: str
    detail: str = ""
    ok: bool = True
    at: float = 0.0  # 0 is now


class Report(Struct, frozen=True, omit_defaults=True):
    kind: Kind
    reason: str = ""  # what it waits for, or why it failed
    method: str = ""
    evidence: str = ""
    lost: str = ""  # the property that a fallback gave up
    retry_in: float | None = None
    stage: str = ""  # the name under which a "noted" report is logged
    stages: tuple[Stage, ...] = ()  # what another node logged; they prove nothing here


def advance(message: Message, report: Report) -> tuple[Message, list[Stage]]:
    """The message after this report, and the stages to log for it."""
    if message.phase == "settled":
        return message, []
    after, stages = _advance(message, report)
    return after, [*report.stages, *stages]


def _advance(message: Message, report: Report) -> tuple[Message, list[Stage]]:
    if report.kind == "noted":
        return message, [Stage(report.stage, report.evidence or report.reason, ok=not report.reason)] * bool(
            report.stage
        )
    if report.kind == "ended":
        return _end(message, report)
    if message.seen:
        return message, []
    told = replace(message, method=report.method or message.method, evidence=report.evidence or message.evidence)
    match report.kind:
        case "deferred" | "gated":
            return _take_back(message, report)
        case "failed":
            failed = replace(told, state="failed", phase="settled", error=report.reason, waiting_for="")
            return failed, [Stage("provider_write_failed", report.reason, ok=False)]
        case "held":
            return _wait(told, report.reason)
        case "passed_on":  # its provider does not have it, whatever was proven there before
            if message.state != "accepted_by_live_upstream_relay":
                told = replace(told, state="accepted_by_axiowl", lost="")
            return _wait(replace(told, phase="watching"), report.reason)
        case "relayed" if message.state == "accepted_by_axiowl":
            relayed = replace(told, state="accepted_by_live_upstream_relay", waiting_for="")
            return relayed, [Stage("accepted_by_live_upstream_relay", report.evidence)]
        case "unverified" if not message.with_provider:
            handed = replace(told, state="unknown", phase="watching", waiting_for=report.reason)
            return handed, [Stage("provider_handoff_started_unverified", report.evidence)] * (
                message.state != "unknown"
            )
        case "accepted" | "seen":
            return _prove(told, report)
    return message, []


def _wait(message: Message, reason: str) -> tuple[Message, list[Stage]]:
    is_news = bool(reason) and reason != message.waiting_for
    return replace(message, waiting_for=reason), [Stage("waiting", reason)] * is_news


def _take_back(message: Message, report: Report) -> tuple[Message, list[Stage]]:
    drops = message.drops + (message.with_provider or message.state == "unknown")
    if drops > MAX_DROPS:
        return advance(message, Report("failed", f"the provider lost it {drops} times; last: {report.reason}"))
    phase = "gated" if report.kind == "gated" else "queued"
    unproven = replace(message, state="accepted_by_axiowl", method="", evidence="", lost="", read_key="")
    return _wait(replace(unproven, phase=phase, drops=drops), report.reason)


def _prove(message: Message, report: Report) -> tuple[Message, list[Stage]]:
    lost, seen = report.lost or message.lost, report.kind == "seen"
    stages = [] if message.with_provider else [Stage("provider_write_succeeded", message.evidence)]
    if seen:
        stages.append(Stage("seen_in_conversation", message.evidence))
    state = "degraded" if lost else "accepted_by_provider"
    return replace(message, state=state, phase="watching", lost=lost, seen=seen, waiting_for=report.reason), stages


def _end(message: Message, report: Report) -> tuple[Message, list[Stage]]:
    if message.phase in ("queued", "gated"):
        return message, []
    if message.with_provider:
        return replace(message, phase="settled", waiting_for=""), []
    reason = report.reason or "the provider's records never showed the message"
    error = f"{reason}; it was not sent again, because it may have arrived"
    stages = [Stage("provider_handoff_started_unverified", error)] * (message.state != "unknown")
    return replace(message, state="unknown", phase="settled", waiting_for="", error=error), stages
