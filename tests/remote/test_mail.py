"""Mail between two machines, over a real sshd with a banner and a talkative login shell."""

import pytest

from tests.harness.driver import unique
from tests.harness.paper import kill_and_wait
from tests.harness.sshd import Client, Server
from tests.harness.waiting import wait_for
from tests.remote.machines import two_machines

pytestmark = pytest.mark.ssh
MAX_HOPS = 4


@pytest.fixture(scope="module")
def pair():
    with two_machines(f"Banner {__file__}", max_hops=MAX_HOPS) as pair:
        noise = "echo Welcome; printf 'AXIOWL-RELAY \\377\\000 no line end'; echo 'Permission denied (x)' >&2"
        pair.join(forced=f"{noise}; exec axiowl relay-session --stdio")
        assert "me@front" in pair.laptop.far_names()
        yield pair


@pytest.fixture
def laptop(pair):
    return pair.laptop


@pytest.fixture
def front(pair):
    return pair.front


def far(session) -> str:
    return f"{session.title}@front"


def test_a_question_gets_the_far_providers_proof_and_a_proven_reply(laptop, front):
    reviewer = front.session("Reviewer")
    assert "Reviewer@front" in laptop.far_names()
    words = "send", "--to", "Reviewer@front", "--from", "me", "--body", "hello", "--run-id", "r1", "--wait", "provider"
    sent = laptop.json(*words)
    (shown,) = reviewer.transcript()
    assert shown["id"] == sent["message_id"]
    assert shown["text"].startswith("Message from me@laptop\n\nhello\n\n")
    assert shown["text"].count("Message from") == 1
    address = front.call("find_agent", name="me@laptop")["address"]
    assert address.endswith("@laptop")
    assert f'"to": "{address}"' in shown["text"]
    assert '"runId": "r1"' in shown["text"]

    reviewer.mcp().use("send_message", to=address, body="hi", receiptForMessageId=sent["message_id"], runId="r1")
    reply = laptop.receipt(sent, "reply")["reply"]
    assert (reply["from"], reply["body"], reply["run_id"]) == ("Reviewer@front", "hi", "r1")
    receipt = laptop.final(sent)
    assert (receipt["state"], receipt["seen_in_conversation"]) == ("accepted_by_provider", True)
    assert (receipt["method_used"], receipt["evidence"]) == ("paper", "on front: in the transcript")

    def logged_there():
        stages = [record["stage"] for record in front.sandbox.records("delivery", message_id=sent["message_id"])]
        return [stage for stage in stages if stage != "reply_received"]

    def from_there():
        stages = laptop.sandbox.records("delivery", message_id=sent["message_id"], node_id="front", run_id="r1")
        return [record["stage"] for record in stages if record["detail"].startswith("on front")]

    wait_for(lambda: "seen_in_conversation" in set(from_there()) & set(logged_there()), "both logs")
    assert from_there() == logged_there()
    assert "on front: paper" in laptop.run("trace", sent["message_id"]).stdout


def test_a_row_added_by_hand_is_reached_from_mcp(laptop, front):
    there, here = front.session("Its name there"), laptop.session("Asker")
    row = "--name", "Remote Test", "--provider", "remote", "--node", "front", "--session", there.title
    laptop.run("registry", "add-agent", *row)
    assert here.mcp().use("send_message", to="Remote Test", body="by hand")["accepted_by_axiowl"]
    there.wait_for_bodies(["by hand"])
    assert there.transcript()[0]["text"].startswith("Message from Asker@laptop\n")


def test_the_largest_body_arrives_whole(laptop, front):
    front.mailbox("Big")
    body = "é'\"$(true)\r\n\0AXIOWL-RELAY 1 x\n".ljust(99, "x") * 10_000
    assert len(body.encode()) == 1_000_000
    assert laptop.final(laptop.send("Big@front", body))["accepted_by_provider"]
    assert front.bodies("Big") == [body]


def test_the_links_acknowledgement_is_no_proof(laptop, front):
    busy = front.session(unique(), busy=True)
    sent = laptop.send(far(busy), "later")
    laptop.wait_until_waiting(sent, "on front: the session is busy")
    assert laptop.receipt(sent)["state"] == "accepted_by_axiowl"
    busy.set(busy=False)
    assert laptop.final(sent)["state"] == "accepted_by_provider"


