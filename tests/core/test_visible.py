import json

from hypothesis import given
from hypothesis import strategies as st

from axiowl.core.agents import Agent
from axiowl.core.messages import Message
from axiowl.core.text import for_terminal
from axiowl.core.visible import visible_body


def test_the_exact_form():
    message = Message(message_id="m1", created_at=0, run_id="r1", sender_name="Ann", sender_address="ann:a1")
    assert visible_body(message, "Hi", "tool") == (
        "Message from Ann\n\nHi\n\nIf requested to, respond with this exact MCP tool call:\n"
        'tool({"to": "ann:a1", "body": "<full reply>", "receiptForMessageId": "m1", "runId": "r1"})'
    )


@given(st.text(), st.text())
def test_no_name_adds_a_line_or_breaks_the_call(name, body):
    address = Agent("a1", name, "tool", "s").address
    text = visible_body(Message(message_id="m1", created_at=0, sender_name=name, sender_address=address), body, "tool")
    first, rest = text.split("\n\n", 1)
    assert len(first.splitlines()) == 1
    assert rest.startswith(body + "\n\n")
    assert json.loads(text.splitlines()[-1].removeprefix("tool(")[:-1])["to"] == address


def test_a_sender_with_no_route_back_gets_a_warning_in_place_of_the_call():
    text = visible_body(Message(message_id="m1", created_at=0, sender_reachable=False), "Hi", "tool")
    assert ("WARNING" in text, "m1" in text, "tool(" in text) == (True, True, False)


@given(st.text())
def test_text_for_a_terminal_has_no_control_characters(text):
    assert not any((each < " " and each not in "\n\t") or "\x7f" <= each <= "\x9f" for each in for_terminal(text))
