import pytest

from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import HostCall
from axiowl.providers.cursor import TICKET
from axiowl.providers.cursor.tickets import Tickets


@pytest.fixture
def tickets(tmp_path):
    return Tickets(tmp_path / "key")


def call(ticket=None, request_id="1", digest="digest"):
    return HostCall(request_id=request_id, tool="tool", arguments_digest=digest, stamps={TICKET: ticket})


def test_tickets_tell_apart_two_chats_that_make_the_same_call(tickets):
    first, second = (tickets.issue(chat, "tool", "digest") for chat in ("first", "second"))
    assert [tickets.redeem(call(second))[0], tickets.redeem(call(first, "2"))[0]] == ["second", "first"]


def test_a_ticket_serves_one_request_also_after_a_restart(tickets, tmp_path):
    ticket = tickets.issue("chat", "tool", "digest")
    assert tickets.redeem(call(ticket))[0] == tickets.redeem(call(ticket))[0] == "chat"
    assert tickets.redeem(call(ticket, "2")) is None
    assert Tickets(tmp_path / "key").redeem(call(ticket))[0] == "chat"


def test_a_typed_ticket_names_nobody(tickets):
    altered = tickets.issue("mine", "tool", "another digest").replace("mine", "theirs")
    assert [tickets.redeem(call(typed)) for typed in (altered, "theirs", "é", 7)] == [None] * 4


def test_without_a_ticket_the_arguments_decide_unless_two_chats_match(tickets):
    tickets.issue("first", "tool", "digest")
    tickets.issue("second", "tool", "another digest")
    assert tickets.redeem(call())[0] == "first"
    tickets.issue("third", "tool", "another digest")
    with pytest.raises(AxiOwlError, match="two Cursor chats"):
        tickets.redeem(call(request_id="2", digest="another digest"))