def test_mail_down_a_link_that_the_other_side_opened_says_so(laptop, front):
    busy = laptop.session(unique(), busy=True)
    sent = front.send(f"{busy.title}@laptop", "from behind")
    front.wait_until_waiting(sent, "on laptop: the session is busy")
    receipt = front.receipt(sent)
    assert (receipt["state"], receipt["accepted_by_provider"]) == ("accepted_by_live_upstream_relay", False)
    busy.set(busy=False)
    assert front.final(sent)["state"] == "accepted_by_provider"


def test_proof_that_the_far_provider_takes_back_is_taken_back_here(laptop, front):
    forgetful = front.session(unique(), trouble="shelve")
    sent = laptop.send(far(forgetful), "lost once")
    assert laptop.receipt(sent, "provider")["accepted_by_provider"]
    forgetful.set(trouble="", busy=True)
    laptop.wait_until_waiting(sent, "busy")
    assert not laptop.receipt(sent)["accepted_by_provider"]
    forgetful.set(busy=False)
    forgetful.wait_for_bodies(["lost once"])


@pytest.mark.parametrize(("trouble", "state"), [("refuse", "failed"), ("swallow", "unknown")])
def test_a_far_failure_is_reported_to_the_sender_once(laptop, front, trouble, state):
    laptop.mailbox(sender := unique())
    sent = laptop.send(far(front.session(unique(), trouble=trouble)), "doomed", sender)
    receipt = laptop.final(sent)
    assert receipt["state"] == state
    assert receipt["error"].startswith("on front: ")
    assert receipt["error"].count("not sent again") == (state == "unknown")
    (notice,) = laptop.bodies(sender)
    assert sent["message_id"] in notice


def test_the_far_node_decides_who_has_a_name(laptop, front):
    old = front.session("Builder")
    laptop.final(laptop.send("Builder@front", "first"))
    old.set(live=False)
    new = front.session("Builder")
    front.call("discover", what="paper")
    front.run("registry", "alias", new.id, "The maker")
    laptop.send("Builder@front", "second")
    laptop.send("the maker@front", "third")
    new.wait_for_bodies(["second", "third"])
    assert old.bodies() == ["first"]
    error = laptop.send("Bilder@front", "typo")["error"]
    assert error.startswith("target is not in the registry after targeted discovery")
    assert "Builder@front" in error


def test_a_local_name_never_falls_back_to_a_far_one(laptop, front):
    front.mailbox("Twin")
    laptop.call("add_agents", agents=[{"name": "Twin", "provider": "mailbox", "enabled": False}])
    laptop.call("add_agents", agents=[{"name": "Twin", "provider": "remote", "node": "front"}])
    assert laptop.send("Twin", "stays here")["error"].startswith("target is known but not sendable")
    front.mailbox("Only there")
    assert "Only there@front" in laptop.far_names()
    assert not laptop.send("Only there", "stays here")["accepted_by_axiowl"]


def test_from_node_names_a_far_sender_for_local_mail_only(laptop, front):
    front.mailbox("Planner")
    laptop.mailbox("Desk")
    sender = "--from", "Planner", "--from-node", "front", "--body", "x"
    laptop.run("send", "--to", "Desk", *sender)
    (letter,) = laptop.letters("Desk")
    assert letter["from"] == "Planner@front"
    laptop.final(laptop.send(letter["from_address"], "an answer", "Desk"))
    assert front.bodies("Planner") == ["an answer"]
    assert "speaks only for its own agents" in laptop.run("send", "--to", "me@front", *sender, check=1).stdout


def test_a_typed_sender_proves_no_reply_across_nodes(laptop, front):
    asked = front.session(unique())
    sent = laptop.send(far(asked), "question")
    laptop.final(sent)
    assert front.final(front.send("me@laptop", "typed", asked.id, reply_to=sent["message_id"]))["accepted_by_provider"]
    assert not laptop.receipt(sent)["replied"]


