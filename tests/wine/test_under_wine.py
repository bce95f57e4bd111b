"""Runs `tests/platform` on Windows CPython under Wine, against the built wheel."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.harness import wine
from tests.harness.wheel import CHECKOUT, build_wheel

pytestmark = [pytest.mark.wine, pytest.mark.timeout(600)]

MODULES = sorted(f"platform/{path.name}" for path in (CHECKOUT / "tests/platform").glob("test_*.py"))


@pytest.fixture(scope="module")
def run_pytest():
    wine.ensure_installed()
    with tempfile.TemporaryDirectory(prefix="ax") as scratch:
        machine = wine.Wine(Path(scratch))
        machine.copy_installed_prefix()
        # The tests alone, so that `axiowl` can only be the installed one.
        project = Path(scratch, "project")
        shutil.copytree(CHECKOUT / "tests", project / "tests", ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(CHECKOUT / "pyproject.toml", project)
        try:
            machine.boot()
            python = machine.install(build_wheel(Path(scratch)))
            yield lambda *arguments: machine.run(python, "-m", "pytest", *arguments, cwd=project)
        finally:
            machine.shut_down()


@pytest.mark.parametrize("module", [*MODULES, "wine/real_codex.py"])
def test_on_windows(run_pytest, module):
    code, output = run_pytest(f"tests/{module}", "--tb=short", "-p", "no:cacheprovider", "-p", "no:xdist")
    assert code == 0, output
    assert "platform win32" in output
    assert re.search(r"= \d+ passed", output) and "skipped" not in output, output


def test_the_workflows_pass_actionlint():
    wine.ensure_installed()
    workflows = list((CHECKOUT / ".github/workflows").glob("*.yml"))
    assert workflows
    done = subprocess.run([wine.ACTIONLINT, *workflows], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
