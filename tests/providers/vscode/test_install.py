"""`axiowl install vscode`, against real code-server and stand-ins for the desktop builds' commands."""

import json
import zipfile

import pytest

from tests.harness.vscode_window import Editor

COMMAND = """#!/bin/sh
list="$HOME/$(basename "$0").list"
case "$1" in
  --list-extensions) cat "$list" 2>/dev/null || true ;;
  --install-extension) python -c '
import json, sys, zipfile
print("axiowl.bridge@" + json.loads(zipfile.ZipFile(sys.argv[1]).read("extension/package.json"))["version"])
' "$2" >> "$list" ;;
  --uninstall-extension) rm "$list" ;;
esac
"""


def add_command(sandbox, name, script=COMMAND):
    (sandbox.bin / name).write_text(script)
    (sandbox.bin / name).chmod(0o755)


def test_each_build_gets_the_extension_once_and_loses_it_again(sandbox):
    for name in ("code", "code-insiders", "codium"):
        add_command(sandbox, name)
    sandbox.run("install", "vscode-native", "--dry-run")
    assert not list(sandbox.home.glob("*.list"))
    sandbox.run("install", "vscode-native")
    assert not sandbox.json("install", "vscode-native")["changed"]
    assert [len(file.read_text().splitlines()) for file in sandbox.home.glob("*.list")] == [1, 1, 1]
    with zipfile.ZipFile(sandbox.state / "vscode/axiowl-bridge.vsix") as package:
        assert json.dumps(str(sandbox.state)) in package.read("extension/bridge.cjs").decode()
        assert "enabledApiProposals" not in json.loads(package.read("extension/package.json"))

    (sandbox.home / "codium.list").write_text("axiowl.bridge@0.0.1\n")
    assert "extension in VSCodium: out of date" in sandbox.run("doctor", check=1).stdout
    sandbox.run("uninstall", "vscode-native")
    assert not [*sandbox.home.glob("*.list"), *sandbox.state.glob("vscode/*")]


def test_a_build_that_fails_or_has_no_command_is_named_and_stops_no_other(sandbox):
    add_command(sandbox, "codium")
    sandbox.folder("home/.config/Code - Insiders")
    assert "`code-insiders` is not on PATH" in sandbox.run("install", "vscode-native").stdout
    (sandbox.home / "codium.list").unlink()
    add_command(sandbox, "code", "#!/bin/sh\necho no display >&2; exit 3\n")
    failure = sandbox.run("install", "vscode-native", check=1).stderr
    assert "no display" in failure
    assert "Install from VSIX" in failure
    assert (sandbox.home / "codium.list").exists()


@pytest.mark.vscode
def test_real_vs_code_installs_and_uninstalls_it(sandbox):
    listing = Editor(sandbox, "").data / "extensions/extensions.json"
    sandbox.run("install", "vscode")
    assert "axiowl.bridge" in listing.read_text()
    assert not (sandbox.home / ".copilot").exists()  # code-server's agent host cannot be reached
    sandbox.run("uninstall", "vscode")
    assert "axiowl.bridge" not in listing.read_text()
    assert "stand-in" in listing.read_text()
