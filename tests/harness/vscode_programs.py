"""Installs real VS Code (code-server) into `.tools`. Run it as `python -m tests.harness.vscode_programs`."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.harness.programs import TOOLS

APT_PACKAGES = ("chromium", "g++", "make")
# The newest release whose dependencies all install. Its own shrinkwrap files pin them.
CODE_SERVER = "4.139.1"
CODE_SERVER_SHA256 = "75b76d3870dbcb7a4c08627f586a03344ca017be182171020c7405bdb6f2fb33"
NODE = "24.16.0"  # from conda-forge, which includes the headers
COMPILED = ("@vscode/sqlite3", "@vscode/spdlog", "@vscode/native-watchdog")


class Programs(NamedTuple):
    folder: Path

    @property
    def node(self) -> Path:
        return self.folder / "node/bin/node"

    @property
    def code_server(self) -> Path:
        return self.folder / "package"

    @property
    def vscode(self) -> Path:
        return self.code_server / "lib/vscode"


def _build(programs: Programs) -> None:
    prefix = programs.node.parents[1]
    env = os.environ | {
        "PATH": f"{programs.node.parent}{os.pathsep}{os.environ['PATH']}",
        "npm_config_nodedir": str(prefix),
        "npm_config_loglevel": "error",
        "CPATH": str(prefix / "include"),
        "JOBS": "max",
        **dict.fromkeys(("CFLAGS", "CXXFLAGS"), "-O0 -w"),  # a fifth of the time
    }

    def run(*command, cwd=programs.folder):
        subprocess.run(command, cwd=cwd, env=env, stdout=sys.__stderr__, check=True)

    run("micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge", f"nodejs={NODE}")
    run("npm", "pack", f"code-server@{CODE_SERVER}")
    archive = programs.folder / f"code-server-{CODE_SERVER}.tgz"
    if hashlib.sha256(archive.read_bytes()).hexdigest() != CODE_SERVER_SHA256:
        raise RuntimeError(f"{archive} is not the pinned release")
    run("tar", "xzf", archive)
    archive.unlink()
    for folder in (programs.code_server, programs.vscode):
        run("npm", "install", "--omit=dev", "--ignore-scripts", "--legacy-peer-deps", "--no-audit", cwd=folder)
    run("npm", "rebuild", *COMPILED, cwd=programs.vscode)


@cache
def ensure_installed() -> Programs:
    programs = Programs(TOOLS / f"code-server-{CODE_SERVER}-node-{NODE}")
    finished = programs.folder / ".finished"
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / "code-server.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(programs.folder, ignore_errors=True)
            programs.folder.mkdir()
            _build(programs)
            finished.touch()
    return programs


if __name__ == "__main__":
    print(ensure_installed().folder)
