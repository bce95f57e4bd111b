"""`axiowl service enable` and `axiowl service disable`."""

from axiowl.cli.command import command
from axiowl.cli.output import Output


@command("service enable")
def enable(output: Output) -> None:
    """Start the service at each login, so that waiting mail moves before any command is run."""
    _switch(output, enabled=True)


@command("service disable")
def disable(output: Output) -> None:
    """No longer start the service at login. A running service keeps running."""
    _switch(output, enabled=False)


def _switch(output: Output, *, enabled: bool) -> None:
    from axiowl.install.executable import this_executable
    from axiowl.system.login import login_entry
    from axiowl.system.paths import Layout

    entry = login_entry(Layout(), this_executable())
    changed = entry.enable() if enabled else entry.disable()
    obstacle = entry.obstacle() if enabled else None
    if not enabled:
        text = f"Removed the {entry.kind} {entry.place}." if changed else "The service was not set to start at login."
    elif obstacle:
        text = f"The {entry.kind} is {entry.place}, but {obstacle}. Any command still starts the service."
    else:
        text = f"The service starts at each login from now on, by the {entry.kind} {entry.place}."
    data = {"enabled": enabled, "changed": changed, "kind": entry.kind, "path": entry.place, "warning": obstacle}
    output.show(data, text)
