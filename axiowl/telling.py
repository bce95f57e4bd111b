"""A message's story in words, for `trace`, `log` and `watch`."""

from datetime import datetime

from axiowl.core.messages import Message
from axiowl.core.text import one_line
from axiowl.history import Trace


def furthest(message: Message) -> str:
    """One word for how far it got."""
    if message.reply_id:
        return "replied"
    if message.seen:
        return "in conversation"
    if message.state == "accepted_by_axiowl":
        return "held" if message.phase == "gated" else "waiting" if message.waiting_for else "accepted"
    return {"accepted_by_provider": "at provider", "accepted_by_live_upstream_relay": "in relay"}.get(
        message.state, message.state
    )


def local_time(moment: float, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromtimestamp(moment).strftime(pattern)


def between(message: Message) -> str:
    return one_line(f"{message.sender_name or '?'} -> {message.target_name or '?'}")


def preview(body: str, width: int) -> str:
    text = one_line(body[: width * 8])
    return text if len(text) <= width and len(body) <= width * 8 else text[: width - 1] + "…"


def duration(milliseconds: float) -> str:
    if milliseconds < 1000:
        return f"{milliseconds:.1f} ms"
    return f"{milliseconds / 1000:.1f} s" if milliseconds < 600_000 else f"{milliseconds / 60_000:.0f} min"


def heading(message: Message) -> str:
    facts = [message.provider, f"run {message.run_id}" if message.run_id else "", local_time(message.created_at)]
    return f"Message {message.message_id}: {between(message)} ({one_line(', '.join(filter(None, facts)))})"


def timeline(trace: Trace) -> list[str]:
    width = max((len(step.stage) for step in trace.steps), default=0)
    lines = [
        f"{'+' + duration(step.after_ms):>10}  {'ok' if step.result == 'ok' else '!!'}  {step.stage:{width}}  "
        f"{one_line(step.detail)}".rstrip()
        for step in trace.steps
    ]
    return lines or ["  Its stages are no longer in the logs."]


def verdict(trace: Trace) -> list[str]:
    found = trace.diagnosis
    facts = {
        "Proven": f"{found.proven} ({trace.message.state})",
        "Failed at" if found.has_failed else "Not proven": found.stage,
        "Reason": found.reason,
        "Layer": found.layer,
        "Try next": found.try_next,
    }
    return [f"{label + ':':12}{one_line(text)}" for label, text in facts.items() if text]
