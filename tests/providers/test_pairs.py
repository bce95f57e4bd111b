"""Every real command-line provider asks every other, in ordinary interactive sessions."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.claude import ClaudeDriver
from tests.harness.codex import CODE_MODE_MODEL, CodexDriver
from tests.harness.copilot import CopilotDriver
from tests.harness.driver import unique
from tests.harness.model import Model
from tests.harness.opencode import OpenCodeDriver
from tests.harness.sandbox import Sandbox

pytestmark = pytest.mark.providers
DRIVERS = {"Codex": CodexDriver, "Claude": ClaudeDriver, "OpenCode": OpenCodeDriver, "Copilot": CopilotDriver}


@pytest.fixture(scope="module")
def sessions():
    with Model() as model, Sandbox() as sandbox:
        drivers = {name: kind(sandbox, model) for name, kind in DRIVERS.items()}
        for driver in drivers.values():
            driver.prepare()
        sandbox.run("install")
        started = {name: driver.start(f"{name} reviewer") for name, driver in drivers.items()}
        started["Code mode"] = drivers["Codex"].start("Code mode reviewer", args=["-m", CODE_MODE_MODEL])
        yield started
        assert not model.errors


def the_question(asker, answer):
    (entry,) = asker.sandbox.json("log", "--text", f"REPLY WITH {answer}")
    return asker.sandbox.wait_receipt(entry["message_id"], replied=True, seen_in_conversation=True)


@pytest.mark.parametrize(
    ("asker", "asked"), [*itertools.permutations(DRIVERS, 2), ("Code mode", "Claude"), ("Claude", "Code mode")]
)
def test_a_question_by_name_gets_a_proven_reply(sessions, asker, asked):
    asker, asked, answer = sessions[asker], sessions[asked], unique("answer")
    asker.call_tool("axiowl_send_message", {"to": asked.name, "body": f"REPLY WITH {answer}"})
    asker.wait_seen(f"Message from {asked.name}\n\n{answer}\n\n")
    receipt = the_question(asker, answer)
    assert (receipt["from"], receipt["provider"]) == (asker.name, asked.driver.provider)
    asker.sandbox.wait_receipt(receipt["reply_message_id"], seen_in_conversation=True)
    for session in asker, asked:
        session.wait_idle()
    assert {shown.session_id for shown in asker.model.find(f"\n\n{answer}\n\n")} == {asker.id}
    assert len(asked.seen(f"REPLY WITH {answer}")) == len(asker.seen(f"\n\n{answer}\n\n")) == 1


@pytest.mark.parametrize(("asker", "asked"), list(itertools.pairwise([*DRIVERS, "Codex"])))
def test_ask_returns_the_reply_and_it_is_not_delivered_again(sessions, asker, asked):
    asker, asked, answer = sessions[asker], sessions[asked], unique("answer")
    assert answer in asker.call_tool("axiowl_ask", {"to": asked.name, "body": f"REPLY WITH {answer}"}).text
    reply = asker.sandbox.wait_receipt(the_question(asker, answer)["reply_message_id"], settled=True)
    assert (reply["method_used"], reply["seen_in_conversation"]) == ("tool_result", True)
    assert not asker.seen(f"\n\n{answer}\n\n")
    asked.wait_idle()


def test_the_review_example_hears_from_two_providers(sessions):
    names = [sessions[name].name for name in ("Codex", "Claude")]
    example = Path(__file__).parents[2] / "examples" / "fan_out_review.py"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    script = sessions["Codex"].sandbox.spawn([sys.executable, example, *names], **pipes)
    printed = script.communicate("REPLY WITH looks good")[0]
    assert script.returncode == 0
    assert all(f"## {name}\nlooks good" in printed for name in names)
