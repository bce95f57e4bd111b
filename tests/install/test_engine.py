"""The engine on real files."""

import json
import os
import tomllib
from pathlib import Path

import pytest

from axiowl.core.errors import AxiOwlError
from axiowl.install import engine
from axiowl.providers.installer import Item, OwnFile, Value
from axiowl.system.paths import Layout


class Machine:
    def __init__(self, folder):
        self.layout, self.home = Layout(str(folder / "state")), folder / "home"
        self.home.mkdir()
        self.settings = self.home / "settings.json"
        self.ledger = folder / "state" / "installed.json"

    def wants(self, program="/opt/one/axiowl"):
        return [
            Value(self.settings, ("servers", "axiowl"), {"command": program, "args": ["mcp-server"]}),
            Item(self.settings, ("hooks", "stop"), {"command": f"{program} hook cursor"}),
            Item(self.settings, ("allow",), "mcp__axiowl__axiowl_ask"),
            OwnFile(self.home / "plugins" / "axiowl" / "main.js", f"run({program})".encode()),
        ]

    def install(self, wants, owner="one", **options):
        changes, errors = engine.apply(self.layout, owner, wants, **options)
        assert errors == []
        return changes

    def uninstall(self, wants, owner="one"):
        return self.install(wants, owner, removing=True)

    def read(self):
        return json.loads(self.settings.read_text())

    def snapshot(self):
        return {path: path.is_file() and path.read_bytes() for path in self.home.rglob("*")}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_the_files_and_folders_that_we_made_go_again(machine):
    wants = [*machine.wants(), Value(machine.home / "a" / "b" / "config.toml", ("servers", "axiowl"), {"on": True})]
    assert [change.action for change in machine.install(wants)] == ["add"] * 5
    assert machine.install(wants) == []
    assert [change.action for change in machine.uninstall(wants)] == ["remove"] * 5
    assert machine.uninstall(wants) == []
    assert machine.snapshot() == {}
    assert not machine.ledger.exists()


def test_a_dry_run_reports_the_same_and_writes_nothing(machine):
    planned = machine.install(machine.wants(), dry_run=True)
    assert machine.snapshot() == {}
    assert not machine.ledger.parent.exists()
    assert machine.install(machine.wants()) == planned


def test_new_entries_follow_the_style_of_the_file(machine):
    machine.settings.write_text('{\n\t"allow": ["ls"], // mine\n\t"servers": {\n\t\t"x": 1 // about x\n\t},\n}\n')
    machine.install([Value(machine.settings, ("servers", "axiowl"), {"a": 1}), Item(machine.settings, ("allow",), "b")])
    assert machine.settings.read_text() == (
        '{\n\t"allow": ["ls", "b"], // mine\n\t"servers": {\n\t\t"x": 1, // about x\n'
        '\t\t"axiowl": {\n\t\t\t"a": 1\n\t\t}\n\t},\n}\n'
    )


def test_a_comment_above_the_table_after_ours_stays(machine):
    config = machine.home / "config.toml"
    wants = [Value(config, ("servers", "axiowl"), {"command": "axiowl", "tools": {"ask": {"mode": "approve"}}})]
    machine.install(wants)
    assert tomllib.loads(config.read_text()) == {"servers": {"axiowl": wants[0].value}}
    users = "\n# for work\n[profiles.work]\nmodel = 'm'\n"
    config.write_text(config.read_text() + "\n[servers.axiowl.env]\nA = '1'\n" + users)
    machine.uninstall(wants)
    assert config.read_text() == users


