"""Hooks, attaching and headless resumes, against the fake `agy`."""

import uuid

import pytest

from tests.harness.driver import unique
from tests.harness.waiting import wait_for
from tests.providers.antigravity import fixtures
from tests.providers.antigravity.driver import ATTACH_REQUEST, TerminalDriver
from tests.providers.fake_agent import SHELL_TOOL

SIDECAR = "axiowl.providers.antigravity.sidecar"
WOKEN = "agentapi_send_message"


@pytest.fixture(scope="module")
def agy():
    with TerminalDriver.installed() as driver:
        yield driver
        logged = driver.logged()
        assert "Traceback" not in logged
        assert not any(each["token"] in logged for each in driver.notes("token"))


@pytest.fixture
def session(agy):
    session = agy.start(unique("Session"), attach=False)
    yield session
    session.kill()


def test_unattached_it_keeps_its_mail_for_its_next_turn_and_is_asked_once(agy, session):
    agy.waits(message_id := agy.send(session.id, mark := unique()), "hook antigravity attach")
    session.turn()
    agy.proven(message_id, "PreInvocation_hook")
    assert len(session.seen(mark)) == len(session.seen(ATTACH_REQUEST)) == 1
    assert not agy.notes("headless", id=session.id)


def test_mail_left_at_the_end_of_a_turn_continues_it(agy, session):
    with session.busy():
        agy.waits(message_id := agy.send(session.id, mark := unique()), "in a turn")
    agy.proven(message_id, "Stop_hook")
    session.wait_idle()
    assert len(session.seen(mark)) == 1


def test_what_a_hook_printed_in_vain_stays_unknown_and_is_not_sent_again(agy, session):
    with agy.quirks(ignores_hook_output=True):
        message_id = agy.send(session.id, mark := unique())
        session.turn()
    agy.kill_edge()
    session.turn()
    assert agy.sandbox.receipt(message_id)["state"] == "unknown"
    assert not session.seen(mark)


def test_an_attachment_outlasts_the_service_follows_its_agy_and_ends_with_it(agy, session):
    session.attach()
    agy.restart_service()
    agy.proven(agy.send(session.id, unique()), WOKEN)
    session.wait_idle()
    session.confirmed("leave")
    session.id = str(uuid.uuid4())
    session.confirmed("open", name=None, cwd=str(session.cwd))
    session.turn()
    agy.proven(agy.send(session.id, unique()), WOKEN)
    assert agy.running(SIDECAR)
    session.kill()
    wait_for(lambda: not agy.running(SIDECAR), "the attached process to end")


def test_attach_says_why_it_cannot(agy, session):
    assert "in its own shell" in agy.sandbox.run("hook", "antigravity", "attach").stderr
    env = {"ANTIGRAVITY_CONVERSATION_ID": session.id, "ANTIGRAVITY_CSRF_TOKEN": "dummy"}
    env["ANTIGRAVITY_LS_ADDRESS"] = "not-loopback.invalid:1"
    assert "not on this machine" in agy.sandbox.run("hook", "antigravity", "attach", env=env).stderr


def test_an_error_with_exit_code_0_is_no_acceptance(agy, session):
    session.attach()
    with agy.quirks(rotated_token=True):
        agy.waits(message_id := agy.send(session.id, mark := unique()), "missing CSRF token")
        agy.turn_until_shown(session, mark)
        agy.proven(message_id, "PreInvocation_hook")
    assert len(session.seen(mark)) == 1
    for answer in ({"error": "deadline exceeded"}, {"response": {"sendMessage": {"recipientId": "another"}}}):
        with agy.quirks(agentapi_answer=answer):
            agy.sandbox.wait_receipt(agy.send(session.id, mark := unique()), state="unknown")
        session.turn()
        assert not session.seen(mark)


def test_a_lock_file_that_nobody_holds_is_a_closed_session(agy, session):
    assert agy.rows()[session.id]["live"]
    session.kill()
    assert fixtures.presence(agy.gemini / fixtures.TERMINAL, session.id).exists()
    assert not agy.rows()[session.id]["live"]
    agy.proven(agy.send(session.id, body := "é\0" * 300_000), "headless_resume")
    session.wait_seen(body)
    assert agy.notes("headless", id=session.id)[0]["flags"] == ["--conversation", "--input-format", "--output-format"]
    assert len(session.seen(ATTACH_REQUEST)) == 1


def test_a_deleted_conversation_is_not_resumed(agy, session):
    session.close()
    fixtures.store(agy.gemini / fixtures.TERMINAL, session.id).unlink()
    assert "store is gone" in agy.failed(agy.send(session.id, unique()))
    assert not agy.notes("headless", id=session.id)


def test_a_run_that_swaps_the_id_fails(agy, session):
    session.close()
    with agy.quirks(forgets=True):
        assert "began another" in agy.failed(agy.send(session.id, unique()))


def test_a_reply_that_an_ask_returned_is_proven_by_the_transcript(agy, session):
    call = session.start_call("axiowl_ask", {"to": "me", "body": "Which?"})
    question = agy.wait_mail("Which?")
    agy.proven(agy.send(session.id, mark := unique(), "--reply-to", question["message_id"]), "tool_result")
    session.wait_idle()
    assert mark in call.text
    assert not session.seen(mark)


def test_the_shell_can_send_as_its_conversation(agy, session):
    command = 'axiowl send --from "$ANTIGRAVITY_CONVERSATION_ID" --to me --body from-the-shell'
    assert session.call_tool(SHELL_TOOL, {"command": command}).text.endswith("exit 0")
    assert agy.wait_mail("from-the-shell")["from"] == session.name
    assert not any(each["token"] in (agy.sandbox.state / "places.json").read_text() for each in agy.notes("token"))
