"""`axiowl install` and `axiowl uninstall`."""

from __future__ import annotations

from axiowl.cli.command import ACCEPTED, NOT_ACCEPTED, Parameter, command
from axiowl.cli.output import Output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from axiowl.install.providers import Result

_PARAMETERS = (
    Parameter(
        "providers",
        many=True,
        metavar="PROVIDER",
        completes="provider",
        help="Such as codex or claude. By default, every provider on this machine.",
    ),
    Parameter("dry_run", "--dry-run", kind=bool, help="Show what would change, and change nothing."),
)
_DONE = {"add": "added", "update": "updated", "remove": "removed", "restore": "restored"}
_NONE_FOUND = (
    "No provider was found on this machine. Start your coding agent once, or name it, as in `axiowl install codex`."
)


@command("install", *_PARAMETERS)
def install(output: Output, providers: list[str], dry_run: bool) -> int:
    """Give your coding agents AxiOwl's tools. The rest of their settings stays as it is."""
    return _run(output, providers, removing=False, dry_run=dry_run)


@command("uninstall", *_PARAMETERS)
def uninstall(output: Output, providers: list[str], dry_run: bool) -> int:
    """Undo `axiowl install`. Your messages and the registry are kept."""
    return _run(output, providers, removing=True, dry_run=dry_run)


def _run(output: Output, names: list[str], *, removing: bool, dry_run: bool) -> int:
    import msgspec

    from axiowl.install.providers import set_up
    from axiowl.transports.caller import Caller

    with Caller() as caller:
        results = set_up(caller, names, removing=removing, dry_run=dry_run)
    ok = not any(result.errors for result in results)
    lines = [line for result in results for line in _describe(result, removing, dry_run)]
    if not results:
        lines = ["AxiOwl is not installed in any provider." if removing else _NONE_FOUND]
    elif dry_run:
        lines.append("This was a dry run: nothing was changed.")
    elif ok and not removing:
        lines.append("Next: `axiowl list agents` shows who can be reached, and `axiowl doctor` checks the setup.")
    changed = any(result.changes for result in results)
    data = {"ok": ok, "dry_run": dry_run, "changed": changed, "providers": msgspec.to_builtins(results)}
    output.show(data, "\n".join(lines))
    for result in results:
        for error in result.errors:
            output.warn(f"axiowl: {result.title}: {error}")
    return ACCEPTED if ok else NOT_ACCEPTED


def _describe(result: Result, removing: bool, dry_run: bool) -> list[str]:
    if result.errors:
        state = "failed"
    elif not result.changes:
        state = "nothing to remove" if removing else "already installed"
    else:
        state = ("would be " if dry_run else "") + ("uninstalled" if removing else "installed")
    lines = []
    for change in result.changes:
        verb = f"would {change['action']}" if dry_run else _DONE[change["action"]]
        lines.append(f"{change['path']}: {verb} {change['setting'] or 'this file'}")
    lines += result.notes
    lines += [f"Restart the session {address}: {result.restart_reason}." for address in result.restart]
    return [f"{result.title}: {state}", *(f"  {line}" for line in lines)]
