"""The real Codex in ordinary terminal windows, which share one daemon."""

import psutil
import pytest

from tests.conformance.world import World
from tests.harness.codex import CODE_MODE_MODEL, CodexDriver
from tests.harness.driver import unique
from tests.harness.model import Model
from tests.harness.sandbox import Sandbox
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.providers


class LateInstall(CodexDriver):
    def install(self):
        self.early = self.start("Open before the install")
        super().install()


@pytest.fixture(scope="module")
def world():
    with Model() as model, Sandbox() as sandbox:
        yield World(LateInstall(sandbox, model))


@pytest.fixture
def session(world):
    world.model.errors.clear()
    yield world.open(world.first)
    assert not world.model.errors


@pytest.fixture(scope="module")
def coder(world):
    return world.driver.start("Code mode", args=["-m", CODE_MODE_MODEL])


@pytest.fixture(params=["plain", "code mode"])
def asker(request, session):
    return request.getfixturevalue("coder") if request.param == "code mode" else session


def flush(world, session):
    """Mail keeps its order, so nothing sent earlier can come after this returns."""
    mark = unique()
    world.arrives(session, mark, world.send(session.id, mark))
    session.wait_idle()


def answer_from_me(world, question: str, answer: str) -> str:
    asked = world.wait_mail(question)
    return world.send(asked["from_address"], answer, "--reply-to", asked["message_id"])


def test_a_session_open_before_the_install_is_woken_and_can_reply(world):
    early, answer = world.driver.early, unique("answer")
    mark = unique()
    world.arrives(early, mark, world.send(early.name, mark))
    early.wait_idle()
    world.driver.wait_tools(early)
    world.wait_reply(world.send(early.name, f"REPLY WITH {answer}"), answer)


def test_a_window_that_nobody_has_typed_in_is_found_and_woken(world):
    window, mark = world.driver.launch(world.sandbox.folder("untouched")), unique()

    def row():
        world.sandbox.run("discover", "codex")
        return next((row for row in world.sandbox.json("list", "agents") if "untouched" in row["display_name"]), None)

    window.id = wait_for(row, "the new window's row")["provider_session_id"]
    world.arrives(window, mark, world.send(window.id, mark))
    window.terminal.wait_text(mark)


def test_messages_arrive_after_esc(world, session):
    before, after = unique(), unique()
    with session.busy() as turn:
        queued = world.send(session.id, before)
        world.sandbox.wait_receipt(queued, accepted_by_provider=True, waiting_for=bool)
        session.escape()
        wait_for(lambda: turn.interrupted, "the turn to be interrupted")
    world.arrives(session, before, queued)
    session.wait_idle()
    with session.busy() as turn:
        session.escape()
        wait_for(lambda: turn.interrupted, "the turn to be interrupted")
    world.arrives(session, after, world.send(session.id, after))


def test_a_live_session_is_never_forked(world, session):
    rollouts, mark = set(world.driver.home.glob("sessions/*/*/*/*")), unique()
    world.arrives(session, mark, world.send(session.id, mark))
    session.terminal.wait_text(mark)
    assert set(world.driver.home.glob("sessions/*/*/*/*")) == rollouts
    assert not list((world.sandbox.state / "runtime").glob("headless/*.run"))


def test_a_queued_message_can_be_cancelled(world, session):
    mark = unique()
    with session.busy():
        message_id = world.send(session.id, mark)
        world.sandbox.wait_receipt(message_id, accepted_by_provider=True)
        world.sandbox.run("cancel", message_id)
    flush(world, session)
    assert not session.seen(mark)
    assert world.sandbox.receipt(message_id)["state"] == "failed"


def test_a_message_that_the_person_removes_is_not_sent_again(world, session):
    mark = unique()
    with session.busy():
        message_id = world.send(session.id, mark)
        world.sandbox.wait_receipt(message_id, accepted_by_provider=True)
        [item] = world.driver.daemon.call("thread/queue/list", threadId=session.id)["data"]
        world.driver.daemon.call("thread/queue/delete", threadId=session.id, queuedSubmissionId=item["id"])
        assert "removed" in world.sandbox.wait_receipt(message_id, state="failed")["error"]
    assert not session.seen(mark)


def test_a_code_mode_model_replies_with_no_approval(world, coder):
    answer = unique("answer")
    world.wait_reply(world.send(coder.name, f"REPLY WITH {answer}"), answer)
    coder.wait_idle()


def test_a_reply_returned_by_ask_is_not_delivered_again(world, asker):
    answer = unique("answer")
    result = asker.call_tool("axiowl_ask", {"to": world.open(world.second).name, "body": f"REPLY WITH {answer}"}).data
    assert (result["replied"], result["reply"]["body"]) == (True, answer)
    world.sandbox.wait_receipt(result["reply"]["message_id"], seen_in_conversation=True)
    flush(world, asker)
    assert not asker.seen(answer)


def test_a_reply_after_the_ask_timed_out_is_delivered(world, session):
    question, answer = unique("question"), unique("answer")
    assert not session.call_tool("axiowl_ask", {"to": "me", "body": question, "timeoutSeconds": 1}).data["replied"]
    world.arrives(session, answer, answer_from_me(world, question, answer))


def test_a_reply_after_the_ask_was_interrupted_is_delivered(world, asker):
    question, answer = unique("question"), unique("answer")
    asker.start_call("axiowl_ask", {"to": "me", "body": question})
    world.wait_mail(question)
    asker.escape()
    wait_for(lambda: asker.records()[-1]["payload"].get("type") == "turn_aborted", "the turn to be interrupted")
    world.arrives(asker, answer, answer_from_me(world, question, answer))
    asker.wait_idle()


def test_a_reply_that_codex_cuts_short_follows_whole(world, session):
    question, answer = unique("question"), unique("answer") + "\x01" * 4000  # six times as long in JSON
    call = session.start_call("axiowl_ask", {"to": "me", "body": question})
    world.arrives(session, answer, answer_from_me(world, question, answer))
    assert "truncated" in call.text


@pytest.mark.parametrize("victim", ["edge:codex", "delivery"], ids=["edge", "supervisor"])
def test_a_kill_in_mid_delivery_loses_and_doubles_nothing(world, session, victim):
    flush(world, session)
    marks = [unique() for _ in range(3)]
    daemon = psutil.Process(world.driver.daemon_pid())
    with session.busy():
        sent = [world.send(session.id, marks[0])]
        world.sandbox.wait_receipt(sent[0], accepted_by_provider=True)
        daemon.suspend()  # the next is written, and never answered
        try:
            sent += [world.send(session.id, mark) for mark in marks[1:]]
            wait_for(
                lambda: world.sandbox.records("delivery", message_id=sent[1], stage="provider_write_started"),
                "the write to start",
            )
            pids = {actor["name"]: actor["pid"] for actor in world.sandbox.json("status")["actors"]}
            psutil.Process(pids[victim]).kill()
        finally:
            daemon.resume()
    world.sandbox.run("service", "start")
    for mark, message_id in zip(marks, sent, strict=True):
        world.arrives(session, mark, message_id)
    flush(world, session)
    assert [mark for text in session.seen() for mark in marks if mark in text] == marks
