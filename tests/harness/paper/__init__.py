"""Two test-only providers whose sessions are files, for testing the service rather than an edge.

    paper = Paper(sandbox)  # before the service starts
    bob = paper.session("Bob", busy=True)
    receipt = paper.send("Bob", "hello")
    bob.set(busy=False)
    bob.wait_for_bodies(["hello"])

`ream` is `paper` with a window of attempts.
"""

import json
import os
import time
import uuid
from pathlib import Path

import psutil

from axiowl.core.ids import new_message_id
from axiowl.system.files import replace_file
from axiowl.system.paths import Layout
from axiowl.transports.caller import Caller
from axiowl.transports.starter import connect_if_running
from tests.harness.paper.mcp import McpClient
from tests.harness.sandbox import Sandbox, read_jsonl
from tests.harness.waiting import wait_for


class PaperSession:
    """`trouble` is crash, raise, hang, flood, refuse, swallow (no proof) or shelve (accepted, and never seen)."""

    def __init__(self, sandbox: Sandbox, folder: Path, title: str, **facts):
        self.id, self.title, self._sandbox = str(uuid.uuid4()), title, sandbox
        self._stem = folder / self.id
        self._facts = {"live": True, "busy": False, "trouble": "", "permissions": "guarded"}
        self.set(**{"title": title, "person_spoke_at": 0.0, "turn_ended_at": 0.0, **facts})

    def set(self, **facts) -> None:
        self._facts |= facts
        replace_file(f"{self._stem}.json", json.dumps(self._facts).encode())

    def transcript(self) -> list[dict]:
        return read_jsonl(self._stem.with_suffix(".jsonl"))

    def bodies(self) -> list[str]:
        return [line["text"].split("\n\n", 1)[1].rsplit("\n\n", 1)[0] for line in self.transcript()]

    def wait_for_bodies(self, expected: list[str]) -> None:
        wait_for(lambda: len(self.bodies()) >= len(expected), f"{expected} in {self.title}", explain=self.bodies)
        assert self.bodies() == expected, self.bodies()

    def record_tool_result(self, letter: dict) -> None:
        """As a host does once its model has been given the result."""
        line = {"id": letter["message_id"], "text": f"Tool result\n\n{letter['body']}\n\n"}
        with self._stem.with_suffix(".jsonl").open("a") as transcript:
            transcript.write(json.dumps(line) + "\n")

    def end_turn(self) -> None:
        self.set(turn_ended_at=time.time())

    def finished_headless_turns(self) -> int:
        turns = self._stem.with_suffix(".turns")
        return len(turns.read_text().split()) if turns.exists() else 0

    def mcp(self) -> McpClient:
        return McpClient(self._sandbox, env={"PAPER_SESSION": self.id})


class SandboxCaller(Caller):
    """Calls from the test's own process, which must never be the one to start a service."""

    def __init__(self, sandbox: Sandbox):
        super().__init__(Layout(str(sandbox.state)))
        self._sandbox = sandbox

    def _connect(self):
        while not (found := connect_if_running(self.layout)):
            self._sandbox.run("service", "start")
        return found[0]


class Paper:
    def __init__(self, sandbox: Sandbox):
        self.sandbox, self.home = sandbox, sandbox.folder("home/.paper")
        sandbox.env["PYTHONPATH"] = str(Path(__file__).parent / "site")

    def session(self, title: str, provider: str = "paper", **facts) -> PaperSession:
        return PaperSession(self.sandbox, self.sandbox.folder(f"home/.paper/{provider}"), title, **facts)

    # What processes that start from now on are given

    def configure(self, **settings) -> None:
        self.sandbox.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items()]
        (self.sandbox.state / "config.toml").write_text("".join(lines))

    def set_constants(self, module: str, **constants) -> None:
        for name, value in constants.items():
            self._change(f"{module} {name} {value!r}")

    def allow_traps(self, module: str, method: str) -> None:
        """Makes the points "before Class.method" and "after Class.method"; it must not be a coroutine."""
        self._change(f"{module} {method} trap")

    def _change(self, line: str) -> None:
        with (self.home / "changes").open("a") as changes:
            changes.write(f"{line}\n")

    def shift_clock(self, seconds: float) -> None:
        """Takes effect at once in processes that started after the first call."""
        (self.home / "clock.new").symlink_to(str(seconds))
        os.replace(self.home / "clock.new", self.home / "clock")

    def set_trap(self, point: str, victim: int | str = 0) -> Path:
        """The next process to get there kills that pid (0: itself), or does "raise" or "pass". Then the path goes."""
        trap = self.sandbox.folder("home/.paper/traps") / point
        trap.symlink_to(str(victim))
        return trap

    # The service, without the cost of a process for each call

    def call(self, op: str, **arguments):
        with SandboxCaller(self.sandbox) as caller:
            return caller.call(op, arguments)

    def send(self, to: str, body: str, sender: str = "me", **options) -> dict:
        request = {"to": to, "body": body.encode(), "sender": sender, "message_id": new_message_id(), **options}
        return self.call("send", **request)

    def receipt(self, sent: dict, wait: str = "") -> dict:
        return self.call("get_receipt", message_id=sent["message_id"], wait=wait, timeout=60.0)

    def wait_until_waiting(self, sent: dict, reason: str) -> None:
        wait_for(lambda: reason in (self.receipt(sent)["waiting_for"] or ""), reason, 60, lambda: self.receipt(sent))

    def letters(self, mailbox: str = "me") -> list[dict]:
        """Read ones too."""
        return self.sandbox.json("inbox", mailbox, "--all", env={"PYTHONPATH": None})

    def health(self, name: str) -> dict:
        """Of an actor, or of a child such as "mcp" or "edge:paper"."""
        return next((each for each in self.call("status")["actors"] if each["name"] == name), {"state": "idle"})

    def process(self, name: str = "supervisor") -> psutil.Process:
        if name == "supervisor":
            return psutil.Process(self.call("status")["pid"])
        health = wait_for(lambda: (found := self.health(name))["state"] == "running" and found, f"{name} to run")
        return psutil.Process(health["pid"])


def has_ended(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill_and_wait(process: psutil.Process) -> None:
    process.kill()
    wait_for(lambda: has_ended(process), "a killed process to end")
