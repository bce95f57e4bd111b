from axiowl.actors.places import Places
from axiowl.providers.table import PROVIDERS

CLAUDE = PROVIDERS["claude"]


def shell(tmp_path, **more):
    program = tmp_path / "claude"
    program.touch(0o755)
    return {"HOME": str(tmp_path), "PATH": str(tmp_path), **more}


def test_a_later_service_needs_nothing_from_its_starter_and_no_key_is_recorded(tmp_path):
    path = str(tmp_path / "places.json")
    places = Places(path, {})
    places.record(shell(tmp_path, CLAUDE_CONFIG_DIR="/conf", ANTHROPIC_API_KEY="the-key", UNRELATED="x"))
    assert places.of(CLAUDE).env["ANTHROPIC_API_KEY"] == "the-key"
    assert "ANTHROPIC_API_KEY" not in places.of(PROVIDERS["codex"]).env
    assert "the-key" not in (tmp_path / "places.json").read_text()
    place = Places(path, {"PATH": "/nowhere", "CLAUDE_CONFIG_DIR": "/other", "ANTHROPIC_API_KEY": "other"}).of(CLAUDE)
    assert place.program == str(tmp_path / "claude")
    assert place.env == {"HOME": str(tmp_path), "PATH": str(tmp_path), "CLAUDE_CONFIG_DIR": "/conf"}


def test_one_sessions_variables_reach_no_other(tmp_path):
    places = Places(str(tmp_path / "places.json"), {})
    places.record(shell(tmp_path))
    places.record(shell(tmp_path, CLAUDECODE="1", ANTHROPIC_BASE_URL="http://127.0.0.1:1", ANTHROPIC_API_KEY="key"))
    assert places.of(CLAUDE).env == shell(tmp_path)
