"""The peer, hcom, in a sandbox of its own."""

import json
import subprocess
from pathlib import Path

from bench.figures import process
from tests.harness.driver import TerminalDriver, TerminalSession
from tests.harness.sandbox import Sandbox
from tests.harness.terminal import Terminal
from tests.harness.waiting import wait_for

BODY = "Please look at the failing test in the parser, and tell me what you find. " * 3


class Hcom:
    def __init__(self, sandbox: Sandbox, program: Path, senders: int = 1):
        self.sandbox, self.program = sandbox, program.resolve()
        sandbox.env["HCOM_DIR"] = str(sandbox.home / ".hcom")
        (sandbox.bin / "hcom").symlink_to(self.program)  # its hooks call it by name
        (sandbox.home / ".profile").write_text(f'PATH="{sandbox.bin}:$PATH"\n')  # and so do models, in login shells
        # Its update check has no switch. A fresh stamp puts it off for a day, and it would need a working curl.
        (flags := sandbox.home / ".hcom/.tmp/flags").mkdir(parents=True)
        (flags / "update_check").touch()
        (sandbox.bin / "curl").write_text("#!/bin/sh\nexit 1\n")
        (sandbox.bin / "curl").chmod(0o700)
        for name in "bob", *(f"sender{number}" for number in range(senders)):
            process(sandbox, self.program, "start", "--as", name)()

    def send(self, body: str = BODY, number: int = 0, to: str = "bob") -> None:
        process(self.sandbox, self.program, "send", f"@{to}", "--name", f"sender{number}", "--quiet", "--", body)()

    def listen(self, seconds: int) -> subprocess.Popen:
        command = [self.program, "listen", "--name", "bob", "--json", "--timeout", seconds]
        return self.sandbox.spawn(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)

    def drain(self) -> list[str]:
        bodies = []
        while lines := self.listen(1).communicate()[0].splitlines():
            bodies += [json.loads(line)["text"] for line in lines]
        return bodies

    def agents(self) -> list[dict]:
        listing = self.sandbox.spawn([self.program, "list", "--json"], stdout=subprocess.PIPE)
        return json.loads(listing.communicate()[0])


class HcomSession(TerminalSession):
    """A session started as `hcom PROGRAM`, after its first turn. hcom chooses its name."""

    def __init__(self, hcom: Hcom, driver: TerminalDriver, args=()):
        driver.prepare()
        super().__init__(driver, None, driver.sandbox.project, args)
        self.hcom = hcom
        self.terminal = Terminal(self.sandbox, [hcom.program, driver.program, *args])
        self.terminal.wait_text(driver.ready_text)
        self.name = wait_for(self._row, "hcom to list the session", explain=self.describe)["name"]
        self.turn()

    def describe(self) -> str:
        return f"{self.hcom.agents()}\n{super().describe()}"

    def _row(self) -> dict | None:
        return next((row for row in self.hcom.agents() if row["tool"] == self.driver.program), None)

    def _turn_is_over(self) -> bool:
        return super()._turn_is_over() and self._row()["status"] == "listening"
