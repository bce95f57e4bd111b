"""VS Code's real agent host. The test plays the editor's window, which is one more client of the host."""

import itertools
import json
import subprocess
import uuid
from datetime import UTC, datetime
from pathlib import Path

import psutil
from websockets.sync.client import unix_connect

from axiowl.providers.vscode_copilot.stored import Stored
from tests.harness.driver import Driver, Session, unique
from tests.harness.sandbox import kill
from tests.harness.vscode_github import MODEL, GitHub
from tests.harness.vscode_programs import ensure_installed
from tests.harness.waiting import wait_for

ROOT = "ahp-root://"


class HostSession(Session):
    def __init__(self, driver: "HostDriver", name: str | None, cwd: Path, session_id: str, chat: str):
        super().__init__(driver, name, cwd)
        self.id, self.chat = session_id, chat
        self.uri = f"copilotcli:/{session_id.partition('/')[0]}"

    def state(self) -> dict:
        self.driver.subscribe(self.uri)
        return self.driver.subscribe(self.chat)

    def act(self, **action) -> None:
        self.state()
        self.driver.dispatch(self.chat, **action)

    def prompt(self, text: str, **selections) -> None:
        message = {"text": text, "origin": {"kind": "user"}, "model": {"id": MODEL["id"]}, **selections}
        self.act(type="chat/turnStarted", turnId=unique(), startedAt=datetime.now(UTC).isoformat(), message=message)

    def turn(self) -> None:
        self.prompt(greeting := unique("hello"))
        self.model.wait_seen(greeting, explain=self.describe)
        self.wait_idle()

    def escape(self) -> None:
        self.act(type="chat/turnCancelled", turnId=self.state()["activeTurn"]["id"], duration=1)

    def screen(self) -> str:
        return json.dumps(self.state())[-2000:]

    def _turn_is_over(self) -> bool:
        return "activeTurn" not in self.state()

    def close(self) -> None:
        self.driver.stop_host()

    def reopen(self) -> None:
        self.driver.start_host()


class HostDriver(Driver):
    provider = "vscode_copilot_backed"
    install_name = "vscode-copilot"
    resumes_closed = False
    has_draft = False  # a draft lives in a window

    def prepare(self) -> None:
        self.data = self.sandbox.folder("home/.config/Code")
        self._github = self.sandbox.cleanup.enter_context(GitHub(self.model.url, self._host_id_of))
        self._socket, self._numbers = None, itertools.count(1)

    def start_host(self, signed_in: bool = True) -> None:
        if self._socket:
            return
        programs, log = ensure_installed(), self.sandbox.root / "agent-host.log"
        messages = {"resolvedLanguage": "en", "defaultMessagesFile": str(programs.vscode / "out/nls.messages.json")}
        env = self._github.variables | {
            "AGENT_HOST_BOOTSTRAP": programs.vscode / "out/bootstrap-fork.js",
            "VSCODE_ESM_ENTRYPOINT": "vs/platform/agentHost/node/agentHostMain",
            "VSCODE_NLS_CONFIG": json.dumps(messages),
        }
        command = [programs.node, Path(__file__).with_suffix(".cjs"), "--type=agentHost", "--telemetry-level=off"]
        command += ["--user-data-dir", self.data, "--logsPath", self.sandbox.root / "logs"]
        with log.open("wb") as output:
            self.process = self.sandbox.spawn(command, env, stdout=output, stderr=subprocess.STDOUT)

        def announced():
            entries = (json.loads(file.read_text()) for file in self.data.glob("agent-host/*/entries/*.json"))
            return next((entry for entry in entries if entry["pid"] == self.process.pid), None)

        entry = wait_for(announced, "the agent host", explain=log.read_text)
        address = f"ws://localhost/?tkn={entry['connectionToken']}"
        options = {"max_size": None, "max_queue": None, "close_timeout": 0}
        self._socket = self.sandbox.cleanup.enter_context(unix_connect(entry["endpoint"]["path"], address, **options))
        self.call("initialize", ROOT, protocolVersions=[entry["protocolVersion"]], clientId=unique("window"))
        if signed_in:
            self.sign_in()

    def sign_in(self) -> None:
        self.call("authenticate", ROOT, resource="https://api.github.com", token="dummy")

    def stop_host(self) -> None:
        host = psutil.Process(self.process.pid)
        family = kill([host, *host.children(recursive=True)])
        self.process.wait()
        wait_for(lambda: not set(family) & set(self.sandbox.processes()), "the agent host to end")
        self._socket = None

    def call(self, method: str, channel: str, **params):
        self.start_host()
        number = next(self._numbers)
        self._send(id=number, method=method, params={"channel": channel, **params})
        while (answer := json.loads(self._socket.recv(90))).get("id") != number:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def subscribe(self, channel: str) -> dict:
        return self.call("subscribe", channel)["snapshot"]["state"]

    def dispatch(self, channel: str, **action) -> None:
        number = next(self._numbers)
        self._send(method="dispatchAction", params={"channel": channel, "clientSeq": number, "action": action})

    def start(self, name: str | None = None, cwd: Path | None = None, args=(), **config) -> HostSession:
        session_id, cwd = str(uuid.uuid4()), cwd or self.sandbox.project
        uri, config = f"copilotcli:/{session_id}", {"isolation": "folder", **config}
        self.call("createSession", uri, provider="copilotcli", workingDirectories=[cwd.as_uri()], config=config)
        session = HostSession(self, name, cwd, session_id, self.subscribe(uri)["defaultChat"])
        session.turn()
        if name:
            self.dispatch(uri, type="session/titleChanged", title=name)
            wait_for(lambda: self.stored_name(session_id) == name, f"the name {name}")
        return session

    def stored_name(self, session_id: str) -> str | None:
        listed = self.call("listSessions", ROOT)["items"]
        return next((item["title"] for item in listed if item["resource"].endswith(session_id)), None)

    def _host_id_of(self, runtime_id: str) -> str:
        return str(Stored(self.data, self.sandbox.home / ".copilot").chat_of(runtime_id))

    def _send(self, **message) -> None:
        self._socket.send(json.dumps({"jsonrpc": "2.0", **message}))
