"""Hooks and headless resumes, against the fake `cursor-agent`."""

import shutil
from types import SimpleNamespace

import anyio
import pytest

from axiowl.core.hosts import Place
from axiowl.providers.cursor.edge import EDGE
from tests.harness.driver import unique
from tests.harness.script import Call
from tests.harness.waiting import wait_for
from tests.providers.cursor import fixtures
from tests.providers.cursor.driver import TerminalDriver
from tests.providers.fake_agent import SHELL_TOOL


@pytest.fixture(scope="module")
def cursor():
    with TerminalDriver.installed() as driver:
        yield driver
        assert "Traceback" not in driver.logged()
        assert "person@example.com" not in driver.logged()


@pytest.fixture
def chat(cursor):
    chat = cursor.start(unique("Chat"))
    yield chat
    chat.kill()


def folder_of(chat):
    return fixtures.chat_folder(chat.sandbox.home / ".cursor", chat.cwd, chat.id)


def send_before_a_tool(cursor, chat, *bodies):
    """The messages' ids, once a turn that held them has made a tool call and ended."""
    gate = cursor.model.gate()
    chat.prompt(cursor.model.stage(gate, Call(SHELL_TOOL, {"command": "true"})))
    gate.wait_reached()
    ids = [cursor.send(chat.id, body) for body in bodies]
    cursor.waits(ids[0], "in a turn")
    gate.open()
    chat.wait_idle()
    return ids


def test_an_idle_chat_keeps_its_mail_for_its_next_turn_and_is_never_resumed(cursor, chat):
    message_id = cursor.send(chat.id, mark := unique())
    cursor.waits(message_id, "in its next turn")
    chat.turn()
    cursor.proven(message_id, "stop_hook")
    assert len(chat.seen(mark)) == 1
    assert not cursor.notes("headless", id=chat.id)


def test_context_that_no_record_shows_stays_unknown_and_is_not_sent_again(cursor, chat):
    [message_id] = send_before_a_tool(cursor, chat, mark := unique())
    cursor.kill_edge()
    chat.turn()
    receipt = cursor.sandbox.receipt(message_id)
    assert (receipt["state"], receipt["method_used"]) == ("unknown", "postToolUse_hook")
    assert len(chat.seen(mark)) == 1


def test_what_is_too_long_for_context_waits_for_the_stop_hook_and_is_not_overtaken(cursor, chat):
    long, short = "🦉" * 5000, unique()  # under 10,000 characters in Python, over it in JavaScript
    for message_id in send_before_a_tool(cursor, chat, long, short):
        cursor.proven(message_id, "stop_hook")
    [text] = chat.seen(short)
    assert text.index(long) < text.index(short)


def test_an_interrupted_turn_gets_no_follow_up(cursor, chat):
    with chat.busy():
        cursor.waits(message_id := cursor.send(chat.id, mark := unique()), "in a turn")
        chat.escape()
    cursor.waits(message_id, "in its next turn")
    chat.turn()
    cursor.proven(message_id, "stop_hook")
    assert len(chat.seen(mark)) == 1


def test_follow_ups_go_past_cursors_default_limit_of_five(cursor, chat):
    gate = cursor.model.gate()
    chat.prompt(f"HOLD {gate.name}")
    for _ in range(6):
        gate.wait_reached()
        following = cursor.model.gate()
        cursor.send(chat.id, f"HOLD {following.name}")
        gate.open()
        gate = following
    gate.wait_reached()
    gate.open()


def test_a_printed_message_is_proven_after_a_restart_and_not_doubled(cursor, chat):
    gate = cursor.model.gate()
    message_id = cursor.send(chat.id, f"HOLD {gate.name}")
    chat.prompt("go")
    gate.wait_reached()
    assert cursor.sandbox.receipt(message_id)["state"] == "unknown"  # the transcript lags
    cursor.restart_service()
    gate.open()
    cursor.proven(message_id, "stop_hook")
    assert len(chat.seen(gate.name)) == 1


def test_waiting_mail_goes_by_resume_once_its_chat_is_killed(cursor, chat):
    cursor.waits(message_id := cursor.send(chat.id, unique()), "in its next turn")
    chat.kill()
    cursor.proven(message_id, "headless_resume")
    [run] = cursor.notes("headless", id=chat.id)
    assert run["flags"] == ["-p", "--resume", "--workspace", "--output-format"]


def test_a_chat_that_a_resume_would_not_find_is_not_resumed(cursor, chat):
    chat.close()
    fixtures.write_meta(folder_of(chat), cursor.sandbox.folder("elsewhere"))
    cursor.waits(message_id := cursor.send(chat.id, unique()), "would not find it")
    shutil.rmtree(folder_of(chat))
    assert "no such chat" in cursor.failed(message_id)
    assert not cursor.notes("headless", id=chat.id)


