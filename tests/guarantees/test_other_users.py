"""A second OS user, who can enter the home and temporary folders as on a shared machine, gets nowhere."""

import multiprocessing
import os
import pwd
from pathlib import Path

import pytest

from axiowl.transports import thin
from axiowl.transports.wire import CALL, ERROR
from tests.harness.paper import Paper, kill_and_wait
from tests.harness.sandbox import Sandbox

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")


def as_nobody(action):
    """What it returns, or the class of what it raises. Forked, since `nobody` may not be able to run our Python."""
    context, account = multiprocessing.get_context("fork"), pwd.getpwnam("nobody")
    ours, theirs = context.Pipe()

    def act():
        os.setgroups([])
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
        try:
            theirs.send(action())
        except Exception as error:
            theirs.send(type(error))

    with ours, theirs:
        (process := context.Process(target=act)).start()
        assert ours.poll(60)
        outcome = ours.recv()
    process.join()
    return outcome


def start(sandbox, kind):
    for folder in sandbox.root, sandbox.home:
        folder.chmod(0o755)
    sandbox.tmp.chmod(0o1777)
    if kind == "long path":
        sandbox.state = sandbox.home / ("ein sehr länger Name " * 8)
        sandbox.env["AXIOWL_HOME"] = str(sandbox.state)
    paper = Paper(sandbox)
    paper.configure(endpoint="tcp" if kind == "tcp" else "auto")
    sandbox.state.chmod(0o777)  # as a careless `mkdir` may leave it
    paper.session("Bob")
    umask = os.umask(0)
    try:
        assert paper.send("Bob", "a secret", wait="provider")["accepted_by_provider"]
    finally:
        os.umask(umask)
    return paper


@pytest.fixture(scope="module", params=["short path", "long path", "tcp"])
def service(request):
    with Sandbox() as sandbox:
        paper = start(sandbox, request.param)
        assert as_nobody(lambda: os.listdir(sandbox.home)) is not PermissionError
        yield paper


def send_unproven(address):
    """As our own client would, less the checks that protect the client."""
    thin.Connection._prove = lambda *_: None
    thin.connect.__globals__["require_own"] = lambda _: None
    connection = thin.Connection(address, "")
    connection.send(CALL, 1, "send", {"to": "me", "sender": "me", "body": b"from a stranger"})
    return connection.receive()[0]


def test_cannot_connect(service):
    for address in service.call("status")["endpoint"], service.call("attach", child="paper"):
        is_tcp = address.startswith("tcp:")
        assert as_nobody(lambda address=address: send_unproven(address)) == (ERROR if is_tcp else PermissionError)
        if is_tcp:
            assert as_nobody(lambda address=address: thin.Connection(address, "a guess")) is ConnectionRefusedError
    assert service.letters() == []


def test_cannot_read_state(service):
    state = service.sandbox.state
    files = [path for path in state.rglob("*") if path.is_file()]
    assert {"store.sqlite3", "endpoint", "delivery.jsonl"} <= {path.name for path in files}
    assert as_nobody(lambda: os.listdir(state)) is PermissionError
    assert as_nobody(lambda: [path for path in files if os.access(path, os.R_OK)]) == []


def test_cannot_plant_an_endpoint(service):
    address = service.call("status")["endpoint"]
    places = [service.sandbox.state / "runtime" / "endpoint", service.sandbox.state / "config.toml"]
    places += [Path(address.removeprefix("ipc://")).with_name("mcp.sock")] * address.startswith("ipc:")
    for place in places:
        assert as_nobody(lambda place=place: place.write_text("planted")) is PermissionError


def test_a_socket_folder_taken_over_after_a_reboot_is_not_used(sandbox):
    paper = start(sandbox, "long path")
    folder = Path(paper.call("status")["endpoint"].removeprefix("ipc://")).parent
    kill_and_wait(paper.process())
    folder.rename(sandbox.root / "wiped")
    assert as_nobody(lambda: (folder.mkdir(0o777), (folder / "service.sock").touch())) == (None, None)
    assert sandbox.json("send", "--to", "me", "--from", "me", "--body", "hello")["accepted_by_axiowl"]
    assert str(folder) not in paper.call("status")["endpoint"]


def test_a_state_folder_that_another_user_made_is_refused(sandbox):
    sandbox.root.chmod(0o755)
    sandbox.tmp.chmod(0o1777)
    planted = sandbox.tmp / "state"
    assert as_nobody(planted.mkdir) is None
    done = sandbox.run("send", "--to", "me", "--from", "me", "--body", "hi", env={"AXIOWL_HOME": planted}, check=1)
    assert "belongs to another user" in done.stderr
    assert list(planted.iterdir()) == []
