"""Whatever differs by operating system stays in `axiowl/system`."""

import ast
import re
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
MODULES = "fcntl signal pwd grp termios tty pty resource select msvcrt winreg _winapi ctypes"
NAMES = """AF_UNIX fork killpg setsid getuid geteuid mkfifo O_NOFOLLOW O_NONBLOCK O_CLOEXEC start_new_session
creationflags preexec_fn pass_fds open_signal_receiver add_signal_handler connect_unix create_unix_listener
open_unix_connection start_unix_server os.kill os.name os.uname sys.platform platform.system"""
PATHS = re.compile(r"/(proc|dev|tmp|etc)(/|$)|/(usr/)?bin/")


def assumptions(source: str) -> set[str]:
    modules, names, found = set(MODULES.split()), set(NAMES.split()), set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import():
                found |= modules & {alias.name for alias in node.names}
            case ast.ImportFrom():
                imported = {name for each in node.names for name in (each.name, f"{node.module}.{each.name}")}
                found |= (modules & {node.module}) | (names & imported)
            case ast.Attribute():
                found |= names & {node.attr, f"{getattr(node.value, 'id', '')}.{node.attr}"}
            case ast.keyword():
                found |= names & {node.arg}
            case ast.Constant(value=str(text)) if PATHS.match(text):
                found.add(text)
    return found


@pytest.mark.parametrize(
    "source", ["import fcntl", "from signal import SIGHUP", "socket.AF_UNIX", "f'/proc/{pid}'", "os.kill(1, 0)"]
)
def test_an_assumption_is_noticed(source):
    assert assumptions(source)


def test_none_is_made_outside_the_platform_layer():
    sources = {path.resolve() for top in ("axiowl", "actors", "transports") for path in (CHECKOUT / top).rglob("*.py")}
    outside = [path for path in sources if path.parent != (CHECKOUT / "axiowl" / "system").resolve()]
    assert len(outside) > 100
    assert {path.name: found for path in outside if (found := assumptions(path.read_text(encoding="utf-8")))} == {}