def test_a_chat_under_another_root_is_resumed_there(cursor, chat):
    chat.close()
    config = cursor.sandbox.home / ".config/cursor"
    shutil.move(folder_of(chat), fixtures.chat_folder(config, chat.cwd, chat.id))
    cursor.proven(cursor.send(chat.id, unique()), "headless_resume")
    assert len(cursor.notes("new_chat", id=chat.id)) == 1


def test_a_chat_that_the_editor_holds_too_is_the_editors(cursor, chat):
    chat.close()
    with fixtures.editor_database(cursor.sandbox.home) as database:
        fixtures.put_header(database, chat.id, "In both", chat.cwd)
        fixtures.put_data(database, chat.id)
    assert cursor.rows()[chat.id]["provider"] == "cursor"
    cursor.waits(cursor.send(chat.id, unique()), "cannot be woken")
    assert not cursor.notes("headless", id=chat.id)


def test_a_resume_that_cannot_start_fails_with_the_cause(cursor, chat):
    chat.close()
    assert "too long" in cursor.failed(cursor.send(chat.id, "x" * 999_000))
    assert "NUL" in cursor.failed(cursor.send(chat.id, "a\0b"))
    (fixtures.project_folder(cursor.sandbox.home, chat.cwd) / ".workspace-trusted").unlink()
    assert "Workspace Trust Required" in cursor.failed(cursor.send(chat.id, unique()))


def test_the_caller_is_known_when_the_ticket_or_the_whole_hook_is_lost(cursor, chat):
    for quirks in ({"ignores_updated_input": True}, {"missed_hooks": ["preToolUse"]}):
        with cursor.quirks(**quirks):
            assert chat.call_tool("axiowl_whoami").data["provider_session_id"] == chat.id


def test_a_reply_that_an_ask_returned_is_proven_by_the_hook(cursor, chat):
    call = chat.start_call("axiowl_ask", {"to": "me", "body": "Which?"})
    question = cursor.wait_mail("Which?")
    reply_id = cursor.send(chat.id, mark := unique(), "--reply-to", question["message_id"])
    cursor.proven(reply_id, "tool_result")
    chat.wait_idle()
    assert mark in call.text
    assert not chat.seen(mark)


def test_a_reply_that_a_timed_out_ask_never_showed_is_delivered_after_all(cursor, chat):
    with cursor.quirks(abandons_calls=True):
        chat.call_tool("axiowl_ask", {"to": "me", "body": "When?"})
    question = cursor.wait_mail("When?")
    reply_id = cursor.send(chat.id, mark := unique(), "--reply-to", question["message_id"])
    cursor.waits(reply_id, "in its next turn")
    chat.turn()
    cursor.proven(reply_id, "stop_hook")
    assert len(chat.seen(mark)) == 1


def test_only_a_person_starts_a_new_chain(cursor, chat):
    (cursor.sandbox.state / "config.toml").write_text("max_hops = 1\n")
    cursor.restart_service()
    note_to_self = Call("axiowl_send_message", {"to": chat.id, "body": unique()})
    try:
        chat.call_tool("axiowl_send_message", {"to": chat.id, "body": cursor.model.stage(note_to_self)})
        wait_for(lambda: note_to_self.text, "the second hop")
        assert "axiowl release" in note_to_self.text
        assert chat.call_tool("axiowl_send_message", {"to": "me", "body": "typed"}).data["accepted_by_axiowl"]
    finally:
        (cursor.sandbox.state / "config.toml").unlink()
        cursor.restart_service()


def test_a_chat_that_runs_without_approvals_is_reported_as_unrestricted(cursor):
    chat = cursor.start(unique("Bold"), args=["--yolo"])
    host = SimpleNamespace(place=Place(env=cursor.sandbox.env), folder=cursor.sandbox.tmp)
    assert anyio.run(EDGE(host).session, chat.id).permissions == "unrestricted"
    chat.kill()


def test_a_parked_hook_wakes_an_idle_chat(cursor, chat):
    (config := cursor.sandbox.state / "config.toml").write_text("park_hook_seconds = 600\n")
    try:
        cursor.install()
        chat.prompt(greeting := unique())
        chat.wait_seen(greeting)
        wait_for(lambda: len(cursor.notes("hook", id=chat.id, event="stop")) == 2, "the turn's last hook")
        wait_for(lambda: cursor.running("park"), "the hook to park")
        cursor.proven(cursor.send(chat.id, unique()), "stop_hook")
    finally:
        config.unlink()
        cursor.install()
