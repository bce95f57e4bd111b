"""Windows CPython under Wine. `python -m tests.harness.wine` installs it and other programs into `.tools/wine`."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from packaging.requirements import Requirement

from tests.harness.programs import CHECKOUT, PINS, TOOLS
from tests.harness.sandbox import kill
from tests.harness.waiting import wait_for

APT_PACKAGES = ("wine", "wine64", "binutils")
FOLDER = TOOLS / "wine"
ACTIONLINT = FOLDER / "actionlint" / "bin" / "actionlint"

# Python 3.12 makes Windows calls that Debian's Wine 8 lacks, in os.getppid for one.
_PYTHON, _NODE, _ACTIONLINT, _PIP = "3.11.16", "20.20.0", "1.7.12", "25.0.1"
_CODEX = "@openai/codex@" + json.loads((PINS / "package.json").read_text())["dependencies"]["@openai/codex"]
_WINDOWS = {
    "os_name": "nt",
    "sys_platform": "win32",
    "platform_system": "Windows",
    "platform_machine": "AMD64",
    "python_version": _PYTHON.rpartition(".")[0],
    "python_full_version": _PYTHON,
}
_LARGE_AND_UNUSED = {"mypy", "ruff", "playwright", "grimp", "ast-serialize", "setuptools"}


def windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


@cache
def _wine() -> list[str]:
    """Debian's Wine reserves no addresses before it loads, so a randomly placed heap may take one that it needs.

    That process then cannot start. Children inherit a fixed layout, though some containers forbid one.
    """
    fixed = ["setarch", "--addr-no-randomize"]
    is_allowed = subprocess.run([*fixed, "true"], capture_output=True, check=False).returncode == 0
    return [*fixed, "wine"] if is_allowed else ["wine"]


class Wine:
    """One scratch Windows machine, with a registry and a user profile of its own."""

    def __init__(self, folder: Path):
        self.prefix = folder / "prefix"
        self.env = {
            "PATH": os.pathsep.join([str(Path(_program("wine")).parent), os.defpath]),
            "LANG": "C.UTF-8",
            "LC_MESSAGES": "C",
            "WINEPREFIX": str(self.prefix),
            "WINEPATH": windows_path(FOLDER / "python"),  # for node.exe
            "WINDOWS_NODE_MODULES": windows_path(FOLDER / "npm" / "node_modules"),
            "WINEDEBUG": "-all",
            # No downloads, desktop entries or debugger.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=",
        }
        for name in "HOME", "TMPDIR", "XDG_RUNTIME_DIR":
            (folder / name).mkdir(mode=0o700)
            self.env[name] = str(folder / name)

    def boot(self) -> None:
        """Wine's own services start now, or they would hold a later command's pipe open."""
        self.prefix.mkdir(exist_ok=True)
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        for command in ["wineserver", "--persistent=120"], [*_wine(), "winecfg", "-v", "win10"]:
            subprocess.run(command, env=self.env, check=True, **quiet)

    def copy_installed_prefix(self) -> None:
        installed = FOLDER / "prefix"
        shutil.copytree(installed, self.prefix, symlinks=True, ignore=shutil.ignore_patterns("windows"))
        (self.prefix / "drive_c" / "windows").symlink_to(installed / "drive_c" / "windows")  # large, and only read

    def run(self, *command: object, cwd: Path | None = None, timeout: float = 500) -> tuple[int | None, str]:
        """Its exit code (None if it ran out of time) and output. What it leaves running may hold the pipe open."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        words, output, deadline = [*_wine(), *map(str, command)], b"", time.monotonic() + timeout
        with subprocess.Popen(words, env=self.env, cwd=cwd or self.env["HOME"], **streams) as process:
            os.set_blocking(process.stdout.fileno(), False)
            while True:
                code = process.poll()
                output += process.stdout.read() or b""
                if code is not None or time.monotonic() > deadline:
                    process.kill()
                    return code, output.decode(errors="replace")
                time.sleep(0.05)

    def check(self, *command: object) -> None:
        code, output = self.run(*command)
        assert code == 0, f"{command} exited {code}\n{output}"

    def install(self, wheel: Path) -> Path:
        """Into a new virtual environment, by Windows' own pip. Returns its python.exe."""
        venv = self.prefix / "drive_c" / "my tools"
        self.check(
            FOLDER / "python" / "python.exe", "-m", "venv", "--without-pip", "--system-site-packages", r"C:\my tools"
        )
        python = venv / "Scripts" / "python.exe"
        self.check(python, "-m", "pip", "--isolated", "install", "--no-index", "--no-deps", windows_path(wheel))
        return python

    def shut_down(self) -> None:
        """Ends the processes of this prefix, and no others."""
        with suppress(subprocess.TimeoutExpired):
            subprocess.run(["wineserver", "--kill"], env=self.env, timeout=30, check=False)
        wait_for(lambda: not kill(self._processes()), "Wine's processes to end")  # its server can hang on the way out

    def _processes(self) -> list[psutil.Process]:
        everything = psutil.process_iter(["environ"])
        return [each for each in everything if (each.info["environ"] or {}).get("WINEPREFIX") == str(self.prefix)]


