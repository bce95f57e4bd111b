"""The rules for Windows' shells and batch files, which are plain text on any system."""

import pytest

from axiowl.system.batch_files import past_the_shell
from axiowl.system.hooking import cmd_line, powershell_line

START = "@ECHO off\r\nGOTO start\r\n:find_dp0\r\nSET dp0=%~dp0\r\nEXIT /b\r\n:start\r\nSETLOCAL\r\nCALL :find_dp0\r\n"
NPM_NODE = (
    START + 'IF EXIST "%dp0%\\node.exe" (\r\n  SET "_prog=%dp0%\\node.exe"\r\n) ELSE (\r\n  SET "_prog=node"\r\n)\r\n'
    'endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%" --no-warnings "%dp0%\\pkg\\cli.js" %*\r\n'
)
NPM_PROGRAM = START + '"%dp0%\\pkg\\tool.exe"   %*\r\n'
PNPM = (
    '@SETLOCAL\r\n@IF EXIST "%~dp0\\node.exe" (\r\n  "%~dp0\\node.exe"  "%~dp0\\pkg\\cli.js" %*\r\n'
    ') ELSE (\r\n  node  "%~dp0\\pkg\\cli.js" %*\r\n)\r\n'
)
TEXT = 'two\nlines & "%PATH%"'


@pytest.mark.parametrize(
    ("shim", "start"),
    [
        (NPM_NODE, ["node.exe", "--no-warnings", "pkg/cli.js"]),
        (NPM_PROGRAM, ["pkg/tool.exe"]),
        (PNPM, ["node.exe", "pkg/cli.js"]),
    ],
    ids=["npm script", "npm program", "pnpm"],
)
def test_a_shim_is_replaced_by_what_it_runs(tmp_path, shim, start):
    (tmp_path / "tool.cmd").write_bytes(shim.encode())
    (tmp_path / "node.exe").touch()
    expected = [word if word.startswith("-") else str(tmp_path / word) for word in start]
    assert past_the_shell([str(tmp_path / "tool.cmd"), TEXT], "") == [*expected, TEXT]


def test_a_missing_node_is_named(tmp_path):
    (tmp_path / "tool.cmd").write_bytes(NPM_NODE.encode())
    with pytest.raises(OSError, match=r"needs node\.exe"):
        past_the_shell([str(tmp_path / "tool.cmd")], ".")


@pytest.mark.parametrize("word", ["a&b", "a|b", "%PATH%", '"', "a\nb", "a\n", "^", "!x!", "a>b", "(a)"])
def test_an_unknown_batch_file_is_given_nothing_that_cmd_would_read(tmp_path, word):
    (tmp_path / "tool.cmd").write_text("@other.exe %*\n")
    with pytest.raises(OSError, match="would alter"):
        past_the_shell([str(tmp_path / "tool.cmd"), word], "")


def test_hook_commands_are_quoted_for_each_shell():
    words = ["C:\\O'Neil’s $x & co\\axiowl.exe", "hook"]
    assert powershell_line(words) == "& 'C:\\O''Neil’’s $x & co\\axiowl.exe' hook"
    assert cmd_line(words) == '"C:\\O\'Neil’s $x & co\\axiowl.exe" hook'
    with pytest.raises(OSError, match="cannot be given"):
        cmd_line(["C:\\%USERNAME%\\axiowl.exe"])
