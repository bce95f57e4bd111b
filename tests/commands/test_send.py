import json
import re
import signal
import subprocess
import sys
import uuid

import pytest

from tests.harness.driver import unique
from tests.harness.waiting import wait_for

STAGES = ["accepted", "sender_resolved", "target_resolved", "route_resolved"]
STAGES += ["delivery_worker_handoff_started", "provider_write_started", "provider_write_succeeded"]


def send(sandbox, to, *more, body="hello", sender="me", check=True):
    return sandbox.json("send", "--to", to, "--from", sender, "--stdin", *more, input=body, check=check)


def logged(sandbox, log, message_id, last):
    """The records about a message, once the one named `last` is written."""
    key = "stage" if log == "delivery" else "event_type"
    wait_for(lambda: sandbox.records(log, message_id=message_id, **{key: last}), f"{last} in the log")
    return sandbox.records(log, message_id=message_id)


def test_the_plain_receipt_claims_only_the_handoff(shared, mailbox):
    lines = shared.run("send", "--target", mailbox()["address"], "--from", "me", "--body", "hi").stdout.splitlines()
    assert re.fullmatch(r"Message ID: [0-9a-f-]{36}", lines.pop(1))
    assert lines == [
        "AxiOwl handoff receipt: MCP/CLI request accepted by AxiOwl.",
        "Delivery state: accepted_by_axiowl",
        "Provider: mailbox",
        f"Delivery log: {shared.state}/logs/delivery.jsonl",
        "Receipt boundary: provider delivery, provider wake-up, and provider reply are not implied.",
    ]


def test_each_stage_and_event_is_logged_with_both_ids_and_no_body(shared, mailbox):
    secret = unique("secret")
    receipt = send(shared, mailbox()["display_name"], "--run-id", "run-7", body=secret)
    assert (receipt["state"], receipt["detail"]) == ("accepted_by_axiowl", "axiowl_receipt_only")
    assert not receipt["accepted_by_provider"]
    stages = logged(shared, "delivery", receipt["message_id"], "provider_write_succeeded")
    assert [(each["stage"], each["result"], each["run_id"]) for each in stages] == [(s, "ok", "run-7") for s in STAGES]
    assert list(stages[0]) == (
        "created_at message_id run_id provider target provider_session_id node_id stage result detail".split()  # noqa: SIM905
    )
    events = logged(shared, "events", receipt["message_id"], "delivery_worker_delivery_result")
    assert {each["run_id"] for each in events} == {"run-7"}
    assert (events[0]["event_type"], events[0]["delivery_receipt"]) == ("message_accepted_by_axiowl", "axiowl_only")
    assert not any(secret in path.read_text() for path in (shared.state / "logs").iterdir())


@pytest.mark.parametrize(
    ("arguments", "words", "stage"),
    [
        (["--from", "me", "--body", "x"], "target is required", "accepted"),
        (["--to", "me", "--from", "me", "--body", " \n\t"], "message body is empty", "accepted"),
        (["--to", "me", "--body", "x"], "send requires explicit --from sender identity", "sender_resolved"),
        (
            ["--to", "me", "--from", "mee", "--body", "x"],
            "send requires explicit --from.*me.*--from me",
            "sender_resolved",
        ),
        (
            ["--to", "me", "--from", str(uuid.UUID(int=1)), "--body", "x"],
            "sender session id did not match",
            "sender_resolved",
        ),
        (
            ["--to", "mee", "--from", "me", "--body", "x"],
            "target is not in the registry after.*names: me",
            "target_resolved",
        ),
        (["--to", "x" * 401, "--from", "me", "--body", "x"], "the target is over the limit", "accepted"),
        (
            ["--to", "me", "--from", "me", "--body", "x", "--run-id", "a\nb"],
            "the run id holds a line break",
            "accepted",
        ),
    ],
)
def test_a_refusal_has_its_words_an_id_and_a_stage(shared, arguments, words, stage):
    assert re.match(f"Message not accepted: {words}", shared.run("send", *arguments, check=1).stdout)
    receipt = shared.json("send", *arguments, check=1)
    assert (receipt["state"], receipt["accepted_by_axiowl"]) == ("rejected", False)
    assert logged(shared, "delivery", receipt["message_id"], stage)[-1]["result"] == "error"
    assert logged(shared, "events", receipt["message_id"], "send_rejected")
    assert shared.receipt(receipt["message_id"])["state"] == "rejected"


@pytest.mark.parametrize(
    "body",
    ["a\r\nb\n", "\"'`$(x)\\", "日本語 🦉", "\0\x1b[2J", "\ufeff x ", "é" * 500_000],
    ids=["crlf", "quotes", "cjk", "controls", "bom", "largest"],
)
def test_a_body_arrives_byte_for_byte(shared, mailbox, body):
    name = mailbox()["display_name"]
    send(shared, name, body=body)
    assert [letter["body"] for letter in shared.json("inbox", name)] == [body]


@pytest.mark.parametrize(
    ("body", "words"), [(b"x" * 1_000_001, "1,000,000 bytes"), (b"caf\xe9", "not UTF-8")], ids=["big", "latin"]
)
def test_a_body_that_is_too_long_or_no_text_is_refused(shared, body, words):
    assert words in send(shared, "me", body=body, check=1)["error"]


def test_a_sender_whose_name_is_its_session_id_is_refused(shared):
    session = str(uuid.uuid4())
    shared.run("registry", "add-agent", "--name", session, "--provider", "mailbox", "--session", session)
    error = send(shared, "me", sender=session, check=1)["error"]
    assert error.startswith("registered sender matched by session but display name is still a session id")


