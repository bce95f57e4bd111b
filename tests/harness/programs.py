"""Installs the pinned agent programs into `.tools/npm`. Run it as `python -m tests.harness.programs`."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = (CHECKOUT / ".tools").resolve()
PINS = CHECKOUT / "tests" / "programs"
MODULES = TOOLS / "npm" / "node_modules"


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """The folder `.tools/<name>`, filled by `build` once for each content of the lock file."""
    folder = TOOLS / name
    stamp = folder / ".built-from"
    wanted = hashlib.sha256((PINS / "package-lock.json").read_bytes()).hexdigest()
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            stamp.write_text(wanted)
    return folder


def _npm_ci(folder: Path) -> None:
    for name in ("package.json", "package-lock.json"):
        shutil.copy(PINS / name, folder)
    subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=folder, stdout=sys.__stderr__, check=True)


@cache
def ensure_installed() -> Path:
    """The folder that holds `codex`, `claude`, `opencode`, `copilot` and `eslint`."""
    cached("npm", _npm_ci)
    return MODULES / ".bin"


if __name__ == "__main__":
    print(ensure_installed())
