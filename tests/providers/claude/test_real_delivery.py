"""Holds, limits, exits and crashes, against the real Claude Code."""

import subprocess

import pytest

from tests.harness.driver import unique
from tests.harness.script import Call
from tests.harness.terminal import wait_gone
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.providers


def says(words):
    return lambda text: words in (text or "")


@pytest.mark.parametrize("verdict", ["deliver", "deny"])
def test_a_held_message_waits_for_the_persons_verdict(world, verdict):
    session, mark = world.driver.start_without_approvals(), unique()
    message_id = world.send(session.id, mark)
    receipt = world.sandbox.wait_receipt(message_id, waiting_for=says("holds it for approval"))
    assert (receipt["state"], session.seen(mark)) == ("accepted_by_axiowl", [])
    session.answer_hold(verdict)
    if verdict == "deliver":
        world.arrives(session, mark, message_id)
    else:
        world.sandbox.wait_receipt(message_id, state="failed", error=says("denied it"))
        assert not world.model.find(mark)


def test_a_refused_message_fails(world):
    session, mark = world.start_with_inbound("refuse"), unique()
    world.sandbox.wait_receipt(world.send(session.id, mark), state="failed", error=says("refused it"))
    assert not world.model.find(mark)


def test_a_hold_is_not_sent_around_when_the_session_is_closed(world):
    folder, mark = world.sandbox.folder("holding"), unique()
    session = world.close(world.driver.start(cwd=folder))
    settings = folder / ".claude" / "settings.local.json"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text('{"crossSessionInbound": "hold"}')
    message_id = world.send(session.id, mark)
    world.sandbox.wait_receipt(message_id, state="accepted_by_axiowl", waiting_for=says("the session is closed"))
    wait_gone(world.headless())
    assert not world.model.find(mark)
    settings.unlink()
    world.arrives(world.open(session), mark, message_id)


def test_a_burst_is_paced_and_a_dropped_message_goes_again(world):
    """One test, because each half waits 30 seconds for Claude."""
    crowded, mark = world.driver.start(), unique()
    with crowded.busy():
        for number in range(50):
            crowded.deliver_directly(f"filler {number}", sender=f"peer{number % 2}")
        wait_for(lambda: sum(row.get("operation") == "enqueue" for row in crowded.rows()) == 50, "a full queue")
        dropped = world.send(crowded.id, mark)
        world.sandbox.wait_receipt(dropped, state="accepted_by_axiowl", waiting_for=says("was dropped"))

    session = world.driver.start()
    sent = {each: world.send(session.id, each) for each in (unique() for _ in range(45))}
    world.arrive_in_order(session, sent)
    waits = [record["detail"] for record in world.sandbox.records("delivery", provider_session_id=session.id)]
    assert not any(map(says("was dropped"), waits))

    world.arrives(crowded, mark, dropped)


def test_mail_to_a_session_without_approvals_waits_for_release(world):
    sender, target, mark = world.driver.start(), world.driver.start_without_approvals("accept"), unique()
    message_id = sender.call_tool("axiowl_send_message", {"to": target.id, "body": mark}).data["message_id"]
    world.sandbox.wait_receipt(message_id, waiting_for=says("axiowl release"))
    assert not target.seen(mark)
    world.sandbox.run("release", message_id)
    world.arrives(target, mark, message_id)


def test_a_window_that_nobody_has_typed_in_is_reached(world):
    session, mark = world.driver.launch(), unique()
    session.id = session.record()["sessionId"]
    world.arrives(session, mark, world.send(session.id, mark))


def test_a_message_joins_a_turn_between_tool_calls(world):
    session, gate, mark = world.driver.start(), world.model.gate(), unique()
    session.prompt(world.model.stage(gate, Call("axiowl_whoami", {})))
    gate.wait_reached()
    message_id = world.queue(session, mark)
    gate.open()
    assert "while you were working" in world.arrives(session, mark, message_id)


def test_the_largest_body_arrives_whole(world):
    session, mark = world.driver.start(), unique()
    body = mark.ljust(1_000_000, "x")
    is_whole = body in world.arrives(session, mark, world.send(session.id, body))
    assert is_whole