def test_links_and_modes_are_kept(machine):
    real = machine.home / "dotfiles.json"
    real.write_text("{ }")
    real.chmod(0o640)
    machine.settings.symlink_to(real.name)
    machine.install(machine.wants())
    assert "axiowl" in real.read_text()
    machine.uninstall(machine.wants())
    assert (machine.settings.readlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        Path(real.name),
        "{ }",
        0o640,
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"a": 1\n"b": 2}', "line 3"),
        (b"[]", "does not hold a JSON object"),
        (b"{,}", "line 1"),
        (b'{"servers": []}', "servers does not hold named settings"),
        (b'{"allow": "all"}', "allow is not a list"),
        ("{}".encode("utf-16"), "not saved as UTF-8"),
        (b"[" * 100_000, "recursion"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_parsed_is_named_and_left(machine, content, cause):
    machine.settings.write_bytes(content)
    changes, (error,) = engine.apply(machine.layout, "one", machine.wants())
    assert f"left {machine.settings} untouched" in error
    assert cause in error
    assert machine.settings.read_bytes() == content
    assert [Path(change.path).name for change in changes] == ["main.js"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anything")
def test_a_read_only_file_is_left(machine):
    machine.settings.write_text("{}")
    machine.settings.chmod(0o400)
    assert "read-only" in engine.apply(machine.layout, "one", machine.wants()).errors[0]
    assert machine.settings.read_text() == "{}"


def test_a_file_of_the_users_is_never_taken_for_ours(machine):
    path = machine.home / "package.json"
    path.write_text("mine")
    assert "needs that name" in engine.apply(machine.layout, "one", [OwnFile(path, b"{}")]).errors[0]
    machine.uninstall([OwnFile(path, b"{}")])
    assert path.read_text() == "mine"


@pytest.mark.parametrize("has_ledger", [True, False])
def test_an_install_from_another_path_replaces_the_entries(machine, has_ledger):
    machine.install(machine.wants())
    if not has_ledger:
        machine.ledger.unlink()
    machine.install(machine.wants("'/opt/number two/axiowl'"))
    assert machine.read()["hooks"]["stop"] == [{"command": "'/opt/number two/axiowl' hook cursor"}]
    assert "/opt/one" not in str(machine.snapshot())
    machine.uninstall(machine.wants())
    assert "axiowl" not in str(list(machine.snapshot().values()))


def test_without_a_ledger_only_what_is_recognisably_ours_goes(machine):
    mine = {
        "servers": {"other": {"command": "x"}},
        "hooks": {"stop": [{"command": "axiowl send --to me"}, {"command": "make && axiowl hook cursor"}]},
        "allow": ["mcp__axiowl__mine"],
        "experimental": True,
    }
    machine.settings.write_text(json.dumps(mine))
    machine.install(machine.wants())
    machine.ledger.unlink()
    machine.uninstall([*machine.wants("/elsewhere/axiowl"), Value(machine.settings, ("experimental",), True)])
    assert machine.read() == mine
    assert not (machine.home / "plugins" / "axiowl").exists()


def test_an_old_value_comes_back_unless_the_user_has_chosen_another(machine):
    machine.settings.write_text('{"a": "old", "b": "old", "c": "new", "d": "old"}')
    wants = [Value(machine.settings, (key,), "new", only_if_absent=key in "de") for key in "abcde"]
    machine.install(wants)
    assert machine.read() == {"a": "new", "b": "new", "c": "new", "d": "old", "e": "new"}
    machine.settings.write_text(json.dumps(machine.read() | {"b": "chosen"}))
    machine.uninstall(wants)
    assert machine.read() == {"a": "old", "b": "chosen", "c": "new", "d": "old"}


def test_what_two_providers_want_stays_until_both_have_gone(machine):
    machine.settings.write_text('{"on" : false}')
    before = machine.snapshot()
    wants = [*machine.wants(), Value(machine.settings, ("on",), True)]
    machine.install(wants, "one")
    installed = machine.snapshot()
    assert machine.install(wants, "two") == machine.uninstall(wants, "one") == machine.uninstall(wants, "one") == []
    assert machine.snapshot() == installed
    machine.uninstall(wants, "two")
    assert machine.snapshot() == before


def test_the_ledger_alone_undoes_and_holds_no_other_setting(machine):
    machine.settings.write_text('{"allow": [], "apiKey": "sk-secret", "servers": {}}')
    before = machine.snapshot()
    machine.install(machine.wants())
    assert "sk-secret" not in machine.ledger.read_text()
    machine.uninstall([])
    assert machine.snapshot() == before


def test_a_damaged_ledger_is_named(machine):
    machine.install(machine.wants())
    machine.ledger.write_text('{"files": 1')
    with pytest.raises(AxiOwlError, match=r"installed\.json is damaged.*delete it"):
        machine.uninstall(machine.wants())


def write_during_our_writes(monkeypatch, path, texts):
    replace_file, texts = engine.replace_file, iter(texts)

    def racing(*arguments, **options):
        replace_file(*arguments, **options)
        if text := next(texts, None):
            path.write_text(text)

    monkeypatch.setattr(engine, "replace_file", racing)


def test_a_write_by_the_provider_at_the_same_moment_is_kept(machine, monkeypatch):
    machine.settings.write_text('{"starts": 1}')
    write_during_our_writes(monkeypatch, machine.settings, ['{"starts": 2}'])
    machine.install(machine.wants())
    assert machine.read()["starts"] == 2
    assert "axiowl" in machine.read()["servers"]
    machine.uninstall(machine.wants())
    assert machine.snapshot() == {machine.settings: b'{"starts": 2}'}


def test_a_file_that_never_rests_is_given_up(machine, monkeypatch):
    write_during_our_writes(monkeypatch, machine.settings, (f'{{"starts": {count}}}' for count in range(100)))
    assert "keeps writing it" in engine.apply(machine.layout, "one", machine.wants()[:1]).errors[0]
    assert list(machine.read()) == ["starts"]
    assert not machine.ledger.exists()
