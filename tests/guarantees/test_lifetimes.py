"""One service for each state root, replaced safely, and no process left behind."""

import json
import shutil
import subprocess

from axiowl import __version__
from tests.harness.paper import has_ended, kill_and_wait
from tests.harness.paper.mcp import McpClient
from tests.harness.waiting import wait_for


def starts(sandbox):
    return sandbox.records("events", event_type="service_started")


def test_racing_clients_start_one_service_also_after_a_kill(paper):
    sandbox = paper.sandbox
    for race in 1, 2:
        words = "send", "--to", "me", "--from", "me", "--json", "--body"
        clients = [sandbox.popen(*words, f"{race} {number}") for number in range(8)]
        assert all(json.loads(client.communicate()[0])["accepted_by_axiowl"] for client in clients)
        assert len({letter["body"] for letter in paper.letters()}) == len(paper.letters()) == 8 * race
        assert len(wait_for(lambda race=race: starts(sandbox)[race - 1 :], "the record of its start")) == 1
        kill_and_wait(paper.process())


def test_an_older_service_is_replaced_under_an_open_mcp_session(paper):
    paper.set_constants("axiowl", __version__="0.0.1")
    sender, target = paper.session("Sender"), paper.session("Target", busy=True)
    host = sender.mcp()
    ask = host.begin("ask", to="Target", body="before the upgrade")
    wait_for(lambda: json.loads(paper.sandbox.run("status", "--json").stdout)["waiting_messages"], "the question")
    old = paper.process()
    assert paper.call("status")["version"] == "0.0.1"

    paper.set_constants("axiowl", __version__=__version__)
    assert paper.sandbox.json("status")["service_version"] == __version__
    assert has_ended(old)
    target.set(busy=False)
    target.wait_for_bodies(["before the upgrade"])
    answerer = target.mcp()
    reply = answerer.use("send_message", to="Sender", body="after", receiptForMessageId=target.transcript()[0]["id"])
    assert host.result(ask)["reply_message_id"] == reply["message_id"]
    assert host.use("whoami")["display_name"] == "Sender"
    assert len(target.bodies()) == 1

    paper.set_constants("axiowl", __version__="0.0.1")
    assert paper.sandbox.json("status")["service_version"] == __version__, "an older client replaced a newer service"


def test_a_stopped_service_stays_stopped_until_an_mcp_session_needs_it(sandbox):
    host = McpClient(sandbox, "--mailbox", "Desk")
    assert host.use("send_message", to="me", body="one")["accepted_by_axiowl"]
    sandbox.run("service", "stop")
    wait_for(lambda: [each.pid for each in sandbox.processes()] == [host.process.pid], "only the shim to be left")
    assert len(starts(sandbox)) == 1
    assert host.use("send_message", to="me", body="two")["accepted_by_axiowl"]
    assert [letter["body"] for letter in sandbox.json("inbox")] == ["one", "two"]


def test_only_a_headless_turn_outlives_a_killed_supervisor(paper):
    closed, hold = paper.session("Closed", live=False), paper.home / "paper" / "hold"
    hold.touch()
    assert paper.send("Closed", "first", wait="provider")["accepted_by_provider"]
    second = paper.send("Closed", "second")
    paper.call("attach", child="mcp")
    children = [paper.process("mcp"), paper.process("edge:paper")]
    kill_and_wait(paper.process())
    wait_for(lambda: all(map(has_ended, children)), "the children to end")
    assert set(paper.sandbox.process_names().values()) <= {"sh", "sleep"}

    paper.sandbox.run("service", "start")
    paper.sandbox.run("service", "stop")
    paper.wait_until_waiting(second, "an earlier headless turn of this session is still running")
    assert closed.finished_headless_turns() == 0
    hold.unlink()
    wait_for(lambda: closed.finished_headless_turns() == 2, "both turns to run to their end")
    assert closed.bodies() == ["first", "second"]


def test_a_frozen_edge_of_a_killed_supervisor_is_ended_by_its_successor(paper):
    session = paper.session("Bob")
    paper.send("Bob", "one", wait="provider")
    frozen = paper.process("edge:paper")
    frozen.suspend()
    paper.send(session.id, "two")
    kill_and_wait(paper.process())
    paper.send(session.id, "three", wait="provider")
    assert has_ended(frozen)
    assert session.bodies() == ["one", "two", "three"]


def test_a_killed_hosts_shim_exits_even_in_mid_call(shared):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doomed", "version": "1"}}
    ask = {"name": "axiowl_ask", "arguments": {"to": "me", "body": "anyone?"}}
    lines = [{"id": 1, "method": "initialize", "params": hello}, {"id": 2, "method": "tools/call", "params": ask}]
    host = shared.sandbox.spawn(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    shim = shared.sandbox.popen("mcp-server", "--mailbox", "Doomed", stdin=host.stdout)
    host.stdin.write("".join(json.dumps({"jsonrpc": "2.0", **line}) + "\n" for line in lines).encode())
    host.stdin.flush()
    shared.sandbox.run("inbox", "--wait")
    host.kill()
    assert shim.wait(20) == 0


def test_an_idle_edge_is_stopped_and_comes_back(paper):
    paper.configure(stop_idle_edge_after_minutes=0.005)
    paper.set_constants("axiowl.actors.child_life", PING_WHEN_BUSY_SECONDS=0.05)
    session = paper.session("Bob")
    for body in "one", "two":
        assert paper.send("Bob", body, wait="provider")["accepted_by_provider"]
        wait_for(lambda: paper.health("edge:paper")["state"] == "idle", "the edge to stop")
    assert paper.health("edge:paper")["restarts"] == 0
    assert session.bodies() == ["one", "two"]


def test_a_service_that_can_no_longer_be_found_makes_way(paper):
    paper.set_constants("axiowl.actors.runtime", ROUND_SECONDS=0.1)
    first = paper.process()
    (paper.sandbox.state / "runtime" / "service.sock").unlink()
    assert paper.sandbox.json("send", "--to", "me", "--from", "me", "--body", "hello")["accepted_by_axiowl"]
    second = paper.process()
    assert second != first
    shutil.rmtree(paper.sandbox.state)
    wait_for(lambda: has_ended(second), "the service of a deleted state root to end")
