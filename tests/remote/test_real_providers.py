"""A real Codex on one node asks a real Claude Code on another."""

import pytest

from tests.harness.claude import ClaudeDriver
from tests.harness.codex import CodexDriver
from tests.harness.driver import unique
from tests.harness.model import Model
from tests.harness.sandbox import Sandbox
from tests.harness.sshd import Client, Server

pytestmark = [pytest.mark.ssh, pytest.mark.providers]


def test_codex_asks_claude_on_another_node_and_gets_the_answer():
    with Model() as model, Sandbox() as front, Sandbox() as laptop:
        ssh, drivers = Client(laptop), (CodexDriver(laptop, model), ClaudeDriver(front, model))
        for driver in drivers:
            driver.prepare()
            driver.install()
        codex, claude = drivers[0].start("Author"), drivers[1].start("Reviewer")
        ssh.join("front", Server(front), forced="axiowl relay-session --stdio --peer laptop")

        answer = unique("answer")
        codex.call_tool("axiowl_send_message", {"to": "Reviewer@front", "body": f"REPLY WITH {answer}"})
        codex.wait_seen(f"Message from Reviewer@front\n\n{answer}\n\n")
        (question,) = claude.seen(f"REPLY WITH {answer}")
        assert "Message from Author@laptop\n" in question
        (entry,) = laptop.json("log", "--text", f"REPLY WITH {answer}")
        receipt = laptop.wait_receipt(entry["message_id"], replied=True, seen_in_conversation=True)
        front.wait_receipt(receipt["reply_message_id"], seen_in_conversation=True)

        codex.wait_idle()
        second = unique("answer")
        assert second in codex.call_tool("axiowl_ask", {"to": "Reviewer@front", "body": f"REPLY WITH {second}"}).text
        assert not model.errors
