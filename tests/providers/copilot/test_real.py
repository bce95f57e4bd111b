"""The edge against the real Copilot CLI."""

from contextlib import contextmanager

import pytest

from tests.harness.copilot import CopilotDriver
from tests.harness.driver import unique
from tests.harness.script import Call
from tests.harness.waiting import wait_for
from tests.providers.bridged import Bridged

pytestmark = pytest.mark.providers


class TestCopilot(Bridged):
    driver_type = CopilotDriver

    def abort(self, session):
        session.terminal.write("\x03")  # Esc would run what waits

    @contextmanager
    def without_bridge(self, world, session):
        extension = world.driver.home / "extensions/axiowl/extension.mjs"
        aside = extension.rename(extension.with_suffix(".off"))
        try:
            session.reopen()
            yield
        finally:
            session.close()
            aside.rename(extension)

    def test_a_session_that_allows_all_gets_no_mail_from_one_under_approvals(self, world, session):
        other, mark = world.open(world.second), unique()
        other.prompt("/allow-all")
        try:
            other.terminal.wait_text("Allow All")
            other.turn()
            sent = session.call_tool("axiowl_send_message", {"to": other.id, "body": mark}).data
            world.sandbox.wait_receipt(sent["message_id"], waiting_for=lambda why: "axiowl release" in (why or ""))
            assert not other.seen(mark)
            world.sandbox.run("release", sent["message_id"])
            world.arrives(other, mark, sent["message_id"])
        finally:
            world.close(other)

    def test_a_resume_allows_no_tool_but_ours(self, world):
        session, made = world.close(world.second), world.sandbox.project / unique("made")
        call = Call("bash", {"command": f"touch {made}", "description": "touch"}, exact=True)
        world.send(session.id, world.model.stage(call))
        assert "denied" in wait_for(lambda: call.text, "the tool's result", explain=world.model.describe).lower()
        assert not made.exists()
        world.wait_row(session.id, live=False)
