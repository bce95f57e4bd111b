"""An edge that crashes, hangs or floods is contained, shown in `status`, and delays nobody else."""

import pytest

from tests.harness.waiting import wait_for


@pytest.fixture
def hasty(paper):
    paper.set_constants("axiowl.actors.delivery.attempts", RETRY_PAUSES=(0.01,) * 9)
    return paper


def assert_others_are_served(paper, neighbour, body):
    assert paper.send(neighbour.id, body, wait="provider")["accepted_by_provider"]
    assert paper.send("me", body, wait="provider")["accepted_by_provider"]


def test_an_edge_that_cannot_start_ends_up_down_and_its_mail_fails_by_name(hasty):
    hasty.set_constants("axiowl.actors.restarts", MAX_CRASHES=3, WINDOW_SECONDS=600.0, DOWN_SECONDS=600.0)
    neighbour, session = hasty.session("Neighbour", "ream"), hasty.session("Bob")
    hasty.call("discover")
    (hasty.home / "paper" / "broken").touch()
    hasty.process("edge:paper").kill()
    sent = hasty.send(session.id, "hello")
    assert_others_are_served(hasty, neighbour, "meanwhile")
    receipt = hasty.receipt(sent, "settled")
    assert receipt["state"] in ("failed", "unknown")  # unknown if it was on its way to the edge that was killed
    assert "edge:paper keeps crashing" in receipt["error"]
    assert hasty.receipt(hasty.send(session.id, "again"), "settled")["state"] == "failed"
    assert "edge:paper: down, 3 crashes, last: it exited with code 1" in hasty.sandbox.run("status").stdout
    assert_others_are_served(hasty, neighbour, "afterwards")


@pytest.mark.parametrize(
    ("trouble", "words"), [("crash", "exited with code 70"), ("flood", "flooded its output"), ("raise", "a bug")]
)
def test_a_message_that_breaks_its_edge_fails_and_the_edge_goes_on(hasty, trouble, words):
    hasty.set_constants("axiowl.actors.delivery.attempts", MAX_BREAKDOWNS=2)
    neighbour, session = hasty.session("Neighbour"), hasty.session("Bob", trouble=trouble)
    receipt = hasty.receipt(hasty.send("Bob", "poison"), "settled")
    assert receipt["state"] == "failed"
    assert "its edge broke down over it" in receipt["error"]
    assert words in (hasty.health("edge:paper")["last_error"] or receipt["error"])
    assert_others_are_served(hasty, neighbour, "afterwards")
    assert session.bodies() == []
    assert (hasty.sandbox.state / "logs" / "service.log").stat().st_size < 500_000


def test_a_hung_edge_holds_up_no_other_provider_and_is_replaced(hasty):
    hasty.set_constants("axiowl.actors.child_life", HUNG_SECONDS=3.0, PING_WHEN_BUSY_SECONDS=0.1)
    neighbour, session = hasty.session("Neighbour", "ream"), hasty.session("Bob", trouble="hang")
    hasty.call("discover")
    sent = hasty.send(session.id, "stuck")
    assert_others_are_served(hasty, neighbour, "meanwhile")
    assert not hasty.receipt(sent)["accepted_by_provider"]
    wait_for(lambda: hasty.health("edge:paper")["restarts"], "the edge to be killed")
    session.set(trouble="")
    assert "it did not answer for 3 s and was killed" in hasty.sandbox.run("status").stdout
    assert hasty.receipt(sent, "settled")["accepted_by_provider"]
    assert session.bodies() == ["stuck"]


def test_a_discovery_that_never_ends_gives_way_to_the_next(paper):
    paper.set_constants("axiowl.actors.discovery", _PASS_SECONDS=0.5)
    paper.session("Bob")
    (stuck := paper.home / "paper" / "stuck once").touch()
    assert "did not answer" in paper.call("discover", what="paper")[0]["error"]
    wait_for(lambda: paper.call("discover", what="paper")[0]["sessions"] == 1, "a later pass to find the session")
    assert not stuck.exists()
