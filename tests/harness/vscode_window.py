"""Real VS Code: code-server in a sandbox, and its windows in headless Chromium."""

import json
import re
import shlex
import shutil
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path

from playwright.sync_api import Error, sync_playwright

from tests.harness.sandbox import Sandbox, write_json
from tests.harness.vscode_programs import ensure_installed
from tests.harness.waiting import wait_for

SETTINGS = {
    "chat.disableAIFeatures": False,
    "workbench.startupEditor": "none",
    "workbench.reduceMotion": "on",
    "editor.cursorBlinking": "solid",
    "editor.quickSuggestions": {"other": "off"},
    "files.autoSave": "off",
    "extensions.autoCheckUpdates": False,
    "extensions.autoUpdate": "off",
    "telemetry.telemetryLevel": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,  # a notice about another test's port would swallow an Esc
}
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# Playwright makes every page believe that it has the focus.
LOSE_FOCUS = "document.hasFocus = () => false; document.dispatchEvent(new Event('visibilitychange'))"
GAIN_FOCUS = "delete document.hasFocus; document.dispatchEvent(new Event('visibilitychange'))"
# Slash commands, among much else, come with the last phase of the start.
HAS_SETTLED = "() => performance.getEntriesByName('code/didCreateWorkbenchContributions/4').length"


class Editor:
    """The program on PATH as `code-server`, with the stand-in chat extension. It starts with its first window."""

    def __init__(self, sandbox: Sandbox, model_url: str):
        self.sandbox, self._model_url = sandbox, model_url
        self.data = sandbox.home / ".local/share/code-server"
        self._browser = None
        programs = ensure_installed()
        launcher = sandbox.bin / "code-server"
        command = shlex.join(map(str, (programs.node, programs.code_server / "out/node/entry.js")))
        launcher.write_text(f'#!/bin/sh\nEXTENSIONS_GALLERY={{}} exec {command} "$@"\n')
        launcher.chmod(0o755)
        write_json(self.data / "User/settings.json", SETTINGS)
        stand_in = Path(__file__).with_name("vscode_stand_in")
        shutil.copytree(stand_in, self.data / "extensions/axiowl-tests.stand-in-1.0.0")

    def new_page(self, folder: Path | None):
        if not self._browser:
            self._start()
        page = self._browser.new_page()
        page.set_default_timeout(90_000)
        page.goto(f"{self._url}?folder={folder}" if folder else f"{self._url}?ew=true", wait_until="commit")
        return page

    def _start(self) -> None:
        flags = "--auth=none --bind-addr=127.0.0.1:0 --disable-workspace-trust --disable-telemetry"
        log = self.sandbox.root / "code-server.log"
        with log.open("wb") as output:
            command = ["code-server", *flags.split(), "--disable-update-check"]
            self.sandbox.spawn(command, {"STAND_IN_MODEL": self._model_url}, stdout=output, stderr=subprocess.STDOUT)
        playwright = sync_playwright().start()
        self.sandbox.cleanup.callback(playwright.stop)
        self._browser = playwright.chromium.launch_persistent_context(
            self.sandbox.folder("browser"),
            executable_path=shutil.which("chromium"),
            args=BROWSER_FLAGS,
            env=self.sandbox.environment(),
            viewport={"width": 1280, "height": 800},
        )
        listening = re.compile(r"listening on (http://\S+)")
        self._url = wait_for(lambda: listening.search(log.read_text()), "code-server", explain=log.read_text)[1]


class Window:
    def __init__(self, editor: Editor, folder: Path | None):
        self.editor, self.folder = editor, folder
        self.page = None

    def open(self) -> "Window":
        if not self.page:
            ports = self.editor.sandbox.tmp.glob
            self.page = self.editor.new_page(self.folder)
            [announced] = wait_for(lambda: list(ports("stand-in-*.port")), "the window", 120, self.text)
            announced.unlink()
            self._control = f"http://127.0.0.1:{announced.stem.rpartition('-')[2]}"
            self.page.wait_for_function(HAS_SETTLED, polling=100)
        return self

    def close(self) -> None:
        # Leaving the page lets the workbench say goodbye, as it does when a person closes the tab.
        self.page.on("dialog", lambda dialog: dialog.accept())
        with suppress(Error):
            self.page.goto("about:blank")
        self.page.close()
        self.page = None

    def ask(self, control: str, *arguments):
        """One of the stand-in extension's controls."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self._control, json.dumps([control, *arguments]).encode(), timeout=90) as response:
            return json.load(response)

    def run(self, command: str, *arguments) -> None:
        self.ask("command", command, *arguments)

    def set_focused(self, is_focused: bool) -> None:
        self.page.evaluate(GAIN_FOCUS if is_focused else LOSE_FOCUS)

    def focus_is_in(self, selector: str) -> bool:
        return self.page.evaluate("selector => !!document.activeElement.closest(selector)", selector)

    def text(self, selector: str = "body") -> str:
        return "\n".join(self.page.locator(selector).all_inner_texts()).replace("\xa0", " ") if self.page else ""
