"""Copilot sessions in VS Code's real agent host."""

import pytest

from tests.conformance.suite import Conformance
from tests.harness.driver import unique
from tests.harness.sandbox import kill
from tests.harness.vscode_github import MODEL
from tests.harness.vscode_host import HostDriver, HostSession
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.vscode


def queue(world, session, mark) -> str:
    """Send to a busy session."""
    message_id = world.send(session.id, mark)
    receipt = world.sandbox.wait_receipt(message_id, state="accepted_by_provider")
    assert "running turn" in receipt["waiting_for"]
    assert not receipt["seen_in_conversation"]
    return message_id


class TestAgentHost(Conformance):
    driver_type = HostDriver

    def test_its_sessions_are_not_also_those_of_copilot_cli(self, world, session):
        assert list(world.sandbox.home.glob(".copilot/session-state/*/workspace.yaml"))
        world.sandbox.run("discover", "all")
        providers = {row["provider"] for row in world.sandbox.json("list", "agents", "--all")}
        assert providers == {"mailbox", "vscode_copilot_backed"}

    def test_an_unknown_id_fails(self, world, session):
        world.sandbox.run(
            "registry", "add-agent", "--name", "Nobody", "--provider", world.driver.provider, "--session", "no"
        )
        world.sandbox.wait_receipt(world.send("Nobody", mark := unique()), state="failed")
        assert not world.model.find(mark)

    def test_a_queued_message_can_be_cancelled(self, world, session):
        with session.busy():
            world.sandbox.run("cancel", queue(world, session, mark := unique()))
            assert not session.state().get("queuedMessages")
        session.wait_idle()
        assert not world.model.find(mark)

    def test_a_message_that_the_person_removes_is_reported(self, world, session):
        with session.busy():
            message_id = queue(world, session, unique())
            session.act(type="chat/pendingMessageRemoved", kind="queued", id=message_id)
            assert "removed" in world.sandbox.wait_receipt(message_id, state="failed")["error"]

    def test_a_crash_of_the_edge_doubles_nothing(self, world, session):
        def edges():
            return [each for each in world.sandbox.json("status")["actors"] if "vscode_copilot" in each["name"]]

        with session.busy():
            message_id = queue(world, session, mark := unique())
            [edge] = edges()
            kill([each for each in world.sandbox.processes() if each.pid == edge["pid"]])
            wait_for(lambda: edges()[0]["pid"] not in (None, edge["pid"]), "a new edge")
        world.arrives(session, mark, message_id)
        session.wait_idle()
        assert len(session.seen(mark)) == 1

    def test_a_queue_that_dies_with_the_host_is_sent_again(self, world, session):
        with session.busy():
            message_id = queue(world, session, mark := unique())
            world.driver.stop_host()
            world.sandbox.wait_receipt(message_id, state="accepted_by_axiowl", waiting_for=lambda why: "start" in why)
        world.driver.start_host()

        def is_held_up():
            """If the host had recorded the turn that it lost, it takes it for one that failed."""
            return "ended in an error" in (world.sandbox.receipt(message_id)["waiting_for"] or "")

        wait_for(lambda: session.seen(mark) or is_held_up(), "the message to be sent again")
        if not session.seen(mark):
            session.turn()
        world.arrives(session, mark, message_id)
        session.wait_idle()

    def test_the_chosen_agent_stays_and_a_starting_host_may_sign_in_first(self, world, session):
        file = world.sandbox.folder("project/.github/agents") / "careful.agent.md"
        file.write_text("---\nname: careful\ndescription: Careful\n---\nBe careful.\n")
        chosen = {"agent": {"uri": file.as_uri()}, "model": {"id": MODEL["id"]}}

        def arrives_as_chosen(mark, message_id):
            world.arrives(world.open(session), mark, message_id)
            session.wait_idle()
            assert chosen.items() <= session.state()["turns"][-1]["message"].items()

        session.prompt(greeting := unique(), **chosen)
        session.wait_seen(greeting)
        arrives_as_chosen(mark := unique(), world.send(session.id, mark))

        draft = {"text": "half a thought", "origin": {"kind": "user"}, **chosen}
        session.act(type="chat/draftChanged", draft=draft)
        wait_for(
            lambda: any(b"half a thought" in each.read_bytes() for each in world.driver.data.glob("*/*/session.db")),
            "the draft to be saved",
        )
        world.close(session)
        message_id = world.send(session.id, mark := unique())
        world.driver.start_host(signed_in=False)
        world.sandbox.wait_receipt(message_id, waiting_for=lambda why: "signed in" in (why or ""))
        world.driver.sign_in()
        arrives_as_chosen(mark, message_id)
        assert session.state()["draft"] == draft
        session.act(type="chat/draftChanged")

    def test_a_further_chat_of_a_session_is_an_agent_of_its_own(self, world, session):
        chat = session.chat.replace("default", "peer")
        world.driver.call("createChat", session.uri, chat=chat)
        peer = HostSession(world.driver, None, session.cwd, f"{session.id}/peer", chat)
        peer.turn()
        address = peer.call_tool("axiowl_whoami").data["address"]
        world.wait_row(peer.id, sendable=True)
        world.arrives(peer, mark := unique(), world.send(address, mark))

    def test_one_session_asks_another(self, world, session):
        other, answer = world.open(world.second), unique("answer")
        asked = session.call_tool("axiowl_ask", {"to": other.id, "body": f"REPLY WITH {answer}"}).data
        assert asked["reply"]["body"] == answer
        world.sandbox.wait_receipt(asked["reply"]["message_id"], seen_in_conversation=True)

    def test_a_session_with_approvals_off_is_not_driven_by_a_guarded_one(self, world, session):
        unguarded, mark = world.driver.start(autoApprove="autoApprove"), unique()
        sent = session.call_tool("axiowl_send_message", {"to": unguarded.id, "body": mark}).data
        world.sandbox.wait_receipt(sent["message_id"], waiting_for=lambda why: "axiowl release" in (why or ""))
        assert not unguarded.seen(mark)
