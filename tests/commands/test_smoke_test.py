"""`axiowl provider smoke-test`, with mailboxes that the test answers for, and with the real programs."""

import json

import pytest

from tests.harness.sandbox import Sandbox


@pytest.fixture(scope="module")
def office():
    with Sandbox() as sandbox:
        for name in ("bob", "eve"):
            sandbox.run("registry", "add-agent", "--name", name, "--provider", "mailbox")
        yield sandbox


def answered(sandbox, *options, sender="bob", body="{}", names_message=True):
    test = sandbox.popen("provider", "smoke-test", "--to", "bob", *options)
    (letter,) = sandbox.json("inbox", "bob", "--wait")
    phrase = letter["body"].rpartition("\nReply with exactly this phrase: ")[2]
    naming = ["--reply-to", letter["message_id"]] if names_message else []
    sandbox.run("send", "--from", sender, "--to", letter["from_address"], "--body", body.format(phrase), *naming)
    output = test.communicate(timeout=60)[0]
    return test.returncode, output


def assert_nothing_is_left(sandbox):
    rows = sandbox.json("list", "agents", "--all")
    assert {row["display_name"]: row["waiting"] for row in rows} == {"me": 0, "bob": 0, "eve": 0}


def test_the_exact_reply_from_that_session_passes(office):
    code, output = answered(office, "--report")
    assert code == 0
    assert output.startswith("mailbox: testing bob (bob:")
    assert "PASS mailbox bob" in output
    assert "discovered: yes | accepted: yes | in conversation: yes | replied with the right identity: yes" in output
    assert_nothing_is_left(office)


@pytest.mark.parametrize(
    ("how", "cause", "replied"),
    [
        ({"sender": "eve"}, "the wrong session replied: eve", False),
        ({"body": "Sure: {}"}, "not with the exact phrase", True),
        ({"names_message": False}, "did not name the message", False),
    ],
)
def test_any_other_reply_fails_at_once(office, how, cause, replied):
    code, output = answered(office, "--json", **how)
    (result,) = json.loads(output)["results"]
    assert (code, result["name"], result["passed"], result["replied"]) == (4, "bob", False, replied)
    assert cause in result["error"]
    assert_nothing_is_left(office)


def test_silence_fails_by_name_and_leaves_no_mail(office):
    output = office.run("provider", "smoke-test", "--to", "me", "--wait-seconds", "0.1", check=4).stdout
    assert "FAIL mailbox me: no reply in 0.1 s" in output
    assert "accepted: yes | in conversation: no" in output
    assert_nothing_is_left(office)


def test_nothing_to_test_is_no_pass(office):
    assert "no provider has a session" in office.run("provider", "smoke-test", "--all-local", check=1).stderr
    assert "bob" in office.run("provider", "smoke-test", "--to", "bobb", check=1).stderr


@pytest.mark.parametrize("options", [[], ["--all-local", "--to", "bob"], ["--to", "bob", "--wait-seconds", "nan"]])
def test_usage(office, options):
    assert "--help" in office.run("provider", "smoke-test", *options, check=2).stderr


def test_a_failed_delivery_gives_its_reason(sandbox):
    sandbox.run("registry", "add-agent", "--name", "odd", "--provider", "no_such_edge", "--session", "1")
    (result,) = sandbox.json("provider", "smoke-test", "--to", "odd", check=3)["results"]
    assert (result["discovered"], result["accepted"], result["state"]) == (True, False, "failed")
    assert "no_such_edge" in result["error"]