def test_a_tie_is_refused_and_each_address_reaches_only_its_own(shared, mailbox):
    name = unique("twin")
    twins = [mailbox(name, "--session", unique()) for _ in range(2)]
    error = send(shared, name, check=1)["error"]
    assert error.startswith("target is ambiguous")
    for twin in twins:
        assert twin["address"] in error
        send(shared, twin["address"], body=twin["agent_id"])
    for twin in twins:
        assert [letter["body"] for letter in shared.json("inbox", twin["address"])] == [twin["agent_id"]]


def test_a_row_that_cannot_be_sent_to_says_why(shared, mailbox):
    disabled = mailbox()["display_name"]
    shared.run("registry", "disable", disabled)
    assert re.match("target is known but not sendable.*disabled", send(shared, disabled, check=1)["error"])
    assert "no route back" in send(shared, "me", "--strict", sender=disabled, check=1)["error"]
    shared.run("registry", "add-agent", "--name", name := unique(), "--provider", "codex_cli")
    refusal = send(shared, name, check=1)
    assert re.match("target is known but not sendable.*no provider session id", refusal["error"])
    assert logged(shared, "events", refusal["message_id"], "registry_target_requires_repair")


def test_a_provider_with_no_edge_fails_by_name_and_the_sender_is_told_once(shared, mailbox):
    sender, name = mailbox()["display_name"], unique()
    shared.run("registry", "add-agent", "--name", name, "--provider", "pigeon", "--session", "s")
    done = shared.run("send", "--to", name, "--from", sender, "--body", "x", "--wait", "provider", check=3)
    assert done.stdout.startswith("Message accepted by AxiOwl, but provider delivery failed.")
    assert "Reason: provider 'pigeon' has no edge" in done.stdout
    (notice,) = shared.json("inbox", sender, "--wait")
    assert notice["reply_to"] in done.stdout
    assert shared.json("inbox", sender) == []


def test_an_idempotency_key_makes_one_message_even_in_a_race(shared, mailbox):
    name, key = mailbox()["display_name"], unique()
    command = "send", "--to", name, "--from", "me", "--body", "once", "--idempotency-key", key, "--json"
    racers = [shared.popen(*command) for _ in range(6)]
    assert len({json.loads(racer.communicate()[0])["message_id"] for racer in racers}) == 1
    assert "different message" in send(shared, name, "--idempotency-key", key, body="other", check=1)["error"]
    assert [letter["body"] for letter in shared.json("inbox", name)] == ["once"]


def test_only_the_recipient_naming_the_message_proves_a_reply(shared, mailbox):
    asker, asked, other = (mailbox()["display_name"] for _ in range(3))
    waiting = shared.popen("send", "--to", asked, "--from", asker, "--body", "?", "--wait", "reply", "--json")
    question = shared.json("inbox", asked, "--wait")[0]["message_id"]
    send(shared, asker, "--reply-to", question, sender=other, body="from another")
    send(shared, asker, sender=asked, body="names nothing")
    assert not shared.receipt(question)["replied"]
    send(shared, asker, "--reply-to", question, sender=asked, body="the answer")
    receipt = json.loads(waiting.communicate()[0])
    assert (waiting.returncode, receipt["replied"], receipt["reply"]["body"]) == (0, True, "the answer")
    assert logged(shared, "delivery", question, "reply_received")
    assert [letter["body"] for letter in shared.json("inbox", asker)] == ["from another", "names nothing"]


def test_no_reply_in_time_exits_with_4(shared, mailbox):
    receipt = send(shared, mailbox()["display_name"], "--wait", "reply", "--timeout", "0.05", check=4)
    assert (receipt["state"], receipt["replied"]) == ("accepted_by_provider", False)


def test_several_recipients_get_separate_messages_in_one_run(shared, mailbox):
    names = [mailbox()["display_name"] for _ in range(2)]
    command = "send", "--to", names[0], "--to", names[1], "--from", "me", "--body", "?", "--wait", "reply", "--json"
    waiting = shared.popen(*command)
    for name in names:
        (letter,) = shared.json("inbox", name, "--wait")
        send(shared, "me", "--reply-to", letter["message_id"], sender=name, body=f"from {name}")
    receipts = json.loads(waiting.communicate()[0])
    assert [each["reply"]["body"] for each in receipts] == [f"from {name}" for name in names]
    assert receipts[0]["run_id"] == receipts[1]["run_id"] is not None
    mixed = send(shared, names[0], "--to", "nobody", check=1)
    assert [each["accepted_by_axiowl"] for each in mixed] == [True, False]


def test_ctrl_c_leaves_the_id_on_screen(shared, mailbox):
    name = mailbox()["display_name"]
    command = "send", "--to", name, "--from", "me", "--body", "?", "--wait", "reply"
    waiting = shared.popen(*command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    (letter,) = shared.json("inbox", name, "--wait")
    waiting.send_signal(signal.SIGINT)
    stderr = waiting.communicate()[1]
    assert (waiting.returncode, letter["message_id"] in stderr, "Traceback" in stderr) == (130, True, False)


@pytest.mark.parametrize(
    "extra", [["--stdin"], ["--wait", "soon"], ["--timeout", "-1"], ["--timeout", "nan"], ["--no"]]
)
def test_bad_usage_exits_with_2(shared, extra):
    assert shared.run("send", "--to", "me", "--from", "me", "--body", "x", *extra, check=2).stderr


def test_send_imports_nothing_slow(shared):
    shared.run("service", "start")
    script = "import sys; from axiowl.cli.main import main; main(); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-c", script, "send", "--to", "me", "--from", "me", "--body", "x", "--json"]
    loaded = set(subprocess.run(command, env=shared.env, capture_output=True, text=True, check=True).stderr.split())
    assert "msgpack" in loaded
    assert not loaded & {"typer", "zmq", "anyio", "msgspec", "json", "socket", "subprocess", "platformdirs", "psutil"}
