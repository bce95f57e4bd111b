"""`axiowl hook` can block a person's prompt, so it exits with 0 whatever happens."""

import json
import subprocess
import sys

import psutil
import pytest

from tests.harness.sandbox import Sandbox
from tests.harness.waiting import wait_for

PROMPT = json.dumps({"hook_event_name": "beforeSubmitPrompt", "conversation_id": "chat-1", "prompt": "hello"})
HURRIED = "from axiowl.cli import hook, main; hook.DEADLINE_SECONDS = 0.3; raise SystemExit(main.main())"


@pytest.fixture(scope="module")
def served():
    with Sandbox() as sandbox:
        sandbox.run("service", "start")
        yield sandbox


def test_it_prints_the_edges_answer(served):
    assert json.loads(served.run("hook", "cursor", input=PROMPT).stdout) == {"continue": True}


@pytest.mark.parametrize(
    "words",
    [[], ["--nonsense"], ["nobody"], ["cursor", "--x"], ["cursor", "park"], ["cursor", "attach"], ["..", "sidecar"]],
)
def test_a_wrong_command_line_prints_nothing(served, words):
    assert served.run("hook", *words, input=PROMPT).stdout == ""


@pytest.mark.parametrize("words", [["cursor"], ["antigravity", "Stop"]])
def test_bad_input_prints_nothing(served, words):
    escaping = b'{"conversation_id": "../x", "conversationId": "../x"}'
    for given in (b"", b"\xff{", b"[1]", b'{"conversation_id": 1, "conversationId": []}', escaping, bytes(9 * 2**20)):
        assert served.run("hook", *words, input=given).stdout == ""
    assert "Traceback" not in (served.state / "logs/service.log").read_text()


def test_nobody_reading_its_output_is_no_failure(served):
    hook = served.popen("hook", "cursor")
    hook.stdout.close()
    hook.stdin.write(PROMPT)
    hook.stdin.close()
    assert hook.wait(60) == 0


def test_with_the_service_down_it_says_nothing_and_starts_it(sandbox):
    assert sandbox.run("hook", "cursor", input=PROMPT).stdout == ""
    wait_for(lambda: sandbox.json("service", "status", check=False)["running"], "the service to start")


def test_an_unusable_state_folder_is_no_failure(sandbox):
    (sandbox.home / "file").touch()
    done = sandbox.run("hook", "cursor", input=PROMPT, env={"AXIOWL_HOME": sandbox.home / "file/state"})
    assert (done.stdout, "Traceback" in done.stderr) == ("", False)


def test_input_that_never_ends_does_not_hold_it(served):
    assert served.spawn([sys.executable, "-c", HURRIED, "hook", "cursor"], stdin=subprocess.PIPE).wait(60) == 0


def test_a_hung_service_does_not_hold_it(served):
    service = psutil.Process(served.json("service", "status")["pid"])
    service.suspend()
    try:
        pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        hook = served.spawn([sys.executable, "-c", HURRIED, "hook", "cursor"], **pipes)
        assert (hook.wait(60), hook.stderr.read()) == (0, b"")  # a socket's own timeout would have said so
    finally:
        service.resume()


def test_it_loads_nothing_slow(served):
    loaded = served.run("hook", "cursor", input=PROMPT, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in loaded.splitlines()}
    assert "axiowl.transports.thin" in modules
    assert not modules & {"json", "msgspec", "anyio", "zmq", "typer", "psutil", "subprocess", "axiowl.providers"}
