"""Mail that cannot go yet keeps its place, can be withdrawn, and expires; a failure is reported once."""

import time

import pytest

from tests.harness.paper import kill_and_wait
from tests.harness.waiting import wait_for


def notices(paper, sent):
    return [letter for letter in paper.letters() if letter["reply_to"] == sent["message_id"]]


@pytest.mark.parametrize("provider", ["paper", "ream"])
def test_a_busy_session_gets_everything_in_order(shared, provider):
    session = shared.session(f"Busy {provider}", provider, busy=True)
    bodies = [f"number {number}" for number in range(120)]
    sent = [shared.send(session.id, body) for body in bodies]
    shared.wait_until_waiting(sent[-1], "the session is busy")
    assert shared.receipt(sent[0])["state"] == "accepted_by_axiowl"
    row = next(row for row in shared.sandbox.json("list", "agents") if row["display_name"] == session.title)
    assert row["waiting"] == 120
    assert row["oldest_waiting_seconds"] > 0
    assert "waiting=120 (oldest " in shared.sandbox.run("list", "agents").stdout
    session.set(busy=False)
    session.wait_for_bodies(bodies)


def test_if_closed_wait_survives_a_crash_and_goes_when_the_session_opens(shared):
    session = shared.session("Closed", live=False)
    sent = shared.sandbox.json("send", "--to", "Closed", "--from", "me", "--body", "later", "--if-closed", "wait")
    shared.wait_until_waiting(sent, "the session is closed")
    kill_and_wait(shared.process())
    shared.wait_until_waiting(sent, "the session is closed")
    assert session.bodies() == []
    session.set(live=True)
    session.wait_for_bodies(["later"])
    assert session.finished_headless_turns() == 0


def test_cancel_withdraws_waiting_mail_and_nothing_else(shared):
    session = shared.session("Cancelled", busy=True)
    first, second, third = (shared.send("Cancelled", body) for body in ("first", "second", "third"))
    for sent in first, second:
        assert shared.sandbox.json("cancel", sent["message_id"])["state"] == "failed"
    session.set(busy=False)
    assert shared.receipt(third, "settled")["accepted_by_provider"]
    assert session.bodies() == ["third"]
    assert "cannot be withdrawn" in shared.sandbox.run("cancel", third["message_id"], check=1).stderr
    assert notices(shared, first) == []


def test_a_message_withdrawn_from_its_provider_is_not_sent_again(shared):
    sent = shared.send(shared.session("Withdrawn", trouble="shelve").id, "never mind", wait="provider")
    assert shared.sandbox.json("cancel", sent["message_id"])["state"] == "failed"
    shared.sandbox.run("service", "stop")
    assert len(shared.sandbox.records("delivery", message_id=sent["message_id"], stage="provider_write_succeeded")) == 1


def test_what_a_provider_lost_comes_again_before_later_mail(shared):
    session = shared.session("Shelf", trouble="shelve")
    shelved = [shared.send("Shelf", body, wait="provider") for body in ("first", "second")]
    assert all(receipt["accepted_by_provider"] for receipt in shelved)
    shared.sandbox.run("service", "stop")
    session.set(trouble="")
    shared.send(session.id, "third")
    session.wait_for_bodies(["first", "second", "third"])


@pytest.mark.parametrize(
    ("trouble", "state", "words"),
    [("refuse", "failed", "was not delivered"), ("swallow", "unknown", "may not have been delivered")],
)
def test_a_later_failure_is_reported_once(shared, trouble, state, words):
    sent = shared.send(shared.session(trouble, trouble=trouble).id, "lost")
    assert shared.receipt(sent, "settled")["state"] == state
    wait_for(lambda: notices(shared, sent), "the notice")
    kill_and_wait(shared.process())
    shared.call("status")
    (notice,) = notices(shared, sent)
    assert words in notice["body"]


def test_a_notice_that_fails_begets_no_other(shared):
    for name in "Deaf", "Mute":
        shared.session(name, trouble="refuse")
    sent = shared.send("Deaf", "hello", sender="Mute", run_id="no-storm")
    shared.receipt(sent, "settled")
    failures = lambda: shared.sandbox.records("delivery", run_id="no-storm", stage="provider_write_failed")  # noqa: E731
    wait_for(lambda: len(failures()) == 2, "the notice to fail too")
    assert shared.receipt(failures()[1], "settled")["state"] == "failed"
    assert len({each["message_id"] for each in shared.sandbox.records("delivery", run_id="no-storm")}) == 2


def test_waiting_mail_expires_with_its_reason(paper):
    paper.configure(expire_waiting_after_hours=1 / 3600)
    session = paper.session("Away", busy=True)
    started = time.monotonic()
    sent = paper.send(session.id, "stale")
    receipt = paper.receipt(sent, "settled")
    assert time.monotonic() - started >= 1
    assert receipt["state"] == "failed"
    assert "expired" in receipt["error"]
    assert "the session is busy" in receipt["error"]
    (notice,) = wait_for(lambda: notices(paper, sent), "the notice")
    assert "expired" in notice["body"]
