"""The chats of one real VS Code window, each in an editor tab."""

import base64
from pathlib import Path

from axiowl.providers.vscode_native.chat_file import read_chat
from tests.harness.driver import Driver, Session
from tests.harness.vscode_window import Editor, Window
from tests.harness.waiting import wait_for

BOX = ".editor-instance .interactive-input-editor"


class ChatSession(Session):
    id = ""

    def __init__(self, driver: "NativeDriver", name: str | None, window: Window):
        super().__init__(driver, name, window.folder)
        self.window = window

    def focus(self) -> None:
        """Click into it."""
        self.window.open()
        if self.id:
            encoded = base64.urlsafe_b64encode(self.id.encode()).decode().rstrip("=")
            self.window.ask("open", f"vscode-chat-session://local/{encoded}")
        wait_for(lambda: self.window.focus_is_in(BOX), "the chat's box to get the focus", explain=self.screen)

    def screen(self) -> str:
        return self.window.text()

    def prompt(self, text: str) -> None:
        # Not by the keyboard, after which the bridge would leave the window alone for some seconds.
        self.focus()
        self.window.run("workbench.action.chat.submit", {"inputValue": text})

    def type_draft(self, text: str) -> None:
        self.focus()
        self.window.page.keyboard.type(text)

    def draft_is(self, text: str) -> bool:
        self.focus()
        return self.window.text(f"{BOX} .view-lines").strip() == text

    def submit(self) -> None:
        self.focus()
        self.window.page.keyboard.press("Enter")

    def escape(self) -> None:
        self.focus()
        self.window.run("workbench.action.chat.cancel")

    def _turn_is_over(self) -> bool:
        self.window.open()
        return super()._turn_is_over() and self.id not in self.window.ask("running")

    def close(self) -> None:
        self.window.close()

    def reopen(self) -> None:
        self.window.open()


class NativeDriver(Driver):
    provider = "vscode_native"
    install_name = "vscode"
    resumes_closed = False
    _tools_are_allowed = False

    def prepare(self) -> None:
        self.editor = Editor(self.sandbox, self.model.url)
        self.window = Window(self.editor, self.sandbox.project)

    def start(self, name: str | None = None, cwd: Path | None = None, args=(), window=None) -> ChatSession:
        session = ChatSession(self, name, window or self.window)
        session.window.open().run("workbench.action.openChat")
        session.turn()
        if not self._tools_are_allowed:
            self._allow_tools(session)
        if name:
            session.prompt(f"/rename {name}")
            wait_for(lambda: self.stored_name(session.id) == name, f"the name {name}", explain=session.screen)
        return session

    def _allow_tools(self, session: ChatSession) -> None:
        """Answer VS Code's question as `axiowl install` advises."""
        call, page = session.start_call("axiowl_whoami"), session.window.page
        page.locator(".editor-instance .monaco-dropdown-button").click()
        choice = page.get_by_role("menuitem", name="Always Allow Tools from axiowl")
        choice.hover()
        page.keyboard.press("Enter")
        wait_for(lambda: call.text, "the allowed call", explain=session.describe)
        session.wait_idle()
        self._tools_are_allowed = True

    def stored_name(self, session_id: str) -> str | None:
        files = [
            file for file in self.editor.data.glob(f"User/*/**/*Sessions/{session_id}.jsonl") if file.stat().st_size
        ]
        return read_chat(files[0]).custom_title if files else None
