"""The whole product, through its command line."""

import json
import sys
import tomllib

import psutil

from tests.harness.mcp_lines import LineHost
from tests.harness.paper import has_ended, kill_and_wait
from tests.harness.sandbox import IS_WINDOWS
from tests.harness.waiting import wait_for

TEXT = 'Zoë 日本語 🦉 \x1a "quoted" %PATH% $HOME\r\nsecond line\n\nlast\\'


def test_racing_clients_start_one_service_and_lose_nothing(paper):
    sandbox = paper.sandbox
    sandbox.run("service", "stop")
    before = len(sandbox.records("events", event_type="service_started"))
    bodies = [f"racer {number}" for number in range(6)]
    racers = [sandbox.popen("send", "--to", "me", "--from", "me", "--body", body, "--json") for body in bodies]
    outputs = [racer.communicate(timeout=120) for racer in racers]  # so the service holds none of their pipes
    assert [racer.returncode for racer in racers] == [0] * len(bodies), outputs
    assert sorted(letter["body"] for letter in sandbox.json("inbox")) == bodies
    wait_for(lambda: len(sandbox.records("events", event_type="service_started")) > before, "the record")
    assert len(sandbox.records("events", event_type="service_started")) == before + 1
    assert sandbox.json("service", "status")["endpoint"].startswith("ipc:" if sys.platform == "darwin" else "tcp:")


def test_text_arrives_intact_whatever_the_code_page(paper):
    sandbox, legacy = paper.sandbox, {"PYTHONIOENCODING": "cp1252"}
    sandbox.run("send", "--to", "me", "--from", "me", "--stdin", input=TEXT, env=legacy)
    sandbox.run("send", "--to", "me", "--from", "me", "--body", TEXT, env=legacy)
    assert [letter["body"] for letter in sandbox.json("inbox", env=legacy)] == [TEXT, TEXT]
    sandbox.run("send", "--to", "me", "--from", "me", "--body", "Zoë 日本語 🦉")
    assert "Zoë 日本語 🦉" in sandbox.run("inbox", env=legacy).stdout


def test_a_body_of_the_greatest_size_reaches_an_edge(paper):
    session = paper.session("Large")
    paper.sandbox.run("send", "--to", "Large", "--from", "me", "--stdin", "--wait", "provider", input="é" * 500_000)
    session.wait_for_bodies(["é" * 500_000])


def test_mcp_carries_text_intact_and_outlives_the_service(paper):
    session = paper.session("Hosted")
    host = LineHost(paper.sandbox, env={"PAPER_SESSION": session.id, "PYTHONIOENCODING": "cp1252"})
    call = {"name": "axiowl_send_message", "arguments": {"to": "me", "body": TEXT}}
    for number in 100, 101:
        request = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": call}
        host.write_line(json.dumps(request, ensure_ascii=False).encode() + b"\r")
        answer = host.process.stdout.readline()
        assert not answer.endswith(b"\r\n")
        assert json.loads(answer)["result"]["structuredContent"]["accepted_by_axiowl"]
        assert [(letter["from"], letter["body"]) for letter in paper.sandbox.json("inbox")] == [("Hosted", TEXT)]
        if number == 100:
            kill_and_wait(paper.process())
    host.close()


def test_an_edge_that_is_killed_is_started_again(paper):
    session = paper.session("Edged")
    assert paper.receipt(paper.send("Edged", "one"), wait="provider")["accepted_by_provider"]
    wait_for(lambda: not paper.call("status")["waiting_messages"], "the first message to settle")
    supervisor, restarts = paper.process(), paper.health("edge:paper")["restarts"]
    kill_and_wait(paper.process("edge:paper"))
    wait_for(lambda: paper.health("edge:paper")["restarts"] > restarts, "the crash to be noticed")
    paper.send("Edged", "two")
    session.wait_for_bodies(["one", "two"])
    assert paper.process() == supervisor


def test_a_killed_service_takes_its_children_along_and_loses_no_mail(paper):
    session = paper.session("Busy", busy=True)
    first = paper.send("Busy", "one")
    paper.send("Busy", "two")
    paper.wait_until_waiting(first, "busy")
    supervisor = paper.process()
    children = [paper.process("edge:paper"), *supervisor.children(recursive=True)]
    kill_and_wait(supervisor)
    wait_for(lambda: all(map(has_ended, children)), "its children to end")
    session.set(busy=False)
    paper.sandbox.run("service", "start")
    session.wait_for_bodies(["one", "two"])


def test_the_service_does_not_descend_from_its_starter(paper):
    paper.sandbox.run("service", "stop")
    host = LineHost(paper.sandbox, "--mailbox", "Starter")
    service = paper.process()
    wait_for(lambda: service not in psutil.Process(host.process.pid).children(recursive=True), "it to leave")
    host.close()
    assert paper.process() == service


def test_the_registry_view_is_renewed_while_a_reader_holds_it(paper):
    paper.sandbox.run("service", "start")
    view = paper.sandbox.state / "registry" / "agents.tsv"
    wait_for(view.exists, "the view")
    with view.open("rb"):
        paper.sandbox.run("registry", "add-agent", "--name", "Zoë", "--provider", "mailbox")
        wait_for(lambda: "Zoë".encode() in view.read_bytes(), "the new row")
    wait_for(lambda: not list(view.parent.glob("*.tmp")), "the draft to go")


def test_install_and_uninstall_leave_the_settings_as_they_were(paper):
    sandbox = paper.sandbox
    codex, cursor = sandbox.folder("home/.codex") / "config.toml", sandbox.folder("home/.cursor") / "hooks.json"
    original = '# Zoë\r\nmodel = "x"\r\n'.encode()
    codex.write_bytes(original)
    with codex.open("rb"):  # as an editor may
        sandbox.run("install", "codex", "cursor")
    command = tomllib.loads(codex.read_text(encoding="utf-8"))["mcp_servers"]["axiowl"]["command"]
    assert sandbox.axiowl.samefile(command)
    assert json.loads(cursor.read_bytes())["hooks"]["stop"][0]["command"].startswith("& '") == IS_WINDOWS
    sandbox.run("uninstall", "codex", "cursor")
    assert codex.read_bytes() == original
    assert not cursor.exists()


def test_stopping_leaves_no_process_and_no_endpoint(paper):
    paper.sandbox.run("service", "start")
    assert paper.process() in paper.sandbox.processes()
    paper.sandbox.run("service", "stop")
    assert not (paper.sandbox.state / "runtime" / "endpoint").exists()
    wait_for(lambda: all(map(has_ended, paper.sandbox.processes())), "every process to end")
