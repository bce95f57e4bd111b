"""Starting the service at login.

Each entry is what its manager reads at the next login, so no manager has to be running or be told.
"""

import hashlib
import os
import plistlib
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

from axiowl.system.files import replace_file
from axiowl.system.paths import Layout, home_state_root

_RUN_KEY = r"Software\Microsoft\Windows\CurrentVersion\Run"
_RUN_CHARACTERS = 260  # Windows passes over a longer command


class LoginEntry(ABC):
    """Runs `axiowl service run` for one state root. Each root has an entry of its own."""

    kind: str

    def __init__(self, layout: Layout, executable: str) -> None:
        self.layout, self.command = layout, [executable, "service", "run"]
        digest = hashlib.sha256(os.fsencode(layout.root)).hexdigest()[:8]
        self.name = "axiowl" if layout.root == home_state_root() else f"axiowl-{digest}"

    @property
    @abstractmethod
    def place(self) -> str: ...

    @abstractmethod
    def enable(self) -> bool:
        """Returns whether anything changed, as `disable` does."""

    @abstractmethod
    def disable(self) -> bool: ...

    def obstacle(self) -> str | None:
        """Why this machine will not act on the entry."""
        return None


def _write(path: Path, content: bytes) -> bool:
    if path.exists() and path.read_bytes() == content:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(str(path), content, mode=0o644, durable=True)
    return True


def _remove(*paths: Path) -> bool:
    found = [path for path in paths if os.path.lexists(path)]
    for path in found:
        path.unlink()
    return bool(found)


def _unit_word(text: str) -> str:
    escaped = "".join(f"\\x{ord(each):02x}" if each in '\\"' or each < " " else each for each in text)
    return f'"{escaped.replace("%", "%%")}"'


class SystemdUnit(LoginEntry):
    kind = "systemd user unit"

    @property
    def place(self) -> str:
        config = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        return os.path.join(config, "systemd", "user", f"{self.name}.service")

    def enable(self) -> bool:
        changed, link = _write(Path(self.place), os.fsencode(self._text())), self._link()
        if link.exists() and link.samefile(self.place):
            return changed
        link.parent.mkdir(exist_ok=True)
        _remove(link)
        link.symlink_to(self.place)  # all that `systemctl enable` does
        return True

    def disable(self) -> bool:
        return _remove(self._link(), Path(self.place))

    def obstacle(self) -> str | None:
        return None if os.path.isdir("/run/systemd/system") else "systemd is not running on this machine"

    def _link(self) -> Path:
        unit = Path(self.place)
        return unit.parent / "default.target.wants" / unit.name

    def _text(self) -> str:
        words = self.command
        if any(each in "\\\"'" or each < " " for each in words[0]):
            # systemd refuses such a program but takes it as an argument, and only in arguments is $ special.
            words = [word.replace("$", "$$") for word in ("/bin/sh", "-c", 'exec "$@"', "sh", *words)]
        return (
            "[Unit]\n"
            "Description=AxiOwl, messages between coding agents\n\n"
            "[Service]\n"
            f"Environment={_unit_word(f'AXIOWL_HOME={self.layout.root}')}\n"
            f"ExecStart={' '.join(map(_unit_word, words))}\n"
            "Restart=on-failure\n"
            "RestartSec=1\n"
            "# An agent's turn in progress outlives the service.\n"
            "KillMode=process\n\n"
            "[Install]\n"
            "WantedBy=default.target\n"
        )


class LaunchdAgent(LoginEntry):
    kind = "launchd agent"

    @property
    def place(self) -> str:
        return os.path.expanduser(f"~/Library/LaunchAgents/local.{self.name}.plist")

    def enable(self) -> bool:
        agent = {
            "Label": Path(self.place).stem,
            "ProgramArguments": self.command,
            "EnvironmentVariables": {"AXIOWL_HOME": self.layout.root},
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "AbandonProcessGroup": True,  # an agent's turn in progress outlives the service
        }
        return _write(Path(self.place), plistlib.dumps(agent))

    def disable(self) -> bool:
        return _remove(Path(self.place))


class WindowsLogonEntry(LoginEntry):
    kind = "Windows logon entry"

    @property
    def place(self) -> str:
        return rf"HKEY_CURRENT_USER\{_RUN_KEY}\{self.name}"

    def command_line(self) -> str:
        """pythonw opens no console window. An entry cannot set a variable, so the root is an argument."""
        python = os.path.join(os.path.dirname(sys.executable), "pythonw.exe")
        line = subprocess.list2cmdline([python, "-Pm", "axiowl.cli.at_logon", self.layout.root])
        if len(line) > _RUN_CHARACTERS:
            raise OSError(f"a logon command has {_RUN_CHARACTERS} characters at most; set a shorter AXIOWL_HOME")
        return line

    def enable(self) -> bool:
        return _set_run_value(self.name, self.command_line())

    def disable(self) -> bool:
        return _set_run_value(self.name, None)


def _set_run_value(name: str, command: str | None) -> bool:
    if sys.platform == "win32":
        import winreg

        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, _RUN_KEY) as key:
            try:
                before = winreg.QueryValueEx(key, name)[0]
            except FileNotFoundError:
                before = None
            if command:
                winreg.SetValueEx(key, name, 0, winreg.REG_SZ, command)
            elif before is not None:
                winreg.DeleteValue(key, name)
            return bool(before != command)
    raise OSError("only Windows has logon entries")


def login_entry(layout: Layout, executable: str) -> LoginEntry:
    if sys.platform == "win32":
        return WindowsLogonEntry(layout, executable)
    return LaunchdAgent(layout, executable) if sys.platform == "darwin" else SystemdUnit(layout, executable)
