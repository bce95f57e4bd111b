"""`axiowl doctor` and its inventory."""

import shlex
import signal
import uuid

import psutil
import pytest

from axiowl.core.errors import AxiOwlError
from axiowl.core.messages import Message
from axiowl.install.doctor import check_health
from axiowl.install.findings import ImpatientCaller
from axiowl.install.registry_checks import check_mail, check_rows
from axiowl.system.paths import Layout
from tests.install.machine import move_axiowl, pretend


def checks(sandbox, **options):
    return {(check["section"], check["name"]): check for check in sandbox.json("doctor", **options)["checks"]}


def failures(sandbox):
    return [check for check in sandbox.json("doctor", check=1)["checks"] if not check["ok"]]


def test_the_round_trip_is_real_and_leaves_nothing(sandbox):
    sandbox.run("send", "--from", "me", "--to", "me", "--body", "unread")
    assert checks(sandbox)["service", "round trip"]["ok"]
    assert [letter["body"] for letter in sandbox.json("inbox")] == ["unread"]
    assert [row["address"] for row in sandbox.json("list", "agents", "--all")] == ["me"]
    sandbox.run("service", "stop")
    assert len(sandbox.records("delivery", stage="provider_write_succeeded")) == 2


def test_each_failure_comes_with_the_command_that_mends_it(sandbox):
    pretend(sandbox, "claude")
    (missing,) = failures(sandbox)
    assert "missing from" in missing["detail"]
    sandbox.run(*shlex.split(missing["fix"])[1:])
    found = checks(sandbox)
    assert found["claude", "version"]["detail"].startswith("version 9.9.9")
    assert str(sandbox.axiowl.resolve()) in found["claude", "MCP entry and settings"]["detail"]
    assert found["claude", "verified against"]["detail"].startswith("Claude Code")

    move_axiowl(sandbox)
    text = sandbox.run("doctor", check=1).stdout
    assert "FAIL MCP entry and settings: out of date, or for another executable" in text
    assert "Next: axiowl install claude" in text


def test_the_folder_that_vs_code_shares_is_no_sign_of_copilot_cli(sandbox):
    (sandbox.home / ".copilot" / "session-state").mkdir(parents=True)
    assert not any(section == "copilot" for section, _ in checks(sandbox))


def test_a_broken_program_and_a_broken_file_are_named(sandbox):
    config = pretend(sandbox, "claude", "echo no such module >&2; exit 7") / "settings.json"
    config.write_text("[open")
    program, settings, _ = failures(sandbox)
    assert "exit code 7: no such module" in program["detail"]
    assert str(config) in settings["detail"]


def test_a_service_that_cannot_start_is_a_finding(sandbox):
    sandbox.state.mkdir()
    (sandbox.state / "store.sqlite3").write_text("not a database, and long enough to be read as a header" * 9)
    (found,) = failures(sandbox)
    assert "store.sqlite3" in found["detail"]


def test_a_service_that_hangs_is_given_up(sandbox):
    service = psutil.Process(sandbox.json("service", "start")["pid"])
    with ImpatientCaller(Layout(str(sandbox.state)), seconds=60) as caller:
        caller.call("status", {})
        caller.seconds = 0.05
        service.send_signal(signal.SIGSTOP)
        with pytest.raises(AxiOwlError, match="no answer in"):
            caller.call("status", {})
        service.send_signal(signal.SIGCONT)


def test_an_actor_that_is_down_fails_and_one_that_came_back_is_a_warning():
    actors = [
        {"name": name, "state": state, "restarts": restarts, "last_error": "killed"}
        for name, state, restarts in [("registry", "running", 0), ("mcp", "running", 1), ("codex", "down", 6)]
    ]
    found = check_health({"store_error": "the disk is full", "actors": actors}, Layout("/state"))
    assert {each.name: each.level for each in found} == {"store": "failure", "mcp": "warning", "codex": "failure"}


def row(name, **fields):
    usual = {"enabled": True, "sendable": True, "node_id": "local", "cwd": "/", "source": "discovery", "waiting": 0}
    return {**usual, "display_name": name, "address": name, "provider": "codex_cli", "last_error": "", **fields}


def test_a_dead_row_is_a_failure_only_if_someone_relies_on_it():
    rows = [
        row("fine"),
        row("far", node_id="other", cwd="/no/such"),
        row("off", enabled=False, sendable=False),
        row("moved", cwd="/no/such folder", waiting=1),
        row("typed", sendable=False, source="manual", last_error="no such thread"),
        *(row(f"old{number}", sendable=False, last_error="deleted") for number in range(7)),
    ]
    found = list(check_rows(rows))
    assert [(each.name, each.detail, each.fix) for each in found if not each.ok] == [
        ("stale rows", "typed (Codex): no such thread", "axiowl registry disable typed"),
        (
            "vanished folders",
            "moved (Codex): /no/such folder is gone",
            "mkdir -p '/no/such folder', or axiowl registry disable moved",
        ),
    ]
    assert [each.detail for each in found if each.ok][4:] == ["old4 (Codex): deleted", "and 2 more"]


def test_mail_is_stuck_after_ten_minutes():
    def to(name, created_at, **fields):
        return Message(message_id=f"{name}{created_at}", created_at=created_at, target_id=name, **fields)

    unsettled = [
        to("closed", 0, waiting_for="it is closed"),
        to("closed", 1),
        to("gated", 900, phase="gated", waiting_for="a release"),
        to("fresh", 999),
        to("delivered", 0, phase="watching", state="accepted_by_provider"),
    ]
    stuck, held = check_mail(unsettled, now=1000)
    assert (stuck.level, stuck.fix) == ("failure", "axiowl cancel closed0")
    assert stuck.detail.startswith("2 to")
    assert stuck.detail.endswith("for 17 min, waiting for: it is closed")
    assert (held.level, held.fix) == ("warning", "axiowl release gated900")


def test_the_inventory_fails_a_provider_with_no_sendable_row_and_counts_remote_rows_apart(sandbox):
    def counts(**options):
        found = sandbox.json("doctor", "inventory", **options)
        (stock,) = (each for each in found["providers"] if each["present"])
        return stock["provider"], stock["rows"], stock["local_sendable"], found["remote_rows"]

    (sandbox.bin / "ssh").symlink_to("/bin/false")  # so that nothing is dialled
    assert "no provider was found" in sandbox.run("doctor", "inventory", check=1).stdout
    pretend(sandbox, "claude")
    sandbox.run("registry", "add-node", "--id", "far", "--host", "far.invalid")
    sandbox.run("registry", "add-agent", "--name", "there", "--provider", "remote", "--node", "far", "--session", "1")
    assert counts(check=1) == ("claude", 0, 0, 1)
    sandbox.run("registry", "add-agent", "--name", "here", "--provider", "claude_code_cli", "--session", uuid.uuid4())
    assert counts() == ("claude", 1, 1, 1)
    sandbox.run("registry", "disable", "here")
    assert "FAIL claude | rows=1 | local_sendable=0" in sandbox.run("doctor", "inventory", check=1).stdout
