"""`axiowl install` and `uninstall`, with the providers' own installers."""

import tomllib

import pytest

from axiowl.install.setup import LOCAL_PROVIDERS
from tests.install.machine import move_axiowl, pretend


def entry(config):
    return tomllib.loads(config.read_text(encoding="utf-8-sig"))["mcp_servers"]["axiowl"]


def test_install_shows_its_changes_and_uninstall_undoes_them(sandbox):
    assert "No provider was found" in sandbox.run("install").stdout
    config = pretend(sandbox, "codex") / "config.toml"
    original = b"\xef\xbb\xbf# mine\r\nmodel = 'm'"
    config.write_bytes(original)
    assert f"{config}: would add mcp_servers.axiowl" in sandbox.run("install", "--dry-run").stdout
    assert config.read_bytes() == original

    assert f"Codex: installed\n  {config}: added mcp_servers.axiowl\n" in sandbox.run("install").stdout
    assert entry(config)["command"] == str(sandbox.axiowl.resolve())
    assert "env" not in entry(config)
    assert not sandbox.json("install", "codex")["changed"]

    move_axiowl(sandbox)
    sandbox.run("install")
    assert entry(config)["command"] == str(sandbox.axiowl)
    assert "Codex: uninstalled" in sandbox.run("uninstall").stdout
    assert config.read_bytes() == original


def test_another_state_root_is_written_into_the_entry(sandbox):
    config = pretend(sandbox, "codex") / "config.toml"
    sandbox.run("install", env={"XDG_STATE_HOME": sandbox.root / "state é"})
    assert entry(config)["env"] == {"AXIOWL_HOME": str(sandbox.root / "state é" / "axiowl")}


def test_a_wrong_name_changes_nothing(sandbox):
    config = pretend(sandbox, "codex") / "config.toml"
    assert "use one of: codex" in sandbox.run("install", "codex", "codx", check=1).stderr
    assert "nothing to install for remote" in sandbox.run("install", "remote", check=1).stderr
    assert not config.exists()


def files_outside_the_state(sandbox):
    paths = (path for path in sandbox.home.rglob("*") if not path.is_relative_to(sandbox.state))
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.parametrize("has_ledger", [True, False])
def test_every_provider_is_installed_once_and_wholly_undone(sandbox, has_ledger):
    names = [provider.name for provider in LOCAL_PROVIDERS]
    for program in ("cursor-agent", "agy"):
        pretend(sandbox, program)
    before = files_outside_the_state(sandbox)
    assert [result["provider"] for result in sandbox.json("install", *names)["providers"]] == names
    installed = files_outside_the_state(sandbox)
    assert not sandbox.json("install", *names)["changed"]
    assert files_outside_the_state(sandbox) == installed
    if not has_ledger:
        (sandbox.state / "installed.json").unlink()
    sandbox.run("uninstall")
    after = files_outside_the_state(sandbox)
    assert "axiowl" not in str(after).lower()
    assert after == before or not has_ledger


def test_a_file_that_cannot_be_parsed_stops_no_other_provider(sandbox):
    config, settings = pretend(sandbox, "codex") / "config.toml", pretend(sandbox, "claude") / "settings.json"
    config.write_text("model = ")
    done = sandbox.run("install", check=1)
    assert f"left {config} untouched: it is not valid TOML" in done.stderr
    assert config.read_text() == "model = "
    assert "Claude Code: installed" in done.stdout
    assert "mcp__axiowl__axiowl_send_message" in settings.read_text()
