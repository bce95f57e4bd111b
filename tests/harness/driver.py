"""What a test can do with any provider's session, be it a terminal program, an editor or a fake."""

import signal
import uuid
from abc import ABC, abstractmethod
from contextlib import contextmanager
from pathlib import Path

from tests.harness.model import Model, Shown
from tests.harness.programs import ensure_installed
from tests.harness.sandbox import Sandbox
from tests.harness.script import Call
from tests.harness.terminal import Terminal
from tests.harness.waiting import wait_for


def unique(label: str = "mark") -> str:
    return f"{label}-{uuid.uuid4().hex[:8]}"


class Driver(ABC):
    """One provider in one sandbox. The usual order is `prepare()`, `install()`, `start()`."""

    provider: str  # the edge's name
    install_name: str  # the argument of `axiowl install`
    resumes_closed = True  # else a message waits until the session is reopened
    wakes_idle = True  # else a message waits for the person's next prompt
    has_draft = True
    provider_renames = True  # `axiowl rename` changes a live session's name in the provider too
    creates = True
    names_created = True  # the provider's records hold the name given to `axiowl create`
    proves_delivery = True  # its records show that a message entered a turn
    max_body = 1_000_000  # bytes

    def __init__(self, sandbox: Sandbox, model: Model):
        self.sandbox, self.model = sandbox, model

    @abstractmethod
    def prepare(self) -> None:
        """Make the program present and set it up offline. Call it before the service starts."""

    def install(self) -> None:
        self.sandbox.run("install", self.install_name)

    @abstractmethod
    def start(self, name: str | None = None, cwd: Path | None = None, args=()) -> "Session":
        """An idle session that has had a first turn, and that the provider knows by `name`."""

    def stored_name(self, session_id: str) -> str | None:
        """The session's name in the provider's own records."""
        raise NotImplementedError

    def as_shown(self, body: str) -> str:
        """A body as this provider's model reads it, where the provider forces a change."""
        return body


class Session(ABC):
    id: str

    def __init__(self, driver: Driver, name: str | None, cwd: Path):
        self.driver, self.name, self.cwd = driver, name, cwd
        self.sandbox, self.model = driver.sandbox, driver.model

    @abstractmethod
    def prompt(self, text: str) -> None:
        """Type and submit, as the person would. Does not wait for the turn."""

    @abstractmethod
    def close(self) -> None:
        """End it the ordinary way, and return once nothing holds it."""

    @abstractmethod
    def reopen(self) -> None: ...

    def kill(self) -> None:
        raise NotImplementedError

    def escape(self) -> None:
        """Interrupt the running turn."""
        raise NotImplementedError

    def type_draft(self, text: str) -> None:
        raise NotImplementedError

    def draft_is(self, text: str) -> bool:
        raise NotImplementedError

    def submit(self) -> None:
        """Send the draft."""
        raise NotImplementedError

    def screen(self) -> str:
        return ""

    def describe(self) -> str:
        return f"{self.model.describe()}\nthe screen:\n{self.screen()}"

    def seen(self, text: str = "") -> list[str]:
        """The input that this session's model was shown and that contains `text`, without tool results."""
        return [piece.text for piece in self.model.find(text, self.id)]

    def wait_seen(self, text: str, timeout: float = 60) -> Shown:
        return self.model.wait_seen(text, self.id, timeout, self.describe)

    def mute(self, mute: bool = True) -> None:
        self.model.mute(self.id, mute)

    def wait_idle(self) -> None:
        wait_for(self._turn_is_over, "the turn to end", explain=self.describe)

    def _turn_is_over(self) -> bool:
        return self.model.conversation(self.id).last_answer is not None

    def turn(self) -> None:
        """Run one empty turn, and learn from it which session this is now."""
        greeting = unique("hello")
        self.prompt(greeting)
        self.id = self.model.wait_seen(greeting, explain=self.describe).session_id
        self.wait_idle()

    def start_call(self, tool: str, arguments: dict | None = None) -> Call:
        """Have the model call a tool. The call's `text` is None until the result is in."""
        call = Call(tool, arguments or {})
        self.prompt(self.model.stage(call))
        return call

    def call_tool(self, tool: str, arguments: dict | None = None) -> Call:
        """Have the model call a tool, and wait. The result is in `.text`, and parsed in `.data`."""
        errors = len(self.model.errors)
        call = self.start_call(tool, arguments)
        what = f"the result of {tool}"
        wait_for(lambda: call.text is not None or self.model.errors[errors:], what, explain=self.describe)
        assert call.text is not None, self.describe()
        self.wait_idle()
        return call

    @contextmanager
    def busy(self):
        """Keep a turn running. Yields its gate, whose `interrupted` tells if the turn was cut short."""
        gate = self.model.gate()
        self.prompt(f"HOLD {gate.name}")
        wait_for(lambda: gate.reached, "the turn to start", explain=self.describe)
        try:
            yield gate
        finally:
            gate.open()


