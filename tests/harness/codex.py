"""The real Codex: its terminal program, and the private app server that the desktop app and the IDE run."""

import json
import subprocess
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from websockets.sync.client import unix_connect

from tests.harness.codex_client import CONFIG, PLAIN_MODEL, Client, as_input
from tests.harness.driver import Session, TerminalDriver, TerminalSession, unique
from tests.harness.programs import MODULES
from tests.harness.sandbox import read_jsonl, write_json
from tests.harness.waiting import wait_for

CODE_MODE_MODEL = "gpt-6.2-sol"  # start with `args=["-m", CODE_MODE_MODEL]`


class Thread(Session):
    def deliver_directly(self, text: str) -> None:
        """The call that AxiOwl makes, on a connection to the daemon that stays open."""
        client = self.driver.daemon
        client.call("thread/queue/add", threadId=self.id, input=as_input(text), clientUserMessageId=unique())

    def records(self) -> list[dict]:
        [rollout] = self.driver.home.glob(f"sessions/*/*/*/rollout-*-{self.id}.jsonl")
        return read_jsonl(rollout)

    def is_held(self) -> bool:
        """Whether any process, the daemon included, has the thread loaded."""
        with suppress(FileNotFoundError):
            inode = (self.driver.home / "thread-writer-locks" / f"{self.id}.lock").stat().st_ino
            return f":{inode} " in Path("/proc/locks").read_text()  # taking the lock could upset Codex
        return False


class CodexSession(Thread, TerminalSession):
    def close(self) -> None:
        super().close()
        wait_for(lambda: not self.is_held(), "the daemon to unload the thread", 60 + self.driver.unload_delay)


class CodexDriver(TerminalDriver):
    provider = "codex_cli"
    install_name = program = "codex"
    ready_text = "›"
    busy_text = "esc to interrupt"
    mcp_config = ".codex/config.toml"
    session_type = CodexSession
    unload_delay = 1  # seconds that the daemon keeps a thread with no window; 60 for a user

    @property
    def home(self) -> Path:
        return self.sandbox.home / ".codex"

    @cached_property
    def daemon(self) -> Client:
        """Use it only once a window is open: the daemon is named after its first client."""
        path = (self.home / "app-server-control" / "app-server-control.sock").resolve()
        socket = self.sandbox.cleanup.enter_context(unix_connect(str(path), max_size=None, compression=None))
        return Client("direct", socket.send, socket)

    def daemon_pid(self) -> int:
        return json.loads((self.home / "app-server-daemon" / "daemon.pid").read_text())["pid"]

    def run_daemon(self, command: str) -> None:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        assert self.sandbox.spawn(["codex", "app-server", "daemon", command], **quiet).wait(60) == 0

    def configure(self) -> None:
        self.home.mkdir(exist_ok=True)
        config = CONFIG.format(model=PLAIN_MODEL, url=self.model.url, unload_delay=self.unload_delay)
        (self.home / "config.toml").write_text(config)
        write_json(self.home / "app-server-daemon/settings.json", {"updater": {"autoUpdateEnabled": False}})
        # Finding a package selected, the daemon does not copy 400 MB at its first start.
        packages = self.home / "packages" / "app-server-daemon"
        packages.mkdir(parents=True)
        (packages / "current").symlink_to(next(MODULES.glob("@openai/codex-*/vendor/*")))
        self.sandbox.cleanup.callback(self._remove_sockets)

    def _remove_sockets(self) -> None:
        """The daemon's sockets are outside the sandbox, and stay when it is killed."""
        for link in self.home.glob("app-server-*/*.sock"):
            link.resolve().unlink(missing_ok=True)

    def trust(self, folder: Path) -> None:
        config, table = self.home / "config.toml", f"[projects.{json.dumps(str(folder), ensure_ascii=False)}]"
        if table not in (text := config.read_text()):
            config.write_text(f'{text}\n{table}\ntrust_level = "trusted"\n')

    def resume_args(self, session_id: str) -> list[str]:
        return ["resume", session_id]

    def stored_name(self, session_id: str) -> str | None:
        rows = read_jsonl(self.home / "session_index.jsonl")
        return {row["id"]: row["thread_name"] for row in rows}.get(session_id)


class AppSession(Thread):
    """A thread in a stdio app server of its own, with the test in the place of the app's window."""

    def open(self) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.server = self.sandbox.spawn(["codex", "app-server"], cwd=self.cwd, text=True, **pipes)
        self.client = Client(
            "codex_vscode", lambda line: print(line, file=self.server.stdin, flush=True), self.server.stdout
        )

    def prompt(self, text: str) -> None:
        self._turn_id = self.client.call("turn/start", threadId=self.id, input=as_input(text))["turn"]["id"]

    def escape(self) -> None:
        self.client.call("turn/interrupt", threadId=self.id, turnId=self._turn_id)

    def _turn_is_over(self) -> bool:
        status = self.client.call("thread/read", threadId=self.id)["thread"]["status"]
        return super()._turn_is_over() and status["type"] == "idle"

    def close(self) -> None:
        self.server.stdin.close()
        self.server.wait(60)

    def reopen(self) -> None:
        self.open()
        self.client.call("thread/resume", threadId=self.id, excludeTurns=True)
        self.turn()
        self.driver.wait_tools(self)


class CodexAppDriver(CodexDriver):
    provider = "codex"
    has_draft = creates = False

    def launch(self, cwd: Path | None = None, args=()) -> AppSession:
        self.prepare()
        session = AppSession(self, None, cwd or self.sandbox.project)
        self.trust(session.cwd)
        session.open()
        session.id = session.client.call("thread/start", cwd=str(session.cwd))["thread"]["id"]
        return session

    def type_rename(self, session: AppSession, name: str) -> None:
        session.client.call("thread/name/set", threadId=session.id, name=name)
