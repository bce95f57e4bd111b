"""Finding the real Claude Code's sessions, and knowing which one is calling."""

import json
import os
import shutil

import pytest

from axiowl.system.process_table import lineage
from tests.harness.claude import ClaudeDriver
from tests.harness.driver import unique
from tests.harness.model import Model
from tests.harness.sandbox import write_json
from tests.harness.terminal import wait_gone
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.providers


def test_a_session_from_before_the_install_is_found_and_woken(sandbox):
    with Model() as model:
        driver, mark = ClaudeDriver(sandbox, model), unique()
        session = driver.start("Early bird")
        driver.install()
        receipt = sandbox.json("send", "--from", "me", "--to", "early bird", "--body", mark, "--wait", "provider")
        assert receipt["state"] == "accepted_by_provider"
        session.wait_seen(mark)


def test_after_clear_messages_carry_the_new_identity(world):
    session, addresses = world.driver.start(), []
    for step in (session.clear, session.wait_idle):
        body = unique()
        session.call_tool("axiowl_send_message", {"to": "me", "body": body})
        addresses.append(world.wait_mail(body)["from_address"])
        assert addresses[-1] == world.wait_row(session.id, live=True)["address"]
        step()
    assert addresses[0] != addresses[1]


def test_three_sessions_with_one_title(world):
    title = world.model.title = unique("Twin")
    sessions = [world.driver.start() for _ in range(3)]
    world.model.title = "Scripted title"
    addresses = [world.wait_row(session.id, display_name=title)["address"] for session in sessions]
    refusal = world.sandbox.json("send", "--from", "me", "--to", title, "--body", "which?", check=1)
    assert "target is ambiguous" in refusal["error"]
    assert all(address in refusal["error"] for address in addresses)
    for session, address in zip(sessions, addresses, strict=True):
        mark = unique()
        world.arrives(session, mark, world.send(address, mark))
        session.wait_idle()

    asker, answer = sessions[1], unique("answer")
    question = asker.start_call("axiowl_send_message", {"to": addresses[2], "body": f"REPLY WITH {answer}"})
    asker.wait_seen(f"\n\n{answer}\n\n")
    assert [piece.session_id for piece in world.model.find(f"\n\n{answer}\n\n")] == [asker.id]
    world.sandbox.wait_receipt(question.data["message_id"], replied=True)


def test_a_session_under_another_config_folder_and_behind_a_launcher(world):
    sandbox, other = world.sandbox, world.sandbox.folder("other-config")
    shutil.copy(world.driver.home / "settings.json", other)
    state = json.loads((sandbox.home / ".claude.json").read_text())
    state["mcpServers"]["axiowl"] |= {"command": "sh", "args": ["-c", '"$0" mcp-server; exit', str(sandbox.axiowl)]}
    write_json(other / ".claude.json", state)
    session = ClaudeDriver(sandbox, world.model, other).start()
    assert session.call_tool("axiowl_whoami").data["provider_session_id"] == session.id
    for step in (session.close, lambda: None):
        answer = unique("answer")
        world.wait_reply(world.send(session.id, f"REPLY WITH {answer}"), answer)
        step()


def test_a_killed_session_stops_being_live_even_if_its_pid_is_reused(world):
    session = world.driver.start()
    world.wait_row(session.id, live=True)
    record, process = session.record(), session.terminal.process
    [shim] = [each for each in world.running("mcp-server") if process.pid in lineage(each.pid)]
    process.kill()
    wait_gone([shim])
    world.wait_row(session.id, live=False)

    write_json(world.driver.home / "sessions" / f"{os.getpid()}.json", record | {"pid": os.getpid()})
    world.wait_row(session.id, live=False)


def test_a_closed_session_is_renamed_in_claudes_own_records(world):
    session, name = world.start_closed(), unique('-"Zoë" @file $1')
    shown = len(world.model.shown)
    world.sandbox.run("rename", "--", session.id, name)
    assert world.driver.stored_name(session.id) == name
    world.wait_row(session.id, display_name=name)
    assert len(world.model.shown) == shown


def test_a_reply_that_ask_returned_is_not_delivered_again_and_a_late_one_is(world):
    asker, other, answer = world.driver.start(), world.driver.start(), unique("answer")
    asked = asker.call_tool("axiowl_ask", {"to": other.id, "body": f"REPLY WITH {answer}"}).data
    assert asked["reply"]["body"] == answer
    world.sandbox.wait_receipt(asked["reply"]["message_id"], seen_in_conversation=True, settled=True)

    gate, late = world.model.gate(), unique("late")
    question = {"to": other.id, "body": f"HOLD {gate.name}\nREPLY WITH {late}", "timeoutSeconds": 1}
    assert not asker.call_tool("axiowl_ask", question).data.get("reply")
    gate.open()
    asker.wait_seen(late)
    assert len(asker.seen(late)) == 1
    assert not asker.seen(answer)


def test_a_reply_to_an_interrupted_ask_is_delivered(world):
    asker, other, gate, answer = world.driver.start(), world.driver.start(), world.model.gate(), unique("answer")
    asker.start_call("axiowl_ask", {"to": other.id, "body": f"HOLD {gate.name}\nREPLY WITH {answer}"})
    gate.wait_reached()
    asker.terminal.write("\x1b")
    wait_for(lambda: asker.record().get("status") == "idle", "the interruption", explain=asker.screen)
    gate.open()
    asker.wait_seen(answer)
