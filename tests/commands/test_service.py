import json
import stat

import pytest

from axiowl import __version__
from axiowl.cli.table import MODULES, commands_starting_with
from axiowl.system.locks import is_locked
from axiowl.system.paths import Layout
from tests.harness.waiting import wait_for


def test_start_status_and_stop(sandbox):
    assert sandbox.json("service", "status")["running"] is False
    pid = sandbox.json("service", "start")["pid"]
    assert sandbox.json("service", "status") | {"running": True, "pid": pid} == sandbox.json("service", "start")
    status = sandbox.json("status")
    assert {"registry", "discovery", "pipeline", "delivery", "evidence"} <= {each["name"] for each in status["actors"]}
    assert (status["version"], status["state_root"], status["agents"]) == (__version__, str(sandbox.state), 1)
    assert stat.S_IMODE(sandbox.state.stat().st_mode) == 0o700
    sandbox.run("service", "stop")
    assert sandbox.json("service", "status")["running"] is False


def test_stop_also_ends_a_service_that_is_only_starting(sandbox):
    service, layout = sandbox.popen("service", "run"), Layout(str(sandbox.state))
    wait_for(lambda: is_locked(layout.lock), "it to take its lock")
    assert "has stopped" in sandbox.run("service", "stop").stdout
    assert service.wait(60) == 0


def test_run_stays_in_the_foreground_until_it_is_told_to_stop(sandbox):
    service = sandbox.popen("service", "run", "--json")
    assert json.loads(service.stdout.readline())["pid"] == service.pid
    assert "already running" in sandbox.run("service", "run").stdout
    service.terminate()
    assert (service.wait(), service.stderr.read()) == (0, "")


@pytest.mark.parametrize(("variable", "below"), [("AXIOWL_HOME", ""), ("XDG_STATE_HOME", "axiowl")])
def test_a_long_odd_state_root_works_and_clients_need_nothing_else(sandbox, variable, below):
    root = sandbox.root / ("état du hibou 🦉 " * 8).strip() / ("x" * 120)
    env = {variable: root}
    sandbox.run("send", "--to", "me", "--from", "me", "--body", "hi", env=env)
    bare = {**env, "TMPDIR": None, "XDG_RUNTIME_DIR": None}
    assert [letter["body"] for letter in sandbox.json("inbox", env=bare)] == ["hi"]
    assert (root / below / "store.sqlite3").exists()
    sandbox.run("service", "stop", env=env)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"max_hop = 5\n", "unknown setting 'max_hop'; did you mean 'max_hops'"),
        (b'max_hops = "five"\n', "max_hops"),
        (b"max_hops = \n", "line 1"),
        ("max_hops = 5\n".encode("utf-16"), "not UTF-8"),
    ],
    ids=["typo", "type", "syntax", "utf-16"],
)
def test_a_mistake_in_the_settings_is_named(sandbox, content, words):
    sandbox.state.mkdir()
    (sandbox.state / "config.toml").write_bytes(content)
    error = sandbox.run("status", check=1).stderr
    assert (words in error, "config.toml" in error, "Traceback" in error) == (True, True, False)


def test_a_folder_that_users_share_is_not_made_private(sandbox):
    (common := sandbox.folder("common")).chmod(0o1777)
    assert "shared between users" in sandbox.run("status", env={"AXIOWL_HOME": common}, check=1).stderr
    assert stat.S_IMODE(common.stat().st_mode) == 0o1777


def test_settings_work_as_notepad_saves_them(sandbox):
    sandbox.state.mkdir()
    (sandbox.state / "config.toml").write_bytes(b'\xef\xbb\xbf# mine\r\nendpoint = "tcp"\r\n')
    assert sandbox.json("status")["endpoint"].startswith("tcp://127.0.0.1:")


def test_every_command_has_help_and_json(shared):
    overview = shared.run("--help").stdout
    for word in MODULES:
        assert f"\n  {word} " in overview
        assert commands_starting_with(word)
    for command in commands_starting_with("registry") + commands_starting_with("doctor"):
        text = shared.run(*command.words, "--help").stdout
        assert "--json" in text
        assert " ".join(command.help.split()[:4]) in text
    assert shared.run("--version").stdout == f"axiowl {__version__}\n"


def test_the_shell_completes_agent_names(shared, mailbox):
    mailbox("Reviewer")
    spaced = mailbox("rev two")
    env = {"_AXIOWL_COMPLETE": "complete_bash", "COMP_CWORD": 3}
    assert shared.run(env={**env, "COMP_WORDS": "axiowl send --to Rev"}).stdout.split() == ["Reviewer"]
    assert shared.run(env={**env, "COMP_WORDS": "axiowl send --to rev"}).stdout.split() == [spaced["address"]]


def test_delivery_worker_delivers_a_file_once_and_removes_it(shared, mailbox):
    name, path = mailbox()["display_name"], shared.project / "request.json"
    path.write_text(json.dumps({"type": "delivery_worker_request", "to": name, "from": "me", "body": "hi"}))
    checked = shared.json("delivery-worker", "--request", path, "--validate-only")
    assert (checked["state"], path.exists(), shared.json("inbox", name)) == ("validated", True, [])
    result = shared.json("delivery-worker", "--request", path)
    assert (result["type"], result["accepted"], path.exists()) == ("delivery_worker_result", True, False)
    assert [letter["body"] for letter in shared.json("inbox", name)] == ["hi"]
    path.write_text("{")
    assert "request.json" in shared.json("delivery-worker", "--request", path, check=1)["error"]
    for event in "delivery_worker_validation_accepted", "delivery_worker_request_parse_failed":
        wait_for(lambda event=event: shared.records("events", event_type=event), event)
