"""The real Codex with no window open: closed sessions, and a daemon that has had no client."""

import json

import pytest

from tests.harness.codex import CodexDriver
from tests.harness.driver import unique
from tests.harness.model import Model
from tests.harness.sandbox import kill
from tests.harness.waiting import wait_for

pytestmark = pytest.mark.providers


@pytest.fixture
def driver(sandbox):
    with Model() as model:
        driver = CodexDriver(sandbox, model)
        driver.prepare()
        driver.install()
        yield driver


def create(driver, name: str, body: str) -> None:
    driver.sandbox.run("create", "--provider", "codex_cli", "--name", name, "--from", "me", "--body", body)


def send(driver, target: str, body: str) -> str:
    return driver.sandbox.json("send", "--from", "me", "--to", target, "--body", body)["message_id"]


def wait_until_no_turn_is_held(driver) -> None:
    locks = driver.home / "thread-writer-locks"
    wait_for(lambda: not list(locks.glob("[!.]*.lock")), "the private server to let go")
    wait_for(lambda: not list(driver.sandbox.state.glob("runtime/headless/*.run")), "the run to end")


def test_a_headless_turn_outlasts_the_service_and_counts_against_the_cap(driver):
    sandbox, model = driver.sandbox, driver.model
    sandbox.run("service", "stop", check=False)
    sandbox.state.mkdir(mode=0o700, exist_ok=True)
    (sandbox.state / "config.toml").write_text("max_headless_resumes = 1\n")
    create(driver, "Other", "first words")
    model.wait_seen("first words")
    wait_until_no_turn_is_held(driver)
    gate, answer, mark = model.gate(), unique("answer"), unique()
    create(driver, "Worker", f"HOLD {gate.name}\nREPLY WITH {answer}")
    gate.wait_reached()

    sandbox.run("service", "stop")
    waiting = send(driver, "Other", mark)
    sandbox.wait_receipt(waiting, waiting_for=lambda reason: "max_headless_resumes" in (reason or ""))
    assert not model.find(mark)
    gate.open()

    sandbox.wait_receipt(waiting, seen_in_conversation=True)
    assert not gate.interrupted
    assert [letter["body"] for letter in sandbox.json("inbox", "me")] == [answer]
    assert len(model.find(answer)) == 1
    model.wait_seen(mark)


def test_a_headless_turn_is_refused_what_needs_approval_and_its_server_ends(driver):
    wish = {"cmd": "touch made", "sandbox_permissions": "require_escalated", "justification": "a test"}
    create(driver, "Worker", f"CALL exec_command {json.dumps(wish)}")
    wait_for(lambda: driver.model.find("Rejected", tool_results=True), "the refusal", explain=driver.model.describe)
    wait_until_no_turn_is_held(driver)
    assert not (driver.sandbox.project / "made").exists()


def test_a_session_that_cannot_be_resumed_fails_with_the_reason(driver):
    create(driver, "Worker", "first words")
    driver.model.wait_seen("first words")
    wait_until_no_turn_is_held(driver)
    config = driver.home / "config.toml"
    config.write_text(config.read_text().replace('"mock"', '"other"').replace("providers.mock", "providers.other"))
    error = driver.sandbox.wait_receipt(send(driver, "Worker", unique()), state="failed")["error"]
    assert "could not be resumed" in error
    assert "mock" in error


def test_axiowl_is_never_the_first_client_of_the_daemon(driver):
    sandbox, config = driver.sandbox, driver.home / "config.toml"
    config.write_text(config.read_text().replace("unload_delay_secs = 1\n", "unload_delay_secs = 60\n"))

    def use_axiowl(target):
        sandbox.run("discover", "codex")
        sandbox.run("doctor", check=False)
        sandbox.wait_receipt(send(driver, target, unique()), accepted_by_provider=True)

    def label_of_a_new_window():
        window = driver.start()
        return window, window.records()[0]["payload"]["originator"]

    driver.run_daemon("start")
    create(driver, "Worker", unique())
    use_axiowl("Worker")
    window, label = label_of_a_new_window()
    assert label == "codex-tui"

    window.kill()
    driver.run_daemon("restart")
    wait_for(window.is_held, "the new daemon to reopen the thread, with no client")
    use_axiowl(window.id)
    assert label_of_a_new_window()[1] == "codex-tui"


def test_a_message_lost_with_a_killed_server_is_sent_again(driver):
    """Codex takes it off the queue, and records it only once its MCP servers have started."""
    sandbox, config, mark = driver.sandbox, driver.home / "config.toml", unique()
    create(driver, "Worker", "first words")
    driver.model.wait_seen("first words")
    wait_until_no_turn_is_held(driver)
    settings = config.read_text()
    config.write_text(f'{settings}\n[mcp_servers.slow]\ncommand = "sleep"\nargs = ["60"]\n')
    message_id = send(driver, "Worker", mark)
    [rollout] = driver.home.glob("sessions/*/*/*/*")
    wait_for(lambda: rollout.read_text().count('"task_started"') == 2, "the turn to start")
    config.write_text(settings)
    assert kill([process for process, name in sandbox.process_names().items() if name == "codex"])

    sandbox.wait_receipt(message_id, seen_in_conversation=True)
    driver.model.wait_seen(mark)
    assert len(driver.model.find(mark)) == 1
    assert any("sent again" in record["detail"] for record in sandbox.records("delivery", message_id=message_id))
