"""`axiowl install` and `uninstall`, with the providers' own installers."""

import tomllib

from tests.install.machine import move_axiowl, pretend_codex


def entry(config):
    return tomllib.loads(config.read_text(encoding="utf-8-sig"))["mcp_servers"]["axiowl"]


def test_install_shows_its_changes_and_uninstall_undoes_them(sandbox):
    assert "No provider was found" in sandbox.run("install").stdout
    config = pretend_codex(sandbox)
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
    config = pretend_codex(sandbox)
    sandbox.run("install", env={"XDG_STATE_HOME": sandbox.root / "state é"})
    assert entry(config)["env"] == {"AXIOWL_HOME": str(sandbox.root / "state é" / "axiowl")}


def test_a_wrong_name_changes_nothing(sandbox):
    config = pretend_codex(sandbox)
    assert "use one of: codex" in sandbox.run("install", "codex", "codx", check=1).stderr
    assert "nothing to install for remote" in sandbox.run("install", "remote", check=1).stderr
    assert not config.exists()
