"""The Desktop Bridge and its absence, against the fake editor."""

import json

import pytest

from tests.harness.driver import unique
from tests.providers.cursor.driver import EditorDriver


@pytest.fixture(scope="module")
def cursor():
    with EditorDriver.installed() as driver:
        yield driver
        assert "Traceback" not in driver.logged()
        assert not any(sent["force"] for sent in driver.notes("bridge_send"))
        for published in driver.sandbox.home.glob(".cursor/desktop-bridge/*.json"):
            assert json.loads(published.read_text())["token"] not in driver.logged()


@pytest.fixture
def chat(cursor):
    return cursor.start(unique("Chat"))


@pytest.mark.parametrize(
    ("quirks", "reason"),
    [
        ({"bridge_rotated_token": True}, "refused the token"),
        ({"bridge_answer": {"status": "unknown-thread"}}, "no Cursor window"),
        ({"bridge_answer": {"outcome": "not-found"}}, "no Cursor window"),
    ],
)
def test_what_the_bridge_did_not_take_goes_by_a_hook(cursor, chat, quirks, reason):
    with cursor.quirks(**quirks):
        cursor.waits(message_id := cursor.send(chat.id, mark := unique()), reason)
        cursor.turn_until_shown(chat, mark)
        cursor.proven(message_id, "stop_hook")
    assert len(chat.seen(mark)) == 1


def test_a_refusal_is_reported_and_not_routed_around(cursor, chat):
    with cursor.quirks(bridge_answer={"status": "not-sendable", "reason": "a cloud thread"}):
        assert "a cloud thread" in cursor.failed(cursor.send(chat.id, mark := unique()))
    chat.turn()
    assert not chat.seen(mark)


@pytest.mark.parametrize("answer", [{"status": "error"}, {"status": "submitted", "threadId": "another"}, {"new": 1}])
def test_any_other_answer_is_unknown_and_never_repeated(cursor, chat, answer):
    with cursor.quirks(bridge_answer=answer):
        cursor.sandbox.wait_receipt(cursor.send(chat.id, mark := unique()), state="unknown")
    chat.turn()
    assert not chat.seen(mark)
    assert len(cursor.notes("bridge_send", id=chat.id)) == 1


def test_a_lost_answer_is_made_up_for_by_a_bubble(cursor, chat):
    with cursor.quirks(bridge_hangs_up=True, no_transcript=True):
        assert "bubble" in cursor.proven(cursor.send(chat.id, mark := unique()), "desktop_bridge")["evidence"]
    assert len(chat.seen(mark)) == 1


def test_a_hook_does_not_overtake_what_the_bridge_has_queued(cursor, chat):
    marks = unique(), unique()
    with cursor.quirks(missed_hooks=["beforeSubmitPrompt"]), chat.busy():
        ids = [cursor.send(chat.id, mark) for mark in marks]
        cursor.sandbox.wait_receipt(ids[1], state="accepted_by_provider", seen_in_conversation=False)
    for message_id in ids:
        cursor.proven(message_id, "desktop_bridge")
    assert [marks[0] in text for text in chat.seen("Message from me")] == [True, False]


def test_a_missed_stop_hook_does_not_leave_a_chat_busy(cursor, chat):
    with cursor.quirks(missed_hooks=["stop"]):
        chat.turn()
    cursor.proven(cursor.send(chat.id, unique()), "desktop_bridge")


def test_a_body_too_long_for_the_bridge_arrives_whole_by_a_hook(cursor, chat):
    cursor.waits(message_id := cursor.send(chat.id, body := "é" * 500_000), "too long")
    chat.turn()
    cursor.proven(message_id, "stop_hook")
    assert len(chat.seen(body)) == 1


def test_a_call_that_no_hook_vouched_for_is_refused(cursor, chat):
    cursor.start(unique("Other"))
    with cursor.quirks(missed_hooks=["preToolUse"]):
        arguments = {"to": "me", "body": "who?", "axiowlTicket": chat.id, "conversation_id": chat.id}
        assert "did not say which chat" in chat.call_tool("axiowl_send_message", arguments).text
    assert "who?" not in [message["body"] for message in cursor.sandbox.json("inbox")]


def test_a_crashed_editor_is_not_live_and_its_bridge_file_is_ignored(cursor, chat, monkeypatch):
    chat.kill()
    assert not cursor.rows()[chat.id]["live"]
    cursor.waits(message_id := cursor.send(chat.id, unique()), "Desktop Bridge is off")
    monkeypatch.setattr(cursor, "has_bridge", False)
    chat.reopen()
    chat.turn()
    cursor.proven(message_id, "stop_hook")
    assert not cursor.notes("headless")
    chat.kill()
