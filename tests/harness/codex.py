"""The real Codex terminal program."""

import json
from contextlib import suppress
from pathlib import Path

from tests.harness.driver import TerminalDriver, TerminalSession
from tests.harness.programs import MODULES
from tests.harness.sandbox import read_jsonl, write_json
from tests.harness.waiting import wait_for

PLAIN_MODEL = "mock-model"  # an unknown model is given plain function tools
CODE_MODE_MODEL = "gpt-6.2-sol"  # start with `args=["-m", CODE_MODE_MODEL]`

CONFIG = """\
model = "{model}"
model_provider = "mock"
check_for_update_on_startup = false
thread_unload_delay_secs = {unload_delay}
analytics.enabled = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
"""


class CodexSession(TerminalSession):
    def is_held(self) -> bool:
        """Whether any process, the daemon included, has the thread loaded."""
        with suppress(FileNotFoundError):
            inode = (self.driver.home / "thread-writer-locks" / f"{self.id}.lock").stat().st_ino
            return f":{inode} " in Path("/proc/locks").read_text()  # taking the lock could upset Codex
        return False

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
