"""Starting at login. No service manager is ever run: the entries are checked as their managers read them."""

import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from axiowl.system.login import LaunchdAgent, SystemdUnit, WindowsLogonEntry
from axiowl.system.paths import Layout
from tests.harness.waiting import wait_for

ODD = "a b 100%h $HOME ${X} é日本"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")


def words_of(unit, setting):
    """A setting's words, unquoted by the rules of systemd.syntax(7) and systemd.service(5)."""
    (line,) = re.findall(rf"^{setting}=(.*)$", unit.read_text(), re.MULTILINE)
    assert "%" not in line.replace("%%", "")
    words = [re.sub(r"\\x(..)", lambda found: chr(int(found[1], 16)), word) for word in shlex.split(line)]
    return [word.replace("%%", "%") for word in words[:1] + [word.replace("$$", "$") for word in words[1:]]]


@pytest.fixture(params=[ODD, f'{ODD} O\'Brien "x" \\'], ids=["odd", "quotes"])
def odd_unit(request, sandbox, monkeypatch):
    folder = sandbox.folder(request.param)
    program = shutil.copy(sandbox.axiowl, folder / "axiowl")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(sandbox.home / ".config"))
    entry = SystemdUnit(Layout(str(folder / "state")), str(program))
    entry.enable()
    return Path(entry.place), folder / "state"


@on_linux
def test_enable_and_disable_are_each_done_once(sandbox):
    first, second = sandbox.json("service", "enable"), sandbox.json("service", "enable")
    units = sandbox.home / ".config/systemd/user"
    assert (first["changed"], second["changed"], first["path"]) == (True, False, str(units / "axiowl.service"))
    assert (units / "default.target.wants/axiowl.service").samefile(first["path"])
    assert words_of(units / "axiowl.service", "ExecStart") == [str(sandbox.axiowl.resolve()), "service", "run"]
    other = sandbox.json("service", "enable", env={"AXIOWL_HOME": sandbox.root / "other"})
    assert [sandbox.json("service", "disable")["changed"] for _ in range(2)] == [True, False]
    assert {path.name for path in units.rglob("*.service")} == {Path(other["path"]).name}


@on_linux
@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed (Debian: systemd)")
def test_systemd_accepts_the_unit(sandbox, odd_unit):
    def verify():
        command = ["systemd-analyze", "--user", "--man=no", "--generators=no", "verify", odd_unit[0]]
        done = subprocess.run(command, env=sandbox.env, capture_output=True, text=True)
        return done.returncode, done.stderr

    assert verify() == (0, "")
    if words_of(odd_unit[0], "ExecStart")[0] != "/bin/sh":
        (odd_unit[1].parent / "axiowl").unlink()
        assert f"{ODD}/axiowl is not executable" in verify()[1]


@on_linux
def test_the_units_command_runs_the_service_of_its_state_root(sandbox, odd_unit):
    unit, root = odd_unit
    env = dict(word.split("=", 1) for word in words_of(unit, "Environment"))
    assert env == {"AXIOWL_HOME": str(root)}
    service = sandbox.spawn(words_of(unit, "ExecStart"), env=env, stdout=subprocess.DEVNULL)
    wait_for((root / "runtime/endpoint").exists, "the service")
    assert sandbox.json("service", "status", env=env)["pid"] == service.pid
    assert sandbox.spawn(words_of(unit, "ExecStart"), env=env, stdout=subprocess.DEVNULL).wait(60) == 0
    sandbox.run("service", "stop", env=env)
    assert service.wait(60) == 0  # anything else would have it restarted


def test_the_launchd_agent(sandbox, monkeypatch):
    monkeypatch.setenv("HOME", str(sandbox.home))
    entry = LaunchdAgent(Layout(f"/{ODD} <&>/state"), f"/{ODD}/axiowl")
    assert (entry.enable(), entry.enable()) == (True, False)
    (path,) = (sandbox.home / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(path.read_bytes())
    assert agent["ProgramArguments"] == [f"/{ODD}/axiowl", "service", "run"]
    assert agent["EnvironmentVariables"] == {"AXIOWL_HOME": f"/{ODD} <&>/state"}
    assert (agent["Label"], agent["RunAtLoad"]) == (path.stem, True)
    assert (entry.disable(), entry.disable(), path.exists()) == (True, False, False)


def test_the_windows_command_runs_the_service_with_no_console(sandbox):
    root = sandbox.root / ODD
    python, *arguments = shlex.split(WindowsLogonEntry(Layout(str(root)), "axiowl").command_line())
    assert Path(python).name == "pythonw.exe"
    service = sandbox.spawn([sys.executable, *arguments])
    wait_for((root / "runtime/endpoint").exists, "the service")
    assert sandbox.json("service", "status", env={"AXIOWL_HOME": root})["pid"] == service.pid


def test_a_command_that_windows_would_pass_over_is_refused():
    with pytest.raises(OSError, match="shorter AXIOWL_HOME"):
        WindowsLogonEntry(Layout("/" + "x" * 250), "axiowl").command_line()
