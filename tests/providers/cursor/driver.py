"""The two fakes of Cursor, behind the harness's driver interface."""

from tests.harness.sandbox import write_json
from tests.providers.cursor import fixtures
from tests.providers.fake_driver import FakeDriver, FakeSession, Window

FAKE = "tests.providers.cursor.fake"


class TerminalSession(FakeSession):
    def open(self):
        self.driver.trust(self.cwd)
        self.window = Window(self.driver, [self.sandbox.bin / "cursor-agent", *self.args], self.cwd)
        self.confirmed("open", name=self.name)

    reopen = open


class EditorSession(FakeSession):
    def open(self):
        self.window = self.driver.editor()
        self.confirmed("open", name=self.name, cwd=str(self.cwd))

    reopen = open

    def close(self):
        self.confirmed("close")


class CursorDriver(FakeDriver):
    install_name = "cursor"

    def prepare(self):
        super().prepare()
        self.write_program(self.sandbox.bin / "cursor-agent", FAKE, "agent")
        self.write_program(self.folder / "editor", FAKE, "editor")
        self.trust(self.sandbox.project)

    def trust(self, folder):
        marker = fixtures.project_folder(self.sandbox.home, folder) / ".workspace-trusted"
        write_json(marker, {"workspacePath": str(folder)})

    def install(self):
        super().install()
        assert self.sandbox.spawn([self.sandbox.bin / "cursor-agent", "mcp", "enable", "axiowl"]).wait() == 0


class TerminalDriver(CursorDriver):
    provider = "cursor_cli"
    session_type = TerminalSession
    wakes_idle = names_created = False


class EditorDriver(CursorDriver):
    provider = "cursor"
    session_type = EditorSession
    resumes_closed = creates = False
    has_bridge = True
    _window = None

    def editor(self):
        if not (self._window and self._window.is_open):
            self._window = Window(self, [self.folder / "editor", *["--bridge"] * self.has_bridge])
        return self._window
