"""`axiowl doctor` and `axiowl doctor inventory`."""

from axiowl.cli.command import ACCEPTED, NOT_ACCEPTED, command
from axiowl.cli.output import Output
from axiowl.system.paths import Layout
from axiowl.transports.caller import Caller

_MARKS = {"ok": "ok  ", "warning": "warn", "failure": "FAIL"}


@command("doctor")
def doctor(output: Output) -> int:
    """Check the service, each provider, the registry and waiting mail. Each failure says what mends it."""
    import msgspec

    from axiowl.install.doctor import examine
    from axiowl.install.findings import Finding
    from axiowl.providers.table import PROVIDERS

    findings: list[Finding] = []
    for finding in examine(Layout()):
        section = finding.section
        if not findings or findings[-1].section != section:
            output.say(PROVIDERS[section].title if section in PROVIDERS else section.capitalize())
        output.say(f"  {_MARKS[finding.level]} {finding.name}: {finding.detail}")
        output.say(finding.fix and f"       Next: {finding.fix}")
        findings.append(finding)
    failures = sum(not finding.ok for finding in findings)
    verdict = f"Checks failed: {failures}." if failures else "No check failed."
    output.show({"ok": not failures, "checks": msgspec.to_builtins(findings)}, f"\n{verdict}")
    return NOT_ACCEPTED if failures else ACCEPTED


@command("doctor inventory")
def inventory(output: Output) -> int:
    """Count each provider's rows. A provider that is on this machine but has no sendable row fails."""
    import msgspec

    from axiowl.install.inventory import take_inventory

    with Caller() as caller:
        found = take_inventory(caller)
    lines = []
    for stock in found.providers:
        counts = f"{stock.provider} | rows={stock.rows} | local_sendable={stock.local_sendable}"
        if stock.ok:
            lines.append(f"ok   {counts}")
        elif stock.present:
            lines.append(f"FAIL {counts} | open a session in it, then run: axiowl discover {stock.provider}")
        else:
            lines.append(f"none {counts} | not on this machine")
    lines.append(f"Remote rows: {found.remote_rows}. Mailboxes: {found.mailboxes}.")
    if found.rows_with_no_edge:
        lines.append(f"Rows of a provider with no edge: {found.rows_with_no_edge}.")
    if not any(stock.present for stock in found.providers):
        lines.append("FAIL no provider was found; start your coding agent once, then run: axiowl install")
    output.show(msgspec.to_builtins(found), "\n".join(lines))
    return ACCEPTED if found.ok else NOT_ACCEPTED
