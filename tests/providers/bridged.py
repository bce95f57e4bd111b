"""What the edges with a plugin or extension in a terminal program must do, beyond the conformance suite."""

from types import SimpleNamespace

import psutil

from axiowl.core.hosts import Place
from axiowl.core.messages import Message
from axiowl.providers.edge import Attempt
from axiowl.providers.headless import Headless
from axiowl.system.paths import Layout
from tests.conformance.suite import Conformance
from tests.harness.driver import unique
from tests.harness.waiting import wait_for

ID = "11111111-2222-4333-8444-555555555555"
TEXT = f'Message from me\n\nhello\n\nreply({{"receiptForMessageId": "{ID}"}})'


def queue_behind_turn(world, session):
    mark = unique()
    message_id = world.send(session.id, mark)
    world.sandbox.wait_receipt(message_id, state="accepted_by_provider", waiting_for=bool, seen_in_conversation=False)
    return mark, message_id


class Bridged(Conformance):
    def abort(self, session):
        """End the running turn so that the provider starts no turn for what was waiting."""
        raise NotImplementedError

    def without_bridge(self, world, session):
        """A context in which the session, closed until then, is opened with no plugin."""
        raise NotImplementedError

    def test_messages_that_an_aborted_turn_dropped_arrive_once_and_in_order(self, world, session):
        with session.busy() as turn:
            queued = [queue_behind_turn(world, session) for _ in range(2)]
            self.abort(session)
            for mark, message_id in queued:
                world.arrives(session, mark, message_id)
            wait_for(lambda: turn.interrupted, "the turn to be cut short")
        everything = "\n".join(session.seen())
        assert everything.index(queued[0][0]) < everything.index(queued[1][0])

    def test_the_host_works_with_the_service_down_and_reconnects(self, world, session):
        world.sandbox.run("service", "stop")
        session.turn()
        assert not world.sandbox.json("service", "status", check=False)["running"]
        mark = unique()
        message_id = world.send(session.id, mark)
        world.arrives(session, mark, message_id)
        wait_for(lambda: mark in session.screen(), "the window to show it", explain=session.screen)

    def test_a_queued_message_arrives_once_though_the_edge_is_killed(self, world, session):
        def edge_pid():
            actors = world.sandbox.json("status")["actors"]
            return next(actor["pid"] for actor in actors if actor["name"] == f"edge:{world.driver.install_name}")

        with session.busy():
            mark, message_id = queue_behind_turn(world, session)
            psutil.Process(first := edge_pid()).kill()
            wait_for(lambda: edge_pid() not in (None, first), "a new edge")
        world.arrives(session, mark, message_id)

    def test_a_queued_message_arrives_once_though_the_window_is_killed(self, world):
        session = world.open(world.second)
        with session.busy():
            mark = unique()
            message_id = world.send(session.id, mark, "--if-closed", "wait")
            world.sandbox.wait_receipt(message_id, state="accepted_by_provider")
            session.kill()
        world.wait_row(session.id, live=False)
        assert not session.seen(mark)
        session.reopen()
        world.arrives(session, mark, message_id)

    def test_a_session_that_is_open_without_the_bridge_is_not_resumed(self, world):
        session, mark = world.close(world.second), unique()
        with self.without_bridge(world, session):
            message_id = world.send(session.id, mark)
            advice = f"axiowl install {world.driver.install_name}"
            world.sandbox.wait_receipt(
                message_id, state="accepted_by_axiowl", waiting_for=lambda reason: advice in (reason or "")
            )
            doctor = world.sandbox.run("doctor", check=False)
            assert doctor.returncode != 0
            assert "without AxiOwl's" in doctor.stdout
            assert not session.seen(mark)
        world.arrives(session, mark, message_id)
        world.wait_row(session.id, live=False)

    def test_a_reply_that_an_ask_returns_is_proven_and_not_sent_again(self, world, session):
        question, answer = unique("question"), unique("answer")
        call = session.start_call("axiowl_ask", {"to": "me", "body": question})
        reply_id = world.send(session.id, answer, "--reply-to", world.wait_mail(question)["message_id"])
        world.sandbox.wait_receipt(reply_id, seen_in_conversation=True, method_used="tool_result")
        assert answer in wait_for(lambda: call.text, "the tool's result")
        assert not session.seen(answer)

    def test_a_closed_session_is_renamed_without_a_turn(self, world):
        session, name = world.close(world.second), unique("Closed")
        shown = len(world.model.shown)
        assert world.sandbox.json("rename", session.id, name)["provider_renamed"]
        session.name = name
        assert world.driver.stored_name(session.id) == name
        assert len(world.model.shown) == shown


def make_edge(edge_type, home):
    """An edge on fixture files, with no program to start and no bridge."""
    layout = Layout(str(home / "state"))
    place = Place(env={"HOME": str(home)})

    async def ask(_):
        return ""

    return edge_type(SimpleNamespace(layout=layout, place=place, headless=Headless(layout, "any", 1), ask=ask))


async def reports_of(step, session_id, **fields):
    """What `step` reports about the message `TEXT`."""
    reports = []
    await step(Attempt(Message(message_id=ID, created_at=0, session_id=session_id, **fields), TEXT, reports.append))
    return reports