class TerminalSession(Session):
    def __init__(self, driver: "TerminalDriver", name: str | None, cwd: Path, args):
        super().__init__(driver, name, cwd)
        self.args = list(args)
        self._reopened = False

    def start_call(self, tool: str, arguments: dict | None = None) -> Call:
        if self._reopened:
            self._reopened = False
            self.turn()
            self.driver.wait_tools(self)
        return super().start_call(tool, arguments)

    def open(self, *args: str) -> None:
        self.terminal = Terminal(self.sandbox, [self.driver.program, *args, *self.args], self.cwd)

    def screen(self) -> str:
        return self.terminal.screen()

    def type_draft(self, text: str) -> None:
        self.terminal.paste(text)
        # Long text is wrapped, or folded into a placeholder.
        end = text.split()[-1][-20:]
        wait_for(lambda: self.draft_is(end) or self.draft_is("[Paste"), "the draft", explain=self.screen)

    def draft_is(self, text: str) -> bool:
        return text in self.terminal.cursor_line()

    def submit(self) -> None:
        self.terminal.write("\r")

    def prompt(self, text: str) -> None:
        self.type_draft(text)
        self.submit()

    def escape(self) -> None:
        self.terminal.write("\x1b")

    def _turn_is_over(self) -> bool:
        answer, screen = self.model.conversation(self.id).last_answer, self.screen()
        return answer is not None and answer in screen and not self.driver.shows_busy(screen)

    def close(self) -> None:
        self.terminal.end(signal.SIGHUP)

    def kill(self) -> None:
        self.terminal.end()

    def reopen(self) -> None:
        self.open(*self.driver.resume_args(self.id))
        self.terminal.wait_text("done-")  # an earlier answer
        self.driver.wait_ready(self)
        self._reopened = True


class TerminalDriver(Driver):
    """A pinned program from npm, started the ordinary way."""

    program: str
    ready_text: str  # on the screen once a new window takes input
    busy_text: str  # on the screen during a turn
    mcp_config: str  # the file, under HOME, that lists its MCP servers
    session_type = TerminalSession

    def prepare(self) -> None:
        link = self.sandbox.bin / self.program
        if not link.exists():
            link.symlink_to(ensure_installed() / self.program)
            self.configure()
            self.trust(self.sandbox.project)

    @abstractmethod
    def configure(self) -> None:
        """Point the program at the scripted model, with no first-run dialog and no update check."""

    @abstractmethod
    def trust(self, folder: Path) -> None: ...

    @abstractmethod
    def resume_args(self, session_id: str) -> list[str]: ...

    def shows_busy(self, screen: str) -> bool:
        return self.busy_text in screen.lower()

    def wait_ready(self, session: TerminalSession) -> None:
        session.terminal.wait_text(self.ready_text)

    def wait_tools(self, session: TerminalSession) -> None:
        """If AxiOwl is installed, run empty turns until its tools are offered: servers connect late."""
        config = self.sandbox.home / self.mcp_config
        if not config.is_file() or "mcp-server" not in config.read_text():
            return

        def offered():
            if any("axiowl" in tool for tool in self.model.conversation(session.id).tools):
                return True
            session.turn()
            return False

        wait_for(offered, "AxiOwl's tools to be offered", explain=session.describe)

    def launch(self, cwd: Path | None = None, args=()) -> TerminalSession:
        """A window that nobody has typed in. It has no `id` until `turn()`."""
        self.prepare()
        session = self.session_type(self, None, cwd or self.sandbox.project, args)
        self.trust(session.cwd)
        session.open()
        self.wait_ready(session)
        return session

    def start(self, name: str | None = None, cwd: Path | None = None, args=()) -> TerminalSession:
        session = self.launch(cwd, args)
        session.turn()
        self.wait_tools(session)
        if name:
            self.rename(session, name)
        return session

    def rename(self, session: TerminalSession, name: str) -> None:
        """Rename it as the person would."""
        self.type_rename(session, name)
        wait_for(lambda: self.stored_name(session.id) == name, f"the name {name}", explain=session.screen)
        session.name = name

    def type_rename(self, session: TerminalSession, name: str) -> None:
        session.prompt(f"/rename {name}")
