"""Whichever process is killed, and wherever, a message arrives once and in its place."""

import json

import pytest

from tests.guarantees.storm import VICTIMS, Storm
from tests.harness.paper import Paper
from tests.harness.sandbox import Sandbox
from tests.harness.waiting import wait_for

TRAPPED = {
    "Intake.admit": "axiowl.actors.delivery.intake",
    "Intake._answer": "axiowl.actors.delivery.intake",
    "Intake._note_reply": "axiowl.actors.delivery.intake",
    "Attempts._call_edge": "axiowl.actors.delivery.attempts",
    "Attempts._on_report": "axiowl.actors.delivery.attempts",
    "Ledger._update_and_notify": "axiowl.actors.delivery.ledger",
    "start_detached": "axiowl.providers.headless",
}
BOUNDARIES = {
    "screened": "before Intake.admit",
    "not yet committed": "after Intake.admit",
    "committed": "before Intake._answer",
    "attempt recorded": "before Attempts._call_edge",
    "edge has it": "before write",
    "provider has it": "after write",
    "edge reported": "after accepted",
    "report heard": "before Attempts._on_report",
    "report applied": "after Attempts._on_report",
}


@pytest.fixture(scope="module")
def trapped():
    with Sandbox() as sandbox:
        paper = Paper(sandbox)
        paper.set_constants("axiowl.actors.restarts", WINDOW_SECONDS=0.2)
        for method, module in TRAPPED.items():
            paper.allow_traps(module, method)
        yield paper


def settle(paper, session, body):
    """Everything before it has arrived, if it is ever going to."""
    assert paper.receipt(paper.send(session.id, body), "settled")["seen_in_conversation"]


def assert_sprung(trap):
    wait_for(lambda: not trap.is_symlink(), f"the trap {trap.name!r} to spring")


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("victim", ["supervisor", "edge:paper", "client"])
def test_a_command_line_send_arrives_once(trapped, victim, boundary):
    session = trapped.session(f"{victim} {boundary}")
    settle(trapped, session, "before")
    words = "send", "--to", session.id, "--from", "me", "--stdin", "--idempotency-key", session.id, "--json"
    client = trapped.sandbox.popen(*words, "--wait", "provider")
    trap = trapped.set_trap(BOUNDARIES[boundary], client.pid if victim == "client" else trapped.process(victim).pid)
    with client.stdin:
        client.stdin.write("during")
    assert_sprung(trap)
    output = client.stdout.read()
    receipt = trapped.sandbox.json(*words[:-1], input="during") if victim == "client" else json.loads(output)
    settle(trapped, session, "after")
    assert session.bodies() == ["before", "during", "after"]
    assert session.transcript()[1]["id"] == receipt["message_id"]
    assert trapped.receipt(receipt, "settled")["state"] == "accepted_by_provider"


@pytest.mark.parametrize(
    ("victim", "boundary"),
    [("mcp", each) for each in ("screened", "not yet committed", "committed", "attempt recorded", "provider has it")]
    + [("supervisor", "committed")],
)
def test_an_mcp_send_arrives_once_and_its_session_carries_on(trapped, victim, boundary):
    session, host = trapped.session(f"over MCP {victim} {boundary}"), trapped.session("Sender").mcp()
    settle(trapped, session, "before")
    trap = trapped.set_trap(BOUNDARIES[boundary], trapped.process(victim).pid)
    receipt = host.use("send_message", to=session.id, body="during")
    assert_sprung(trap)
    host.close()
    settle(trapped, session, "after")
    assert session.bodies() == ["before", "during", "after"]
    assert session.transcript()[1]["id"] == receipt["message_id"]


def test_an_edge_killed_as_it_starts_a_headless_turn_starts_no_second(trapped):
    session = trapped.session("Closed", live=False)
    (slow := trapped.home / "paper" / "slow").touch()
    traps = trapped.set_trap("after start_detached"), trapped.set_trap("after looking for a turn", "pass")
    sent = trapped.send(session.id, "once")
    for trap in traps:
        assert_sprung(trap)
    slow.unlink()
    assert trapped.receipt(sent, "settled")["accepted_by_provider"]
    assert trapped.sandbox.records("delivery", message_id=sent["message_id"], stage="waiting") == []
    assert session.bodies() == ["once"]


def test_a_crash_during_recovery_doubles_nothing(trapped):
    session = trapped.session("Twice unlucky")
    settle(trapped, session, "before")
    traps = trapped.set_trap("after write"), trapped.set_trap("before recover", trapped.process().pid)
    trapped.send(session.id, "during")
    for trap in traps:
        assert_sprung(trap)
    settle(trapped, session, "after")
    assert session.bodies() == ["before", "during", "after"]


@pytest.mark.parametrize("point", ["before Ledger._update_and_notify", "after Ledger._update_and_notify"])
def test_a_crash_around_a_failure_leaves_one_notice(trapped, point):
    trap = trapped.set_trap(point)
    sent = trapped.send(trapped.session(point, trouble="refuse").id, "doomed")
    assert_sprung(trap)
    assert trapped.receipt(sent, "settled")["state"] == "failed"
    assert [letter["reply_to"] for letter in trapped.letters()].count(sent["message_id"]) == 1


@pytest.mark.parametrize("victim", ["supervisor", "mcp"])
def test_a_reply_to_an_ask_reaches_the_asker_one_way_only(trapped, victim):
    asker, mailbox = trapped.session(f"Asker {victim}"), f"oracle-{victim}"
    trapped.call("add_agents", agents=[{"name": mailbox, "provider": "mailbox"}])
    host = asker.mcp()
    ask = host.begin("ask", to=mailbox, body="well?")
    (question,) = trapped.sandbox.json("inbox", mailbox, "--wait")
    trap = trapped.set_trap("before Intake._note_reply", trapped.process(victim).pid)
    reply = trapped.send(asker.id, "yes", sender=mailbox, reply_to=question["message_id"])
    result = host.result(ask)
    assert_sprung(trap)
    assert result["replied"]
    if "reply" in result:
        asker.record_tool_result(result["reply"])
    asker.end_turn()
    assert trapped.receipt(reply, "settled")["seen_in_conversation"]
    assert asker.bodies() == ["yes"]
    host.close()


@pytest.mark.parametrize("point", ["before Attempts._on_report", "after Attempts._on_report"])
def test_the_delivery_actor_crashes_and_goes_on_in_the_same_process(trapped, point):
    session = trapped.session(point)
    settle(trapped, session, "before")
    service, restarts = trapped.process(), trapped.health("delivery")["restarts"]
    trap = trapped.set_trap(point, "raise")
    trapped.send(session.id, "during")
    assert_sprung(trap)
    settle(trapped, session, "after")
    assert session.bodies() == ["before", "during", "after"]
    assert trapped.health("delivery")["restarts"] == restarts + 1
    assert trapped.process() == service


def test_kills_at_random_under_load(paper):
    tally = Storm(paper, seed=7).run(kills=len(VICTIMS), messages=2_000)
    assert tally.faults == {}
    assert tally.delivered + tally.reported >= tally.receipted >= 2_000
    assert {"supervisor", "mcp", "edge:paper", "edge:ream"} <= set(tally.kills)
