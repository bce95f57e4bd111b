"""install, doctor, smoke-test and uninstall, with one session of each real command-line provider."""

import pytest

from tests.harness.claude import ClaudeDriver
from tests.harness.codex import CodexDriver
from tests.harness.copilot import CopilotDriver
from tests.harness.model import Model
from tests.harness.opencode import OpenCodeDriver
from tests.harness.sandbox import Sandbox
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.providers


@pytest.fixture(scope="module")
def team():
    with Model() as model, Sandbox() as sandbox:
        drivers = [kind(sandbox, model) for kind in (CodexDriver, ClaudeDriver, OpenCodeDriver, CopilotDriver)]
        for driver in drivers:
            driver.prepare()
        sandbox.run("install")
        yield sandbox, {driver.provider: driver.start(f"{driver.install_name} one") for driver in drivers}


def results(team, *options, **how):
    sandbox, sessions = team
    for session in sessions.values():
        session.wait_idle()
    return {each["provider"]: each for each in sandbox.json("provider", "smoke-test", *options, **how)["results"]}


def test_doctor_finds_no_failure(team):
    sandbox, sessions = team
    checks = sandbox.json("doctor")["checks"]
    versions = {check["section"] for check in checks if (check["name"], check["level"]) == ("version", "ok")}
    assert versions >= {session.driver.install_name for session in sessions.values()}
    assert sandbox.json("doctor", "inventory")["ok"]


def test_the_smoke_test_passes_for_all(team):
    sandbox, sessions = team
    found = results(team, "--all-local")
    assert {provider: (each["name"], each["passed"]) for provider, each in found.items()} == {
        provider: (session.name, True) for provider, session in sessions.items()
    }
    assert sandbox.json("inbox") == []


def test_a_model_that_does_not_answer_fails_by_name(team):
    session = team[1]["claude_code_cli"]
    session.mute()
    try:
        (result,) = results(team, "--to", session.name, "--wait-seconds", 2, check=4).values()
    finally:
        session.mute(False)
    assert (result["name"], result["replied"]) == (session.name, False)
    assert result["error"].startswith("no reply in 2 s")


def test_an_answer_from_the_wrong_session_fails_by_name(team):
    sandbox, sessions = team
    asked, other = sessions["claude_code_cli"], sessions["codex_cli"]
    earlier = len(asked.seen("this phrase"))
    asked.mute()
    try:
        test = sandbox.popen("provider", "smoke-test", "--to", asked.name)
        (text,) = wait_for(lambda: asked.seen("this phrase")[earlier:], "the test's message")
        arguments = {
            key: text.partition(mark)[2].split()[0].strip('",})')
            for key, mark in {"to": '"to": ', "body": "phrase: ", "receiptForMessageId": 'MessageId": '}.items()
        }
        other.call_tool("axiowl_send_message", arguments)
        output = test.communicate(timeout=60)[0]
    finally:
        asked.mute(False)
    assert test.returncode == 4
    assert f"FAIL claude_code_cli {asked.name}: the wrong session replied: {other.name}" in output


def test_doctor_shows_waiting_mail_and_what_withdraws_it(team):
    sandbox, sessions = team
    session = sessions["claude_code_cli"]

    def mail():
        return next(check for check in sandbox.json("doctor")["checks"] if check["section"] == "mail")

    session.wait_idle()
    session.close()
    try:
        sent = sandbox.json("send", "--from", "me", "--to", session.id, "--body", "later", "--if-closed", "wait")
        reason = sandbox.wait_receipt(sent["message_id"], waiting_for=bool)["waiting_for"]
        found = mail()
        assert reason in found["detail"]
        sandbox.run(*found["fix"].split()[1:])
        assert mail()["detail"] == "none"
    finally:
        session.reopen()
        session.call_tool("axiowl_whoami")


def test_install_names_the_live_sessions_that_need_a_restart(team):
    sandbox, _ = team
    sandbox.run("uninstall", "claude")
    assert "Restart the session claude-one:" in sandbox.run("install", "claude").stdout
    assert "Restart" not in sandbox.run("install").stdout
