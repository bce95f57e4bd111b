"""The real OpenCode terminal program."""

import sqlite3
from contextlib import closing
from pathlib import Path

from axiowl.providers.opencode.install import PLACEHOLDER
from tests.harness.direct import LISTEN, DirectSession
from tests.harness.driver import TerminalDriver, TerminalSession
from tests.harness.sandbox import write_json

DIRECT_PLUGIN = """
export const Direct = async ({ client }) => {
  listen(process.pid, ({ id, text }) =>
    client.session.promptAsync({ path: { id }, body: { agent: "build", parts: [{ type: "text", text }] } }));
  return {};
};
"""


class OpenCodeSession(DirectSession, TerminalSession):
    @property
    def direct_name(self) -> str:
        return str(self.terminal.process.pid)

    def escape(self) -> None:
        super().escape()
        self.terminal.wait_text("again to interrupt")
        super().escape()


class OpenCodeDriver(TerminalDriver):
    provider = "opencode_cli"
    install_name = program = "opencode"
    ready_text = "ctrl+p"
    busy_text = "esc interrupt"
    mcp_config = ".config/opencode/plugins/axiowl.js"
    session_type = OpenCodeSession

    def __init__(self, sandbox, model, direct: bool = False):
        super().__init__(sandbox, model)
        self.direct = direct  # for `deliver_directly`

    @property
    def config(self) -> Path:
        return self.sandbox.home / ".config" / "opencode"

    def configure(self) -> None:
        self.sandbox.env |= {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1"}
        self.sandbox.env["npm_config_registry"] = self.model.url  # it installs packages; keep it offline
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        settings = {"$schema": "https://opencode.ai/config.json", "autoupdate": False, "model": "mock/m"}
        write_json(self.config / "opencode.json", {**settings, "provider": {"mock": provider}})
        if self.direct:
            (self.config / "node_modules").mkdir()
            (self.config / "package-lock.json").write_text(PLACEHOLDER.replace("axiowl-placeholder", "tests"))
            (self.config / "plugins").mkdir()
            (self.config / "plugins" / "direct.js").write_text(LISTEN + DIRECT_PLUGIN)

    def trust(self, folder: Path) -> None:
        """OpenCode does not ask."""

    def resume_args(self, session_id: str) -> list[str]:
        return ["--session", session_id]

    def stored_name(self, session_id: str) -> str | None:
        database = self.sandbox.home / ".local/share/opencode/opencode.db"
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            row = connection.execute("SELECT title FROM session WHERE id = ?", [session_id]).fetchone()
        return row and row[0]

    def type_rename(self, session: TerminalSession, name: str) -> None:
        session.terminal.write("\x12")  # Ctrl+R opens a dialog that holds the present title
        session.terminal.wait_text("Rename Session")
        session.terminal.write("\x05\x15")  # to its end, and delete back to its start
        session.prompt(name)
