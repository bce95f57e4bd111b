"""A reply is returned to the call that waits for it, or delivered as a message: one way, never both."""

import itertools

import pytest

from axiowl.core.limits import TOOL_RESULT_BYTES
from tests.harness.waiting import wait_for

NUMBERS = itertools.count()


class Conversation:
    def __init__(self, paper, **options):
        self.paper, number = paper, next(NUMBERS)
        self.asker, self.other = paper.session(f"Asker {number}"), paper.session(f"Other {number}")
        self.host, self.other_host = self.asker.mcp(), self.other.mcp()
        self.ask = self.host.begin("ask", to=self.other.id, body="well?", **options)
        self.other.wait_for_bodies(["well?"])

    def reply(self, body):
        question = self.other.transcript()[0]["id"]
        return self.other_host.use("send_message", to=self.asker.id, body=body, receiptForMessageId=question)

    def assert_asker_has(self, reply, bodies):
        assert self.paper.receipt(reply, "settled")["seen_in_conversation"]
        assert self.asker.bodies() == bodies


def test_a_returned_reply_is_not_also_delivered_but_a_second_one_is(shared):
    talk = Conversation(shared)
    reply = talk.reply("yes")
    result = talk.host.result(talk.ask)
    assert result["reply"]["body"] == "yes"
    assert not shared.receipt(reply)["accepted_by_provider"], "a tool result is no proof until the records show it"
    talk.asker.record_tool_result(result["reply"])
    talk.assert_asker_has(reply, ["yes"])
    talk.assert_asker_has(talk.reply("and more"), ["yes", "and more"])


def test_a_returned_reply_that_the_host_dropped_is_delivered(shared):
    talk = Conversation(shared)
    reply = talk.reply("yes")
    talk.host.result(talk.ask)
    talk.asker.end_turn()
    talk.assert_asker_has(reply, ["yes"])


def test_a_reply_after_the_timeout_is_delivered(shared):
    talk = Conversation(shared, timeoutSeconds=1)
    assert not talk.host.result(talk.ask)["replied"]
    talk.assert_asker_has(talk.reply("late"), ["late"])


@pytest.mark.parametrize("how", ["cancelled", "killed"])
def test_a_reply_to_an_abandoned_ask_is_delivered(shared, how):
    talk = Conversation(shared)
    if how == "cancelled":
        talk.host.write({"method": "notifications/cancelled", "params": {"requestId": talk.ask}})
    else:
        talk.host.process.kill()
    reply = talk.reply("anyone?")
    talk.asker.end_turn()
    talk.assert_asker_has(reply, ["anyone?"])


def test_a_reply_too_long_for_a_tool_result_is_delivered_whole(shared):
    talk, body = Conversation(shared), "x" * (TOOL_RESULT_BYTES + 1)
    reply = talk.reply(body)
    result = talk.host.result(talk.ask)
    assert result["replied"]
    assert "reply" not in result
    talk.assert_asker_has(reply, [body])


def test_mail_that_a_session_fetches_is_not_also_delivered(shared):
    session = shared.session("Fetcher", busy=True)
    host, sent = session.mcp(), shared.send("Fetcher", "fetched")

    def fetch():
        return wait_for(lambda: host.use("read_inbox")["messages"], "the message")

    fetch()
    session.end_turn()  # the host dropped that result
    shared.wait_until_waiting(sent, "busy")
    (letter,) = fetch()
    session.record_tool_result(letter)
    session.set(busy=False)
    assert shared.receipt(sent, "settled")["seen_in_conversation"]
    assert session.bodies() == ["fetched"]
