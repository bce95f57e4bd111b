"""What `doctor` asks about rows and waiting mail."""

import os
import shlex
from collections.abc import Iterator
from typing import Any

from axiowl.core.agents import LOCAL, MAILBOX
from axiowl.core.messages import Message
from axiowl.install.findings import Finding, failure, good, warning
from axiowl.providers.table import BY_EDGE, EDGE_NAMES

Row = dict[str, Any]

STUCK_SECONDS = 600
_NAMED = 5  # warnings of one kind that get a line of their own


def check_rows(rows: list[Row]) -> Iterator[Finding]:
    homeless, stale = [], []
    for row in rows:
        if not row["enabled"] or row["provider"] == MAILBOX:
            continue
        if row["node_id"] == LOCAL and row["cwd"] and not os.path.isdir(row["cwd"]):
            fix = f"mkdir -p {shlex.quote(row['cwd'])}, or axiowl registry disable {row['address']}"
            homeless.append(_about(row, "vanished folders", f"{row['cwd']} is gone", fix))
        elif not row["sendable"] or row["provider"] not in EDGE_NAMES:
            cause = row["last_error"] or f"no edge serves {row['provider']}"
            stale.append(_about(row, "stale rows", cause, f"axiowl registry disable {row['address']}"))
    yield from _shortened("registry", "stale rows", stale, "axiowl list agents --all")
    yield from _shortened("registry", "vanished folders", homeless, "axiowl list agents --all")


def _about(row: Row, name: str, cause: str, fix: str) -> Finding:
    """Old sessions and their folders go all the time. That is a failure only for a row that someone relies on."""
    is_relied_on = row["source"] == "manual" or row["waiting"] > 0
    detail = f"{row['display_name']} ({_owner(row['provider'])}): {cause}"
    return (failure if is_relied_on else warning)("registry", name, detail, fix)


def check_mail(unsettled: list[Message], now: float) -> Iterator[Finding]:
    """A line for each agent's oldest message, which the rest wait behind."""
    by_target: dict[str, list[Message]] = {}
    for message in unsettled:
        if message.waiting_for or not message.with_provider:
            by_target.setdefault(message.target_id, []).append(message)
    found = []
    for oldest, *behind in by_target.values():
        age = now - oldest.created_at
        if age < STUCK_SECONDS and not oldest.waiting_for:
            continue  # on its way
        detail = f"{1 + len(behind)} to {oldest.target_name} ({_owner(oldest.provider)}), for {age / 60:.0f} min"
        detail += f", waiting for: {oldest.waiting_for or 'proof from the provider'}"
        action = {"gated": "release", "queued": "cancel"}.get(oldest.phase, "trace")
        tell = failure if age >= STUCK_SECONDS else warning
        found.append(tell("mail", "stuck mail", detail, f"axiowl {action} {oldest.message_id}"))
    yield from _shortened("mail", "stuck mail", found, "axiowl list agents")


def _owner(edge: str) -> str:
    return BY_EDGE[edge].title if edge in BY_EDGE else edge


def _shortened(section: str, name: str, found: list[Finding], see_all: str) -> list[Finding]:
    warnings = [each for each in found if each.ok]
    more = [warning(section, name, f"and {len(warnings) - _NAMED} more", see_all)] if warnings[_NAMED:] else []
    return [each for each in found if not each.ok] + warnings[:_NAMED] + more or [good(section, name, "none")]
