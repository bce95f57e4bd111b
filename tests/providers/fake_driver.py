"""Driving the fakes that are built on `fake_agent.py`."""

import json
import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import psutil

from axiowl.system.hooking import arguments_of
from tests.harness.driver import Driver, Session
from tests.harness.model import Model
from tests.harness.sandbox import Sandbox, read_jsonl
from tests.harness.waiting import wait_for

PROJECT = Path(__file__).parents[2]


class Window:
    """One running fake."""

    def __init__(self, driver, command, cwd=None, env=None):
        self.process = driver.sandbox.spawn(command, cwd=cwd, env=env, stdin=subprocess.PIPE, text=True)

    @property
    def is_open(self):
        return self.process.poll() is None

    def order(self, do, **fields):
        self.process.stdin.write(json.dumps({"do": do, **fields}) + "\n")
        self.process.stdin.flush()

    def close(self):
        self.process.stdin.close()
        self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait(60)


class FakeSession(Session):
    window: Window

    def __init__(self, driver, name, cwd, args=()):
        super().__init__(driver, name, cwd or driver.sandbox.project)
        self.id, self.args = str(uuid.uuid4()), list(args)

    def order(self, do, **fields):
        self.window.order(do, id=self.id, **fields)

    def confirmed(self, do, **fields):
        before = len(self.driver.notes("did", id=self.id, do=do))
        self.order(do, **fields)
        wait_for(lambda: self.driver.notes("did", id=self.id, do=do)[before:], f"the fake to {do} {self.id}")

    def prompt(self, text):
        self.order("prompt", text=text)

    def escape(self):
        before = len(self.driver.notes("turn_over", id=self.id))
        self.order("escape")
        wait_for(lambda: self.driver.notes("turn_over", id=self.id)[before:], "the turn to be cut short")

    def close(self):
        self.window.close()

    def kill(self):
        self.window.kill()

    def screen(self):
        return "\n".join(str(each)[:300] for each in self.driver.notes()[-8:])

    def _turn_is_over(self):
        answer = self.model.conversation(self.id).last_answer
        return answer is not None and bool(self.driver.notes("turn_over", answer=answer))


class FakeDriver(Driver):
    has_draft = provider_renames = False
    session_type: type[FakeSession]

    @classmethod
    @contextmanager
    def installed(cls):
        with Model() as model, Sandbox() as sandbox:
            driver = cls(sandbox, model)
            driver.prepare()
            driver.install()
            yield driver

    @property
    def folder(self):
        return self.sandbox.folder("home/fake")

    def prepare(self):
        (self.folder / "model").write_text(self.model.url.removeprefix("http://"))

    def install(self):
        super().install()
        self.sandbox.run("service", "start")

    def write_program(self, path, module, function):
        lines = [f"#!{sys.executable} -IS", "import sys", f"sys.path.append({str(PROJECT)!r})"]
        path.write_text("\n".join([*lines, f"from {module} import {function}", f"{function}(sys.argv[1:])\n"]))
        path.chmod(0o755)

    def start(self, name=None, cwd=None, args=()):
        session = self.session_type(self, name, cwd, args)
        session.open()
        session.turn()
        return session

    def notes(self, kind=None, **fields):
        wanted = fields | ({"kind": kind} if kind else {})
        return [each for each in read_jsonl(self.folder / "notes.jsonl") if wanted.items() <= each.items()]

    @contextmanager
    def quirks(self, **chosen):
        draft, path = self.folder / "quirks.new", self.folder / "quirks.json"
        draft.write_text(json.dumps(chosen))
        draft.replace(path)
        try:
            yield
        finally:
            path.unlink()

    def send(self, session_id, body, *options):
        return self.sandbox.json("send", "--from", "me", "--to", session_id, "--stdin", *options, input=body)[
            "message_id"
        ]

    def waits(self, message_id, words):
        """Check that the message is kept, for a reason with these words."""
        return self.sandbox.wait_receipt(
            message_id, state="accepted_by_axiowl", waiting_for=lambda reason: words in (reason or "")
        )

    def turn_until_shown(self, session, mark):
        """A turn's hooks take nothing while another route is being tried again, which a refusal leads to."""
        wait_for(lambda: session.turn() or session.seen(mark), "a turn to be given the message")

    def proven(self, message_id, method):
        receipt = self.sandbox.wait_receipt(message_id, state="accepted_by_provider", seen_in_conversation=True)
        assert receipt["method_used"] == method
        return receipt

    def wait_mail(self, body):
        """The message to `me` with this body."""
        return wait_for(lambda: [each for each in self.sandbox.json("inbox") if each["body"] == body], body)[0]

    def running(self, word):
        """Whether one of the sandbox's processes has this argument."""
        return any(word in arguments_of(each.pid) for each in self.sandbox.processes())

    def restart_service(self):
        self.sandbox.run("service", "stop")
        self.sandbox.run("service", "start")

    def kill_edge(self):
        [pid] = [each["pid"] for each in self.sandbox.json("status")["actors"] if self.install_name in each["name"]]
        psutil.Process(pid).kill()

    def logged(self):
        """All that AxiOwl has written to its logs, and to this edge's own files."""
        files = [*self.sandbox.state.glob("logs/*"), *self.sandbox.state.glob(f"runtime/{self.install_name}/*")]
        return "".join(file.read_text(errors="replace") for file in files)

    def failed(self, message_id):
        return self.sandbox.wait_receipt(message_id, state="failed")["error"]

    def rows(self):
        """This provider's agents, by session id."""
        self.sandbox.run("discover", self.install_name)
        return {row["provider_session_id"]: row for row in self.sandbox.json("list", "agents", "--all")}
