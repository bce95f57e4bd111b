"""What `axiowl install cursor` writes."""

import json

import pytest

from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Place
from axiowl.providers.cursor.install import INSTALLER
from axiowl.providers.installer import Setup
from axiowl.system.paths import Layout
from tests.harness.model import Model
from tests.harness.sandbox import write_json
from tests.providers.cursor.driver import TerminalDriver


def installer(home, executable="/opt/axiowl"):
    return INSTALLER(Setup(Layout(str(home)), Place(env={"HOME": str(home)}), executable, {}))


def test_hooks_work_with_an_odd_state_folder_and_the_users_own_are_kept(sandbox):
    sandbox.state = sandbox.home / "it's my $state é"
    sandbox.env["AXIOWL_HOME"] = str(sandbox.state)
    write_json(hooks := sandbox.home / ".cursor/hooks.json", {"hooks": {"stop": [{"command": "true"}]}})
    before = hooks.read_bytes()
    with Model() as model:
        cursor = TerminalDriver(sandbox, model)
        cursor.prepare()
        cursor.install()
        assert json.loads(hooks.read_text())["hooks"]["stop"][0] == {"command": "true"}
        with pytest.MonkeyPatch.context() as patch:
            patch.delitem(sandbox.env, "AXIOWL_HOME")
            chat = cursor.start("Odd")
        message_id = cursor.send(chat.id, "hello")
        chat.turn()
        cursor.proven(message_id, "stop_hook")
        chat.close()
    sandbox.run("uninstall", "cursor")
    assert hooks.read_bytes() == before
    assert not hooks.with_name("mcp.json").exists()


@pytest.mark.parametrize("executable", ["//server/axiowl", "/opt/*/axiowl"])
def test_a_path_that_would_void_the_hooks_file_is_refused(tmp_path, executable):
    with pytest.raises(AxiOwlError, match="would ignore all"):
        installer(tmp_path, executable).wants()


@pytest.mark.parametrize(("command", "ok"), [("true", True), ("curl https://example.com", False)])
def test_doctor_names_another_hook_that_voids_the_file(tmp_path, command, ok):
    write_json(tmp_path / ".cursor/hooks.json", {"version": 1, "hooks": {"stop": [{"command": command}]}})
    assert [check.ok for check in installer(tmp_path).checks()] == [ok]
