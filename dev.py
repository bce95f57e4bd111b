"""Set up this checkout and use it. Needs only Python 3.11+, and Node for the tests.

python dev.py demo            a real message through the real service, with no provider or account
python dev.py test            linters, and the tests on the real Codex, Claude Code, OpenCode and Copilot
python dev.py test --quick    linters, and only the tests that need no other program
python dev.py test --all      also real sshd, VS Code and Wine; installs Debian packages for them
python dev.py bench [NAME...] the benchmarks, on a built wheel
"""

import argparse
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
# The tiers beyond the default, each with the module that installs its programs.
TIERS = {"ssh": "tests.harness.sshd", "vscode": "tests.harness.vscode_programs", "wine": "tests.harness.wine"}


def run(*command: object, **options) -> subprocess.CompletedProcess:
    words = [str(word) for word in command]
    print("$", shlex.join([Path(words[0]).name, *words[1:]]), flush=True)
    done = subprocess.run(words, cwd=ROOT, check=False, **options)
    if done.returncode:
        sys.exit(done.returncode)
    return done


def set_up(*, for_tests: bool) -> None:
    wanted = hashlib.sha256((ROOT / "requirements.lock").read_bytes() + (ROOT / "pyproject.toml").read_bytes())
    stamps = [VENV / f"{kind}-{wanted.hexdigest()[:12]}" for kind in ("tests", "product")]
    if stamps[0].exists() or (stamps[1].exists() and not for_tests):
        return
    if not shutil.which("pip", path=BIN):
        venv.create(VENV, with_pip=True)
    lock = "--requirement" if for_tests else "--constraint"
    run(BIN / "python", "-m", "pip", "install", "--quiet", lock, "requirements.lock", "--editable", ".")
    stamps[0 if for_tests else 1].touch()


def demo() -> None:
    set_up(for_tests=False)
    with tempfile.TemporaryDirectory(prefix="axiowl-demo-") as scratch:
        # A home of its own, so that it meets none of your agents and leaves nothing behind.
        env = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR", "XDG_RUNTIME_DIR"), scratch)
        env |= {name: os.environ[name] for name in ("SYSTEMROOT", "LANG") if name in os.environ}
        try:
            for line in (
                "registry add-agent --name Reviewer --provider mailbox",
                "send --to Reviewer --from me --body 'Is the build green?' --wait provider",
                "inbox Reviewer",
                "trace --last",
            ):
                print()
                run(BIN / "axiowl", *shlex.split(line), env=env)
        finally:
            subprocess.run([BIN / "axiowl", "service", "stop"], env=env, stdout=subprocess.DEVNULL, check=False)


def install_system_packages(modules: list[str]) -> None:
    listing = (
        "import importlib, sys; print(*(p for m in sys.argv[1:] for p in importlib.import_module(m).APT_PACKAGES))"
    )
    packages = subprocess.check_output([BIN / "python", "-c", listing, *modules], cwd=ROOT, text=True).split()
    packages.append("systemd")  # for systemd-analyze, which checks the login entry
    if not shutil.which("apt-get"):
        print(f"These must be installed, under whatever names your system has for them: {', '.join(packages)}")
        return

    def is_installed(package: str) -> bool:
        query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
        return subprocess.run(query, capture_output=True, text=True, check=False).stdout == "installed"

    if missing := [package for package in packages if not is_installed(package)]:
        apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "--yes", "--no-install-recommends", *missing, stdout=subprocess.DEVNULL)


def lint() -> None:
    run(BIN / "ruff", "check")
    run(BIN / "ruff", "format", "--check")
    for platform in "linux", "darwin", "win32":
        run(BIN / "mypy", "--platform", platform)
    run(BIN / "lint-imports")


def test(*, quick: bool, everything: bool, pytest_arguments: list[str]) -> None:
    set_up(for_tests=True)
    modules = [*([] if quick else ["tests.harness.programs"]), *(TIERS.values() if everything else [])]
    if everything:
        install_system_packages(list(TIERS.values()))
    installers = [subprocess.Popen([BIN / "python", "-m", module], cwd=ROOT) for module in modules]
    try:
        lint()
    finally:
        failed = [installer.args for installer in installers if installer.wait()]
    if failed:
        sys.exit(f"Could not install the programs to test against: {failed}")
    left_out = [] if everything else [*TIERS, *["providers"] * quick]
    tiers = ["-m", " and ".join(f"not {tier}" for tier in left_out)] if left_out else []
    workers = min(4, os.cpu_count() or 1)
    run(BIN / "python", "-m", "pytest", "-q", "-n", workers, "--dist", "loadfile", *tiers, *pytest_arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=("demo", "test", "bench"))
    tier = parser.add_mutually_exclusive_group()
    tier.add_argument("--quick", action="store_true")
    tier.add_argument("--all", action="store_true")
    arguments, rest = parser.parse_known_args()
    if arguments.job == "demo":
        demo()
    elif arguments.job == "test":
        test(quick=arguments.quick, everything=arguments.all, pytest_arguments=rest)
    else:
        set_up(for_tests=True)
        run(BIN / "python", "-m", "bench", *rest)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("AxiOwl needs Python 3.11 or later.")
    main()
