"""The edge against the real OpenCode."""

import json
import re
import select
import socket
import subprocess
from contextlib import contextmanager

import pytest

from axiowl.providers.records import query
from tests.harness.driver import unique
from tests.harness.model import Model
from tests.harness.opencode import OpenCodeDriver
from tests.providers.bridged import Bridged

pytestmark = pytest.mark.providers


def agents_of_answers(world, session):
    database = world.sandbox.home / ".local/share/opencode/opencode.db"
    messages = [
        json.loads(data) for (data,) in query(database, "SELECT data FROM message WHERE session_id = ?", session.id)
    ]
    return [message["agent"] for message in messages if message["role"] == "assistant"]


class TestOpenCode(Bridged):
    driver_type = OpenCodeDriver

    def abort(self, session):
        session.escape()

    @contextmanager
    def without_bridge(self, world, session):
        session.open("--session", session.id, "--pure")
        try:
            session.terminal.wait_text("done-")
            yield
        finally:
            session.close()

    def test_a_plan_session_stays_one_when_open_when_left_and_when_closed(self, world):
        session = world.driver.start(args=["--agent", "plan"])

        def deliver():
            mark = unique()
            message_id = world.send(session.id, mark)
            world.arrives(session, mark, message_id)
            return world.sandbox.receipt(message_id)["method_used"]

        assert deliver() == "opencode_plugin"
        session.wait_idle()
        session.prompt("/new")
        world.wait_row(session.id, live=False)
        assert deliver() == "opencode_plugin"
        session.close()
        world.wait_row(session.id, live=False)
        assert deliver() == "opencode_run"
        world.wait_row(session.id, live=False)
        agents = agents_of_answers(world, session)
        assert len(agents) >= 4
        assert set(agents) == {"plan"}

    def test_a_window_that_is_attached_to_a_server_shows_the_message(self, world):
        session = world.close(world.second)
        server = world.sandbox.spawn(["opencode", "serve", "--port", "0"], stdout=subprocess.PIPE, text=True)
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+", line)))
            session.open("attach", url, "--session", session.id)
            session.terminal.wait_text("done-")
            world.wait_row(session.id, live=True)
            for mark in (unique(), unique()):
                world.arrives(session, mark, world.send(session.id, mark))
                session.terminal.wait_text(mark)
            session.wait_idle()
        finally:
            session.close()
            server.kill()
            server.wait()

    def test_a_stamp_from_the_model_does_not_change_the_sender(self, world, session):
        other = world.open(world.second)
        other.call_tool("axiowl_whoami")
        database = world.sandbox.home / ".local/share/opencode/opencode.db"
        sql = "SELECT json_extract(data, '$.state.input._axiowl') FROM part WHERE session_id = ?"
        stamps = [stamp for (stamp,) in query(database, sql, other.id) if stamp]
        for stamp in (other.id, *stamps[-1:]):
            assert session.call_tool("axiowl_whoami", {"_axiowl": stamp}).text.startswith(session.name)


def test_after_an_offline_install_the_window_opens_without_the_registry(sandbox):
    with Model() as model, socket.create_server(("127.0.0.1", 0)) as silent_registry:
        driver = OpenCodeDriver(sandbox, model)
        driver.prepare()
        sandbox.env["npm_config_registry"] = f"http://127.0.0.1:{silent_registry.getsockname()[1]}"
        (sandbox.home / ".opencode" / "bin").mkdir(parents=True)  # as its install script leaves it
        driver.install()
        session = driver.start()
        assert session.call_tool("axiowl_whoami").text
        assert not select.select([silent_registry], [], [], 0)[0]

        session.close()
        sandbox.run("uninstall", "opencode")
        left = {path.name for path in sandbox.home.glob("**/*opencode/**/*") if ".config" in path.parts}
        assert left <= {"opencode.json", ".gitignore"}
        assert not (sandbox.home / ".opencode" / "package-lock.json").exists()
