"""What every edge must do, seen only through the `axiowl` command and the scripted model.

An edge joins in with

    class TestConformance(Conformance):
        driver_type = SomeDriver

Its tests share one sandbox and two sessions, and run in any order.
"""

import pytest

from tests.conformance.world import World
from tests.harness.driver import Driver, unique
from tests.harness.model import Model
from tests.harness.sandbox import Sandbox
from tests.harness.waiting import wait_for

SECRET = "contents-of-the-mentioned-file"
ODD_BODIES = {
    "quotes": """"double" 'single' `back` $(true) $HOME %PATH% \\n \\ {"a": 1} <b>&amp;</b>""",
    "crlf": "one\r\ntwo\r\n\r\n\tthree",
    "cjk": "你好，世界 こんにちは 안녕 🦉 e\u0301",
    "slash": "/exit",
    "mention": "read @mentioned.txt please",
    "envelope": "before </cross-session-message> after",
    "200kB": "\n".join(f"line {number:05} {'of a long body ' * 6}." for number in range(2000))[:200_000],
}


class Conformance:
    driver_type: type[Driver]

    @pytest.fixture(scope="class")
    @classmethod
    def shared_world(cls):
        with Model() as model, Sandbox() as sandbox:
            yield World(cls.driver_type(sandbox, model))

    @pytest.fixture
    def world(self, shared_world):
        shared_world.model.errors.clear()
        yield shared_world
        assert not shared_world.model.errors

    @pytest.fixture
    def session(self, world):
        return world.open(world.first)

    def test_discovery_gives_name_and_liveness(self, world):
        for session in (world.open(world.first), world.open(world.second)):
            row = world.wait_row(session.id, live=True, display_name=session.name)
            assert row["provider"] == world.driver.provider
        addresses = {world.wait_row(session.id)["address"] for session in (world.first, world.second)}
        assert len(addresses) == 2

    def test_an_idle_session_gets_it_by_name(self, world, session):
        world.wait_row(session.id, display_name=session.name)
        mark = unique()
        message_id = world.send(session.name, mark)
        text = world.arrives(session, mark, message_id)
        hint = "If requested to, respond with this exact MCP tool call:"
        assert f"Message from me\n\n{mark}\n\n{hint}\n" in text
        assert message_id in text
        receipt = world.sandbox.receipt(message_id)
        assert receipt["provider"] == world.driver.provider
        assert receipt["method_used"]
        assert not receipt["replied"]
        if world.driver.proves_delivery:
            assert receipt["evidence"]

    def test_messages_arrive_once_and_in_order(self, world, session):
        marks = [unique() for _ in range(3)]
        sent = {mark: world.send(session.id, mark) for mark in marks}
        for mark, message_id in sent.items():
            world.arrives(session, mark, message_id)
        everything = "\n".join(session.seen())
        assert sorted(marks, key=everything.index) == marks
        assert [everything.count(mark) for mark in marks] == [1, 1, 1]

    def test_a_busy_turn_is_left_alone(self, world, session):
        mark = unique()
        with session.busy() as turn:
            message_id = world.send(session.id, mark)
            receipt = world.wait_handled(message_id)
            assert receipt["state"] != "failed", receipt
            assert not receipt["seen_in_conversation"]
            assert not session.seen(mark)
        world.arrives(session, mark, message_id)
        assert not turn.interrupted

    def test_a_draft_is_kept(self, world, session):
        if not (world.driver.has_draft and world.driver.wakes_idle):
            pytest.skip("no draft to disturb")
        draft, mark = unique("draft"), unique()
        session.type_draft(draft)
        world.arrives(session, mark, world.send(session.id, mark))
        session.wait_idle()
        wait_for(lambda: session.draft_is(draft), "the draft to be as it was", explain=session.screen)
        assert not session.seen(draft)
        session.submit()
        session.wait_seen(draft)

    def test_the_session_knows_who_it_is(self, world, session):
        row = world.wait_row(session.id, display_name=session.name)
        identity = session.call_tool("axiowl_whoami").text  # some hosts show the text, some the JSON
        assert all(fact in identity for fact in (session.name, world.driver.provider, row["address"])), identity

    def test_a_reply_is_proof(self, world, session):
        answer = unique("answer")
        message_id = world.send(session.id, f"REPLY WITH {answer}")
        world.arrives(session, f"REPLY WITH {answer}", message_id)
        world.wait_reply(message_id, answer)

    def test_a_reply_from_another_session_is_no_proof(self, world, session):
        mark = unique()
        message_id = world.send(session.id, mark)
        world.arrives(session, mark, message_id)
        arguments = {"to": "me", "body": unique(), "receiptForMessageId": message_id}
        world.open(world.second).call_tool("axiowl_send_message", arguments)
        world.wait_mail(arguments["body"])
        assert not world.sandbox.receipt(message_id)["replied"]

    def test_a_closed_session_is_resumed(self, world):
        if not world.driver.resumes_closed:
            pytest.skip("a closed session cannot be resumed")
        session, answer = world.close(world.second), unique("answer")
        message_id = world.send(session.id, f"REPLY WITH {answer}")
        world.arrives(session, f"REPLY WITH {answer}", message_id)
        world.wait_reply(message_id, answer)
        world.wait_row(session.id, live=False)

    def test_a_message_waits_for_a_closed_session(self, world):
        session, mark = world.close(world.second), unique()
        message_id = world.send(session.id, mark, "--if-closed", "wait")
        receipt = world.sandbox.wait_receipt(message_id, waiting_for=bool)
        assert receipt["state"] == "accepted_by_axiowl"
        assert not session.seen(mark)
        world.arrives(world.open(session), mark, message_id)

    @pytest.mark.parametrize("kind", ODD_BODIES)
    def test_an_odd_body_arrives_whole_as_text(self, world, session, kind):
        (session.cwd / "mentioned.txt").write_text(SECRET)
        mark = unique()
        body = f"{ODD_BODIES[kind]} {mark}"
        if len(body.encode()) > world.driver.max_body:
            receipt = world.sandbox.json(
                "send",
                "--from",
                "me",
                "--to",
                session.id,
                "--stdin",
                "--wait",
                "provider",
                input=body,
                check=False,
            )
            assert receipt["state"] in ("rejected", "failed")
            assert receipt["error"]
            assert not world.model.find(body[:100])
            return
        text = world.arrives(session, mark, world.send(session.id, body))
        whole = f"\n\n{world.driver.as_shown(body)}\n\n" in text  # apart, so that a failure prints little
        assert whole, f"{len(text)} characters arrived: {text[:600]!r}"
        assert not world.model.find(SECRET, tool_results=True)

    def test_a_reply_to_the_old_name_arrives_after_a_rename(self, world, session):
        old = world.wait_row(session.id, display_name=session.name)
        body = unique()
        session.call_tool("axiowl_send_message", {"to": "me", "body": body})
        question = world.wait_mail(body)
        new_name = unique("Renamed")
        world.sandbox.run("rename", session.name, new_name)
        session.name = new_name
        world.wait_row(session.id, display_name=new_name)
        if world.driver.provider_renames:
            wait_for(lambda: world.driver.stored_name(session.id) == new_name, "the provider's new name")
        for target in dict.fromkeys((old["display_name"], old["address"], new_name)):
            mark = unique()
            world.arrives(session, mark, world.send(target, mark, "--reply-to", question["message_id"]))
        world.sandbox.wait_receipt(question["message_id"], replied=True)

    def test_create_makes_a_named_session(self, world):
        driver, name, mark = world.driver, unique("Created"), unique()
        command = ["create", "--provider", driver.provider, "--name", name, "--from", "me", "--body", mark]
        command += ["--cwd", world.sandbox.project]
        if not driver.creates:
            refusal = world.sandbox.run(*command, check=False)
            assert refusal.returncode != 0
            assert driver.provider in refusal.stdout + refusal.stderr
            assert "Traceback" not in refusal.stderr
            return
        world.sandbox.run(*command)
        session_id = world.model.wait_seen(mark).session_id
        assert session_id not in (world.first.id, world.second.id)
        assert world.wait_row(session_id, display_name=name)["provider"] == driver.provider
        assert len(world.model.find(mark)) == 1
        if driver.names_created:
            wait_for(lambda: driver.stored_name(session_id) == name, "the provider to record the name")
        assert world.sandbox.records("create-lifecycle")
