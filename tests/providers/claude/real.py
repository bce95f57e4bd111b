"""The real Claude Code with AxiOwl installed, for a module's tests to share."""

import json
from contextlib import contextmanager

import psutil

from tests.conformance.world import World
from tests.harness.claude import ClaudeDriver
from tests.harness.model import Model
from tests.harness.sandbox import Sandbox
from tests.harness.terminal import wait_gone
from tests.harness.waiting import wait_for


class ClaudeWorld(World):
    """Each test starts the sessions that it needs."""

    def __init__(self, driver: ClaudeDriver):
        self.driver, self.sandbox, self.model = driver, driver.sandbox, driver.model
        self._closed, self._mail = set(), []
        driver.prepare()
        driver.install()

    def start_with_inbound(self, policy: str):
        return self.driver.start(args=["--settings", json.dumps({"crossSessionInbound": policy})])

    def start_closed(self, args=()):
        return self.close(self.driver.start(args=args))

    def queue(self, session, mark: str) -> str:
        """Send to a busy session, and return once Claude has queued it."""
        message_id = self.send(session.id, mark)
        self.sandbox.wait_receipt(message_id, state="accepted_by_provider")
        return message_id

    def claudes(self) -> list[psutil.Process]:
        return self.running("--permission-mode")

    def headless(self) -> list[psutil.Process]:
        return self.running("stream-json")

    def running(self, word: str) -> list[psutil.Process]:
        def has_word(process):
            try:
                return word in process.cmdline()
            except psutil.Error:
                return False

        return list(filter(has_word, self.sandbox.processes()))

    def kill(self, victim: str) -> None:
        """SIGKILL for the `supervisor` or the `edge`."""
        if victim == "supervisor":
            processes = [psutil.Process(self.sandbox.json("service", "status")["pid"])]
        else:
            processes = wait_for(lambda: self.running("axiowl.actors.edge_host"), "the edge")
        for process in processes:
            process.kill()
        wait_gone(processes)

    def arrive_in_order(self, session, sent: dict[str, str]) -> None:
        """`sent` maps each mark to its message's id."""
        for message_id in reversed(sent.values()):
            self.sandbox.wait_receipt(message_id, timeout=120, state="accepted_by_provider", seen_in_conversation=True)
        session.wait_seen(list(sent)[-1])
        everything = "\n".join(session.seen())
        assert [everything.count(mark) for mark in sent] == [1] * len(sent)
        assert sorted(sent, key=everything.index) == list(sent)


@contextmanager
def claude_world():
    with Model() as model, Sandbox() as sandbox:
        yield ClaudeWorld(ClaudeDriver(sandbox, model))
