"""The sidecar and its absence, against the fake app."""

import json
import uuid

import pytest

from tests.harness.driver import unique
from tests.harness.waiting import wait_for
from tests.providers.antigravity import fixtures
from tests.providers.antigravity.driver import AppDriver, AppSession
from tests.providers.fake_driver import Window

WOKEN = "agentapi_send_message"


@pytest.fixture(scope="module")
def app():
    with AppDriver.installed() as driver:
        yield driver
        assert "Traceback" not in driver.logged()


@pytest.fixture
def session(app):
    return app.start(unique("Session"))


def test_a_cancel_fires_no_hook_and_mail_still_goes(app, session):
    with session.busy():
        app.waits(message_id := app.send(session.id, unique()), "in a turn")
        session.escape()
    app.proven(message_id, WOKEN)


def test_one_mcp_process_serves_each_conversation_as_itself_and_a_subagent_as_its_root(app, session):
    other, helper = app.start(unique("Other")), AppSession(app, None, None)
    helper.window = session.window
    helper.confirmed("open", name=None, cwd=None, parent=session.id)
    callers = [each.call_tool("axiowl_whoami").data["provider_session_id"] for each in (session, other, helper)]
    assert callers == [session.id, other.id, session.id]
    assert helper.id not in app.rows()
    with app.quirks(no_meta=True):
        assert "did not say which conversation" in session.call_tool("axiowl_whoami").text


def test_a_conversation_from_before_the_install_is_woken(app, session):
    data, old_id = app.gemini / fixtures.APP, str(uuid.uuid4())
    fixtures.store(data, old_id).touch()
    with fixtures.summaries(data) as database:
        fixtures.put_summary(database, old_id, title="From before", status=fixtures.RUNNING)  # stale
    app.proven(app.send("from before", unique()), WOKEN)


def test_the_ide_is_reached_by_hooks_alone(app, session):
    in_ide = AppSession(app, None, None)
    in_ide.window = Window(app, [app.folder / "app", fixtures.IDE])
    in_ide.confirmed("open", name=None, cwd=None)
    in_ide.turn()
    app.waits(message_id := app.send(in_ide.id, unique()), "Antigravity IDE")
    in_ide.turn()
    app.proven(message_id, "PreInvocation_hook")
    in_ide.close()


def test_mail_waits_until_the_person_enables_the_sidecar(app, session):
    app.enable_sidecar(False)
    session.kill()
    wait_for(lambda: not app.rows()[session.id]["live"], "the sidecar to end with its app")
    session.open()
    app.waits(message_id := app.send(session.id, unique()), "Automations page")
    create = ("create", "--provider", "antigravity", "--name", "New", "--from", "me", "--body", "hello")
    assert "Automations page" in app.sandbox.run(*create, check=1).stderr
    app.enable_sidecar(True)
    app.proven(message_id, WOKEN)


def test_install_enables_no_sidecar_and_uninstall_restores_what_was_there(sandbox):
    (config := sandbox.folder("home/.gemini/config")).with_name(fixtures.APP).mkdir()
    before = {"hooks.json": '{"other": {"Stop": []}}', "mcp_config.json": '{\n  // mine\n  "mcpServers": {},\n}\n'}
    for name, content in before.items():
        (config / name).write_text(content)
    sandbox.run("install", "antigravity")
    hooks = json.loads((config / "hooks.json").read_text())
    assert {owner: set(events) for owner, events in hooks.items()} == {
        "other": {"Stop"},
        "axiowl": {"PreInvocation", "Stop"},
    }
    assert not (config / "config.json").exists()
    sandbox.run("uninstall", "antigravity")
    assert {path.name: path.read_text() for path in config.iterdir()} == before
