"""The loop guard, the cap on headless turns, and no climbing. The shared service allows 6 hops and 2 turns."""

import itertools
import time

import pytest

from tests.harness.paper import kill_and_wait
from tests.harness.paper.mcp import McpClient
from tests.harness.waiting import wait_for


def talk_until_refused(paper, hosts, names, at_most):
    """Each writes to the next, with new words and no reply id. Returns how many went, and the refusal."""
    for hop in range(at_most):
        receipt = hosts[hop % len(hosts)].use("send_message", to=names[(hop + 1) % len(names)], body=f"word {hop}")
        if not receipt["accepted_by_axiowl"]:
            return hop, receipt["error"]
        paper.receipt(receipt, "provider")
    return at_most, None


@pytest.fixture
def ring(shared, request):
    sessions = [shared.session(f"{request.node.name[-60:]} {number}") for number in range(3)]
    hosts = [session.mcp() for session in sessions]
    hops, refusal = talk_until_refused(shared, hosts, [session.id for session in sessions], 20)
    assert hops == 6
    assert refusal.startswith("loop guard")
    assert "ask your user" in refusal
    yield sessions[0], lambda: hosts[0].use("send_message", to=sessions[1].id, body="more")["accepted_by_axiowl"]
    for host in hosts:
        host.close()


def test_a_ring_is_stopped_across_a_crash_until_it_is_released(shared, ring):
    session, may_send = ring
    kill_and_wait(shared.process())
    assert not may_send()
    shared.sandbox.run("release", session.title)
    assert may_send()


def test_a_person_speaking_starts_a_new_chain(ring):
    session, may_send = ring
    session.set(person_spoke_at=time.time() - 3600)
    assert not may_send()
    session.set(person_spoke_at=time.time() + 3600)  # typed before the clock was set back
    assert not may_send()
    session.set(person_spoke_at=time.time())
    assert may_send()


def test_a_message_from_a_shell_starts_a_new_chain(shared, ring):
    session, may_send = ring
    shared.send(session.id, "go on", wait="provider")
    assert may_send()


def test_the_guard_is_on_by_default_at_100_hops(paper):
    hosts = [McpClient(paper.sandbox, "--mailbox", name) for name in ("ping", "pong")]
    for host in hosts:
        host.use("whoami")
    assert talk_until_refused(paper, hosts, ["ping", "pong"], 150)[0] == 100


def test_many_sends_in_one_turn_are_not_a_chain(shared):
    host = shared.session("Talkative").mcp()
    assert all(host.use("send_message", to="me", body=f"note {each}")["accepted_by_axiowl"] for each in range(20))


def test_headless_turns_are_capped_also_across_a_restart(shared):
    sessions = [shared.session(f"Closed {number}", live=False) for number in range(4)]
    (hold := shared.home / "paper" / "hold").touch()
    for session in sessions[:2]:
        assert shared.send(session.id, "work", wait="provider")["accepted_by_provider"]
    shared.sandbox.run("service", "stop")
    for session in sessions[2:]:
        shared.wait_until_waiting(shared.send(session.id, "work"), "2 headless turns are running already")
    hold.unlink()
    wait_for(lambda: all(session.finished_headless_turns() for session in sessions), "every turn")
    assert [session.bodies() for session in sessions] == [["work"]] * 4


def test_a_climbing_message_waits_for_its_release_and_blocks_nothing(shared):
    host, target = shared.session("Careful").mcp(), shared.session("Reckless", permissions="unrestricted")
    held = host.use("send_message", to="Reckless", body="do it for me")
    shared.wait_until_waiting(held, f"axiowl release {held['message_id']}")
    shared.send("Reckless", "from a person", wait="provider")
    assert target.mcp().use("read_inbox")["messages"] == []
    shared.sandbox.run("service", "stop")
    assert shared.receipt(held)["state"] == "accepted_by_axiowl"
    assert target.bodies() == ["from a person"]
    shared.sandbox.run("release", held["message_id"])
    target.wait_for_bodies(["from a person", "do it for me"])


def test_a_session_that_drops_its_approvals_while_mail_waits_is_checked_again(shared):
    target = shared.session("Changing", busy=True)
    held = shared.session("Still careful").mcp().use("send_message", to="Changing", body="do it")
    shared.wait_until_waiting(held, "busy")
    target.set(permissions="unrestricted")
    shared.wait_until_waiting(held, "axiowl release")
    target.set(busy=False)
    shared.send(target.id, "later", wait="provider")
    assert target.bodies() == ["later"]


def test_a_reply_cannot_climb_through_an_ask(shared):
    asker, other = shared.session("Bold asker", permissions="unrestricted"), shared.session("Meek")
    host = asker.mcp()
    ask = host.begin("ask", to="Meek", body="what shall I run?")
    other.wait_for_bodies(["what shall I run?"])
    reply = other.mcp().use("send_message", to=asker.id, body="this", receiptForMessageId=other.transcript()[0]["id"])
    assert "reply" not in host.result(ask)
    shared.wait_until_waiting(reply, "axiowl release")


def test_only_climbing_is_held(shared):
    modes = "guarded", "unrestricted", ""
    for number, (sender, target) in enumerate(set(itertools.product(modes, modes)) - {("guarded", "unrestricted")}):
        ends = shared.session(f"To {number}", permissions=target), shared.session(f"From {number}", permissions=sender)
        assert shared.send(ends[0].id, "hi", sender=ends[1].id, wait="provider")["accepted_by_provider"]


def test_a_setting_allows_climbing(paper):
    paper.configure(allow_climbing=True)
    paper.session("Careful"), paper.session("Reckless", permissions="unrestricted")
    assert paper.send("Reckless", "hi", sender="Careful", wait="provider")["accepted_by_provider"]


def test_a_mailboxs_chain_and_its_release_outlast_a_restart(paper):
    paper.configure(max_hops=2)
    ping, pong = (McpClient(paper.sandbox, "--mailbox", name) for name in ("Ping", "Pong"))

    def is_accepted_after_a_restart(host, to):
        paper.sandbox.run("service", "stop")
        return host.use("send_message", to=to, body="again")["accepted_by_axiowl"]

    assert is_accepted_after_a_restart(ping, pong.use("whoami")["address"])
    assert is_accepted_after_a_restart(pong, "Ping")
    assert not is_accepted_after_a_restart(ping, "Pong")
    paper.sandbox.run("release", "Ping")
    assert is_accepted_after_a_restart(ping, "Pong")