def _program(name: str) -> str:
    if not (found := shutil.which(name)):
        sys.exit(f"The tests under Wine need `{name}` on PATH. Install it, or leave them out by dropping --all.")
    return found


def _requirements() -> list[str]:
    """pip would judge the markers by the machine that it runs on, whatever --platform says."""
    locked = map(Requirement, (CHECKOUT / "requirements.lock").read_text().splitlines())
    wanted = [each for each in locked if not each.marker or each.marker.evaluate(_WINDOWS)]
    return [f"pip=={_PIP}", *(f"{each.name}{each.specifier}" for each in wanted if each.name not in _LARGE_AND_UNUSED)]


def _conda(name: str, *what: str) -> None:
    create = [_program("micromamba"), "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    subprocess.run([*create, "--prefix", FOLDER / name, *what], stdout=sys.__stderr__, check=True)


def _install_programs() -> None:
    _conda("python", "--platform", "win-64", f"python={_PYTHON}", f"nodejs={_NODE}")
    shutil.rmtree(FOLDER / "python" / "lib", ignore_errors=True)  # pip, put where Linux has it; Wine sees `Lib` twice
    _conda("actionlint", f"actionlint={_ACTIONLINT}")


def _install_codex() -> None:
    npm = ["npm", "install", "--os=win32", "--cpu=x64", "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
    subprocess.run([*npm, "--prefix", FOLDER / "npm", _CODEX], check=True)


def _install_wheels() -> None:
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--disable-pip-version-check",
        "--no-deps",
        "--no-compile",
    ]
    windows = ["--platform", "win_amd64", "--python-version", _PYTHON, "--only-binary", ":all:"]
    subprocess.run([*pip, *windows, "--target", FOLDER / "wheels", *_requirements()], check=True)


def _make_prefix() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        wine = Wine(Path(scratch))
        try:
            wine.boot()
        finally:
            wine.shut_down()
        _add_random_numbers(Path(scratch), wine.prefix / "drive_c/windows/system32/bcryptprimitives.dll")
        shutil.move(wine.prefix, FOLDER / "prefix")


def _add_random_numbers(scratch: Path, library: Path) -> None:
    """Rust code, such as pydantic's, needs one function that Wine 8 has only under an older name."""
    if not library.exists():
        (scratch / "forward.def").write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        link = [_program("ld"), "-m", "i386pep", "--shared", "--entry", "0", "-o", library, scratch / "forward.def"]
        subprocess.run(link, check=True)


@cache
def ensure_installed() -> Path:
    _program("wine")
    stamp = FOLDER / ".built-from"
    wanted = hashlib.sha256(Path(__file__).read_bytes() + " ".join([_CODEX, *_requirements()]).encode()).hexdigest()
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / "wine.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            shutil.rmtree(FOLDER, ignore_errors=True)
            FOLDER.mkdir()
            with ThreadPoolExecutor() as pool:
                for job in [*map(pool.submit, (_install_programs, _install_codex, _install_wheels, _make_prefix))]:
                    job.result()
            packages = FOLDER / "python" / "Lib" / "site-packages"
            shutil.rmtree(packages)
            (FOLDER / "wheels").rename(packages)
            stamp.write_text(wanted)
    return FOLDER


if __name__ == "__main__":
    print(ensure_installed())
