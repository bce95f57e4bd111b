"""Native chats in real VS Code. All tests share one window."""

import json
import uuid

import pytest

from tests.conformance.suite import Conformance
from tests.harness.driver import unique
from tests.harness.vscode import NativeDriver
from tests.harness.vscode_window import Window
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.vscode

SIDE_BOX = ".auxiliarybar .interactive-input-editor"
TEXT_EDITOR = ".editor-instance[data-mode-id] .monaco-editor"


def waits_for(world, message_id, words):
    receipt = world.sandbox.wait_receipt(message_id, waiting_for=lambda reason: words in (reason or ""))
    assert receipt["state"] == "accepted_by_axiowl"


class TestNative(Conformance):
    driver_type = NativeDriver

    @pytest.fixture
    def window(self, world, session):
        world.open(world.second)
        return world.driver.window

    def test_each_of_two_chats_gets_only_its_own(self, world, window):
        world.second.focus()
        tabs = window.ask("tabs")
        sent = [(session, unique()) for session in (world.first, world.second, world.first, world.second)]
        ids = [world.send(session.name, mark) for session, mark in sent]
        for (session, mark), message_id in zip(sent, ids, strict=True):
            world.arrives(session, mark, message_id)
        wait_for(lambda: window.ask("tabs") == tabs, "the tabs to be as they were")
        assert not list((world.sandbox.state / "runtime").glob("vscode-chat-*"))

    def test_an_unknown_id_submits_nothing(self, world, window):
        """The second has a file, so it is the window that has to notice that it opened some other chat."""
        unknown, unloadable = str(uuid.uuid4()), str(uuid.uuid4())
        [folder] = {file.parent for file in world.driver.editor.data.glob(f"**/{world.first.id}.jsonl")}
        state = {"requests": [{"requestId": "request_gone", "message": {"text": "Ghost"}}]}
        (ghost := folder / f"{unloadable}.jsonl").write_text(json.dumps({"kind": 0, "v": state}) + "\n")
        world.sandbox.run(
            "registry", "add-agent", "--name", "Nobody", "--provider", "vscode_native", "--session", unknown
        )
        tabs = window.ask("tabs")
        for target, reason in (("Nobody", "has no chat"), (unloadable, "nothing was submitted")):
            mark = unique()
            assert reason in world.sandbox.wait_receipt(world.send(target, mark), state="failed")["error"]
            assert not world.model.find(mark)
        assert window.ask("tabs") == tabs
        ghost.unlink(missing_ok=True)

    def test_an_approval_is_not_cancelled(self, world, window, session):
        call, mark = session.start_call("guarded_tool"), unique()
        allow = window.page.get_by_role("button", name="Allow this tool to run").last
        allow.wait_for()
        world.second.focus()
        message_id = world.send(session.id, mark)
        waits_for(world, message_id, "awaits an approval")
        session.focus()
        allow.click()
        world.arrives(session, mark, message_id)
        assert call.text == "approved"

    def test_typing_is_not_disturbed(self, world, window):
        window.run("workbench.action.files.newUntitledFile")
        wait_for(lambda: window.focus_is_in(TEXT_EDITOR), "the text editor")
        window.page.keyboard.type("x")
        wait_for(lambda: window.ask("text") == "x", "the first key")
        mark, typed = unique(), "x"
        command = ["send", "--from", "me", "--to", world.first.id, "--body", mark, "--json"]
        with world.sandbox.popen(*command) as send:
            while send.poll() is None:
                window.page.keyboard.type("x", delay=100)
                typed += "x"
            message_id = json.load(send.stdout)["message_id"]

        def keep_typing():
            nonlocal typed
            window.page.keyboard.type("x", delay=100)
            typed += "x"
            return any(
                "is typing" in each["detail"] for each in world.sandbox.records("delivery", message_id=message_id)
            )

        wait_for(keep_typing, "the message to wait for the typing to end")
        assert not world.model.find(mark)
        world.arrives(world.first, mark, message_id)
        wait_for(lambda: window.focus_is_in(TEXT_EDITOR), "the focus to come back")
        assert window.ask("text") == typed
        window.run("workbench.action.revertAndCloseActiveEditor")

    def test_the_focus_is_not_taken_from_a_terminal(self, world, window):
        world.second.focus()
        window.run("workbench.action.terminal.focus")
        wait_for(lambda: window.focus_is_in(".xterm"), "the terminal")
        window.page.keyboard.type("x")
        mark = unique()
        message_id = world.send(world.first.id, mark)
        waits_for(world, message_id, "may be typing in a terminal")
        assert window.focus_is_in(".xterm")
        window.set_focused(False)
        try:
            world.arrives(world.first, mark, message_id)
            wait_for(lambda: window.focus_is_in(".xterm"), "the focus to come back")
        finally:
            window.set_focused(True)
            window.run("workbench.action.terminal.killAll")
            window.run("workbench.action.closePanel")

    def test_the_focus_is_not_taken_from_a_picker(self, world, window):
        world.second.focus()
        window.page.keyboard.press("F1")
        wait_for(lambda: window.focus_is_in(".quick-input-widget"), "the command palette")
        message_id = world.send(world.first.id, mark := unique())
        waits_for(world, message_id, "may be typing")
        assert window.focus_is_in(".quick-input-widget")
        window.page.keyboard.press("Escape")
        world.arrives(world.first, mark, message_id)

    def test_a_request_that_is_being_edited_is_not_replaced(self, world, window, session):
        session.turn()
        window.page.locator(".editor-instance .interactive-request .rendered-markdown").last.click()
        wait_for(lambda: window.focus_is_in(".chat-edit-input-container"), "the request to be open for editing")
        mark = unique()
        message_id = world.send(session.id, mark)
        waits_for(world, message_id, "editing an earlier request")
        window.page.keyboard.press("Escape")
        world.arrives(session, mark, message_id)

    def test_a_chat_with_no_tab_is_reached_and_the_side_bar_left_as_it_was(self, world, window):
        world.second.focus()
        window.run("workbench.action.closeActiveEditor")
        window.run("workbench.panel.chat.view.copilot.focus")
        wait_for(lambda: window.focus_is_in(SIDE_BOX), "the side bar's chat")
        window.page.keyboard.type("draft")
        tabs, answer = window.ask("tabs"), unique("answer")
        message_id = world.send(world.second.id, f"REPLY WITH {answer}")
        world.wait_reply(message_id, answer)
        wait_for(lambda: window.focus_is_in(SIDE_BOX), "the focus to come back")
        assert (window.ask("tabs"), window.text(f"{SIDE_BOX} .view-lines")) == (tabs, "draft")
        for _ in "draft":
            window.page.keyboard.press("Backspace")

    def test_one_chat_asks_another(self, world, window):
        answer = unique("answer")
        asked = world.first.call_tool("axiowl_ask", {"to": world.second.name, "body": f"REPLY WITH {answer}"}).data
        assert (asked["replied"], asked["reply"]["body"]) == (True, answer)
        world.sandbox.wait_receipt(asked["reply"]["message_id"], seen_in_conversation=True)
        assert not world.first.seen(answer)

    def test_a_chat_is_reached_in_its_own_window_only(self, world, window):
        other = Window(world.driver.editor, world.sandbox.folder("other"))
        chat, mark = world.driver.start(window=other), unique()
        world.wait_row(chat.id, live=True, cwd=str(other.folder))
        world.arrives(chat, mark, world.send(chat.id, mark))
        chat.wait_idle()
        other.close()
        world.wait_row(chat.id, live=False)
        message_id = world.send(chat.id, unique())
        waits_for(world, message_id, "no active AxiOwl VS Code native bridge for operation")
        world.sandbox.run("cancel", message_id)

    def test_a_window_without_the_focus_proves_delivery_though_it_saves_nothing(self, world, window):
        window.set_focused(False)
        try:
            name, marks = unique("Away"), [unique(), unique()]
            command = ["--provider", "vscode_native", "--name", name, "--from", "me", "--body", marks[0]]
            world.sandbox.run("create", *command)
            world.sandbox.wait_receipt(world.send(name, marks[1]), seen_in_conversation=True)
            assert len({world.model.wait_seen(mark).session_id for mark in marks}) == 1
        finally:
            window.set_focused(True)

    def test_doctor_passes(self, world, window):
        report = world.sandbox.run("doctor").stdout
        assert f"{world.sandbox.project} (code-server 1." in report
