"""A sandbox in which a provider seems to be installed."""

import shutil


def pretend_codex(sandbox, script="echo codex-cli 9.9.9"):
    """Returns the path of its settings."""
    program = sandbox.bin / "codex"
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    return sandbox.folder("home/.codex") / "config.toml"


def move_axiowl(sandbox):
    """From here on, the sandbox runs a copy of the program in another folder."""
    sandbox.axiowl = shutil.copy(sandbox.axiowl, sandbox.folder("else where") / "axiowl")
