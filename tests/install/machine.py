"""A sandbox in which a provider seems to be installed."""

import shutil


def pretend(sandbox, name, script="echo version 9.9.9"):
    """Put a program on PATH. Returns its home folder."""
    program = sandbox.bin / name
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return sandbox.folder(f"home/.{name}")


def move_axiowl(sandbox):
    """From here on, the sandbox runs a copy of the program in another folder."""
    sandbox.axiowl = shutil.copy(sandbox.axiowl, sandbox.folder("else where") / "axiowl")
