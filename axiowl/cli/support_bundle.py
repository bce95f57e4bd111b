"""`axiowl support-bundle`."""

from axiowl.cli.command import command
from axiowl.cli.output import Output


@command("support-bundle")
def support_bundle(output: Output) -> None:
    """Write a zip of status, doctor, the registry and the logs into this folder. It has no bodies, tokens or keys."""
    from pathlib import Path

    from axiowl.install.support_bundle import write_bundle
    from axiowl.system.paths import Layout

    output.progress("Running doctor and collecting the logs...")
    path, names = write_bundle(Layout(), Path.cwd())
    output.show(
        {"path": str(path), "files": names},
        f"Wrote {path}\nIt has no message bodies, tokens or keys. It does name your sessions, folders and machines.",
    )
