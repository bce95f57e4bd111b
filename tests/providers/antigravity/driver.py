"""The two fakes of Antigravity, behind the harness's driver interface."""

import re

from tests.harness.sandbox import write_json
from tests.providers.antigravity import fixtures
from tests.providers.fake_agent import SHELL_TOOL
from tests.providers.fake_driver import FakeDriver, FakeSession, Window

FAKE = "tests.providers.antigravity.fake"
ATTACH_REQUEST = "Note from AxiOwl"


class TerminalSession(FakeSession):
    def open(self):
        self.window = Window(self.driver, [self.sandbox.bin / "agy", *self.args], self.cwd)
        self.confirmed("open", name=self.name, cwd=str(self.cwd))

    def attach(self):
        """Have the agent run the command that the hook asked for."""
        command = re.search("`(.*)`", self.seen(ATTACH_REQUEST)[-1])[1]
        assert "Attached" in (result := self.call_tool(SHELL_TOOL, {"command": command}).text), result

    def reopen(self):
        self.open()
        self.turn()
        self.attach()


class AppSession(FakeSession):
    def open(self):
        self.window = self.driver.app()
        self.confirmed("open", name=self.name, cwd=str(self.cwd))

    def reopen(self):
        """The app cannot close one conversation: closing is quitting, and all come back with it."""
        self.driver.app()
        for session in self.driver.sessions:
            session.open()


class AntigravityDriver(FakeDriver):
    install_name = "antigravity"

    @property
    def gemini(self):
        return self.sandbox.home / ".gemini"

    def prepare(self):
        super().prepare()
        for name in (fixtures.APP, fixtures.TERMINAL):
            (self.gemini / name).mkdir(parents=True, exist_ok=True)
        self.write_program(self.sandbox.bin / "agy", FAKE, "agy")
        self.write_program(self.folder / "app", FAKE, "app")
        self.write_program(self.sandbox.folder("home/fake/sidecar-bin") / "agentapi", FAKE, "agentapi")


class TerminalDriver(AntigravityDriver):
    provider = "antigravity_cli"
    session_type = TerminalSession
    names_created = False

    def start(self, name=None, cwd=None, args=(), attach=True):
        session = super().start(name, cwd, args)
        if attach:
            session.attach()
        return session


class AppDriver(AntigravityDriver):
    provider = "antigravity"
    session_type = AppSession
    resumes_closed = False
    data_name = fixtures.APP
    _window = None

    def __init__(self, sandbox, model):
        super().__init__(sandbox, model)
        self.sessions = []

    def install(self):
        super().install()
        self.enable_sidecar(True)

    def enable_sidecar(self, enabled):
        """As the person does on the Automations page."""
        write_json(draft := self.gemini / "config/config.new", {"sidecars": {"axiowl": {"enabled": enabled}}})
        draft.replace(draft.with_suffix(".json"))

    def app(self):
        if not (self._window and self._window.is_open):
            self._window = Window(self, [self.folder / "app", self.data_name])
        return self._window

    def start(self, name=None, cwd=None, args=()):
        self.sessions.append(session := super().start(name, cwd, args))
        return session

    def stored_name(self, session_id):
        return (self.gemini / fixtures.APP / f"annotations/{session_id}.pbtxt").read_text()[len('title:"') : -1]