def test_cancel_withdraws_from_the_far_queue(pair, laptop, front):
    busy = front.session(unique(), busy=True)
    laptop.mailbox(sender := unique())
    sent = laptop.send(far(busy), "never mind", sender)
    laptop.wait_until_waiting(sent, "busy")
    with pair.link_down():
        laptop.wait_until_waiting(sent, "which is down")
        assert "cannot be withdrawn while the link is down" in laptop.run("cancel", sent["message_id"], check=1).stderr
    laptop.wait_until_waiting(sent, "busy")
    assert laptop.json("cancel", sent["message_id"])["state"] == front.receipt(sent)["state"] == "failed"
    busy.set(busy=False)
    kept = laptop.send(far(busy), "this one", sender)
    busy.wait_for_bodies(["this one"])
    laptop.final(kept)
    assert "cannot be withdrawn" in laptop.run("cancel", kept["message_id"], check=1).stderr
    assert laptop.bodies(sender) == []


def test_the_loop_guard_counts_across_nodes(laptop, front):
    ping, pong = laptop.session("Ping"), front.session("Pong")
    turns = [(laptop, ping.mcp(), "Pong@front"), (front, pong.mcp(), "Ping@laptop")]
    for hop in range(MAX_HOPS):
        machine, mcp, to = turns[hop % 2]
        assert machine.final(mcp.use("send_message", to=to, body=f"hop {hop}"))["accepted_by_provider"]
    _, mcp, to = turns[MAX_HOPS % 2]
    assert mcp.use("send_message", to=to, body="one too many")["error"].startswith("loop guard")


def test_a_guarded_session_cannot_climb_on_another_node(laptop, front):
    guarded, free = laptop.session(unique()), front.session(unique(), permissions="unrestricted")
    sent = guarded.mcp().use("send_message", to=far(free), body="do it for me")
    laptop.wait_until_waiting(sent, "on front: a person to release it")
    laptop.run("release", sent["message_id"], check=1)
    assert free.bodies() == []
    front.run("release", sent["message_id"])
    free.wait_for_bodies(["do it for me"])


def test_mail_waits_for_the_link_in_both_directions_and_keeps_its_order(pair, laptop, front):
    known = front.session(unique())
    laptop.mailbox(home := unique())
    assert far(known) in laptop.far_names()
    address = laptop.call("find_agent", name=far(known))["address"]
    with pair.link_down():
        wait_for(lambda: not pair.ssh.connections(), "the link to end")
        never_listed = front.session(unique())
        spellings = [far(known), address, far(never_listed), far(known), address]
        sent = [laptop.send(to, str(number)) for number, to in enumerate(spellings)]
        back = front.send_all(f"{home}@laptop", ["a", "b"])
        for each in sent:
            laptop.wait_until_waiting(each, "the link to node front, which is down")
        front.wait_until_waiting(back[0], "node laptop to connect")
        assert front.receipt(back[0])["state"] == "accepted_by_axiowl"
        laptop.run("cancel", sent[3]["message_id"])
    known.wait_for_bodies(["0", "1", "4"])
    never_listed.wait_for_bodies(["2"])
    front.final(back[-1])
    assert laptop.bodies(home) == ["a", "b"]


def test_a_restarted_service_fetches_what_waits_for_it(laptop, front):
    laptop.mailbox(home := unique())
    assert f"{home}@laptop" in front.far_names()
    laptop.run("service", "stop")
    sent = front.send(f"{home}@laptop", "while you were out")
    front.wait_until_waiting(sent, "node laptop to connect")
    laptop.run("service", "start")
    assert front.final(sent)["accepted_by_provider"]
    kill_and_wait(laptop.process("edge:remote"))
    assert front.final(front.send(f"{home}@laptop", "after a crash"))["accepted_by_provider"]
    assert laptop.bodies(home) == ["while you were out", "after a crash"]


def test_two_machines_that_call_each_other_know_each_other_by_one_name():
    with two_machines() as pair:
        laptop, front = pair.join().laptop, pair.front
        back = Server(laptop.sandbox)
        Client(front.sandbox).join("laptop", back)
        assert front.far_names() == {"me@laptop"}
        asked = laptop.send("me@front", "question")
        laptop.final(asked)
        back.stop()
        wait_for(lambda: laptop.far_names() and pair.ssh.connections(), "the laptop to open a link of its own")
        front.send("me@laptop", "answer", reply_to=asked["message_id"])
        assert laptop.receipt(asked, "reply")["reply"]["from"] == "me@front"
        assert [node["node_id"] for machine in (laptop, front) for node in machine.call("list_nodes")] == [
            "front",
            "laptop",
        ]
