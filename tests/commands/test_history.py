import json

from axiowl import Client
from tests.harness.driver import unique
from tests.harness.waiting import wait_for


def test_trace_shows_the_timeline_and_what_to_try(shared, mailbox):
    row = mailbox()
    sent = shared.json("send", "--to", row["address"], "--from", "me", "--body", "hi")["message_id"]
    text = shared.run("trace", sent[:8]).stdout
    assert text == shared.run("trace", "--last").stdout
    assert "provider_write_succeeded" in text
    assert f"Try next:   axiowl inbox {row['address']}" in text
    assert shared.json("trace", sent)["diagnosis"]["stage"] == "reply_received"


def test_trace_names_the_stage_that_failed_and_its_layer(shared):
    refused = shared.json("send", "--to", "nobody", "--from", "me", "--body", "hi", check=1)
    found = shared.json("trace", refused["message_id"])["diagnosis"]
    assert (found["stage"], found["has_failed"], found["layer"]) == ("target_resolved", True, "the registry")
    shared.run("registry", "add-agent", "--name", "Pigeon", "--provider", "pigeon", "--session", "s")
    shared.run("send", "--to", "Pigeon", "--from", "me", "--body", "hi", "--wait", "provider", check=3)
    found = shared.json("trace", "--last")["diagnosis"]
    assert (found["stage"], found["layer"]) == ("provider_write_failed", "the pigeon edge")
    assert "no message has the id" in shared.run("trace", "ffffffff", check=1).stderr


def test_a_run_is_traced_across_rotated_logs(sandbox):
    sandbox.state.mkdir()
    (sandbox.state / "config.toml").write_text("log_megabytes = 0.003\nlog_files = 20\n")
    sandbox.run("service", "start")
    with Client(state_root=sandbox.state) as client:
        sent = [client.send("me", "hi", run_id="r1").message_id for _ in range(6)]
        client.send("me", "hi", run_id="r10")
    wait_for((sandbox.state / "logs" / "delivery.jsonl.2").exists, "the log to rotate twice")
    traces = sandbox.json("trace", "--run-id", "r1")
    assert [(each["message_id"], len(each["stages"])) for each in traces] == [(each, 7) for each in sent]


def test_log_filters_and_shows_a_conversation_in_order(shared):
    a, b, run = unique("a"), unique("b"), unique("run")
    with Client(a, state_root=shared.state) as first, Client(b, state_root=shared.state) as second:
        second.inbox()
        question = first.send(b, "Is it 100% GRÜN?", run_id=run).message_id
        first.send("me", "aside 1000")
        answer = second.send(a, "yes", reply_to=question).message_id
        first.send(b, "thanks", reply_to=answer)

    def bodies(*options):
        return [entry["body"] for entry in shared.json("log", *options)]

    talk = ["Is it 100% GRÜN?", "yes", "thanks"]
    assert bodies("--conversation", answer[:8]) == bodies("--agent", a, "--agent", b) == talk
    assert bodies("--run-id", run) == bodies("--text", "grün") == bodies("--text", "100%") == talk[:1]
    assert bodies("--agent", a, "--state", "failed") == []
    assert bodies("--agent", a, "-n", "1") == ["thanks"]


def test_log_follows_new_messages_and_their_progress(shared, mailbox):
    name = mailbox()["display_name"]
    first = shared.json("send", "--to", name, "--from", "me", "--body", "first")["message_id"]
    follower = shared.popen("log", "--agent", name, "--follow", "--json")
    seen = [json.loads(follower.stdout.readline())]
    shared.run("send", "--to", "me", "--from", name, "--body", "second", "--reply-to", first)
    wait_for(lambda: seen.append(json.loads(follower.stdout.readline())) or len(seen) == 3, "two more lines")
    assert [(each["body"], each["replied"]) for each in seen] == [("first", False), ("first", True), ("second", False)]