@pytest.mark.parametrize("ending", ["close", "kill"])
def test_mail_that_a_session_lost_by_ending_goes_again_in_order(world, ending):
    session, marks = world.driver.start(), [unique() for _ in range(4)]
    with session.busy():
        sent = {mark: world.queue(session, mark) for mark in marks[:3]}
        getattr(session, ending)()
        sent[marks[3]] = world.send(session.id, marks[3])
    world.arrive_in_order(session, sent)


def test_messages_that_claude_merges_into_one_prompt_are_each_proven(world):
    """Editors run Claude with streams and no terminal, where it merges what has queued up."""
    session, gate = world.start_closed(), world.model.gate()
    command = ["claude", "-p", "--resume", session.id, "--permission-mode", "manual", "--verbose"]
    command += ["--input-format", "stream-json", "--output-format", "stream-json"]
    world.sandbox.spawn(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    world.wait_row(session.id, live=True)
    world.send(session.id, f"HOLD {gate.name}")
    gate.wait_reached()
    sent = {mark: world.queue(session, mark) for mark in (unique(), unique(), unique())}
    gate.open()
    world.arrive_in_order(session, sent)
    assert len({text for mark in sent for text in session.seen(mark)}) == 1


def test_a_live_session_with_no_inbox_is_not_forked(world):
    session, mark = world.start_closed(), unique()
    session.args.append("--bare")
    session.reopen()
    message_id = world.send(session.id, mark)
    world.sandbox.wait_receipt(message_id, state="accepted_by_axiowl", waiting_for=says("no inbox"))
    assert not world.headless()
    assert not world.model.find(mark)
    session.close()
    world.arrives(session, mark, message_id)


def test_a_session_in_plan_mode_is_resumed_in_plan_mode(world):
    session, mark = world.start_closed(["--permission-mode", "plan"]), unique()
    world.arrives(session, mark, world.send(session.id, mark))
    assert [row["permissionMode"] for row in session.rows() if row.get("origin", {}).get("kind") == "peer"] == ["plan"]


@pytest.mark.parametrize("victim", ["supervisor", "edge"])
def test_a_kill_in_mid_delivery_loses_and_doubles_nothing(world, victim):
    session, sent = world.driver.start(), {}

    def send(count):
        for mark in (unique() for _ in range(count)):
            sent[mark] = world.send(session.id, mark)

    with session.busy():
        sent[mark] = world.queue(session, mark := unique())
        send(3)
        world.kill(victim)
    for _ in range(2):
        send(4)
        world.kill(victim)
    world.arrive_in_order(session, sent)


def test_a_restart_does_not_cut_a_headless_turn_short(world):
    session, gate, answer = world.start_closed(), world.model.gate(), unique("answer")
    message_id = world.send(session.id, f"HOLD {gate.name}\nREPLY WITH {answer}")
    gate.wait_reached()
    world.sandbox.run("service", "stop")
    world.sandbox.run("service", "start")
    world.kill("supervisor")
    gate.open()
    world.wait_reply(message_id, answer)
    assert not gate.interrupted
    world.arrives(session, gate.name, message_id)
    wait_gone(world.headless())


def test_a_headless_turn_gives_way_to_the_person(world):
    session, gate, mark = world.start_closed(), world.model.gate(), unique()
    message_id = world.send(session.id, f"HOLD {gate.name}")
    gate.wait_reached()
    world.sandbox.wait_receipt(message_id, seen_in_conversation=True)
    [run] = world.headless()
    world.open(session)
    wait_gone([run])
    gate.open()
    wait_for(lambda: world.sandbox.records("delivery", message_id=message_id, stage="headless_turn_ended"), "a note")
    session.prompt(mark)
    session.wait_seen(mark)
    world.close(session)

    later = unique()
    world.arrives(session, later, world.send(session.id, later))
    history = str(world.model.conversation(session.id).last_body["messages"])
    assert history.index(gate.name) < history.index(mark) < history.index(later)
