import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import pytest

from axiowl import AsyncClient, Client, NotAccepted

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def state(sandbox):
    sandbox.run("service", "start")  # not from this process, whose environment is the real one
    return sandbox.state


def answer_one(client, text):
    (letter,) = client.inbox(wait=60)
    client.send(letter.from_address, text, reply_to=letter.message_id, run_id=letter.run_id)
    return letter


def test_send_wait_ask_list_and_read(state):
    with Client("Asker", state_root=state) as asker, Client("Helper", state_root=state) as helper:
        assert helper.inbox() == []
        sent = asker.send("Helper", "one")
        assert (sent.state, asker.wait(sent.message_id).state) == ("accepted_by_axiowl", "accepted_by_provider")
        assert [(letter.sender, letter.body) for letter in helper.inbox()] == [("Asker", "one")]
        with ThreadPoolExecutor() as threads:
            threads.submit(answer_one, helper, "4")
            assert asker.ask("Helper", "2+2?").reply.body == "4"
        assert asker.inbox() == []
        assert [agent.display_name for agent in asker.list_agents()] == ["Asker", "Helper", "me"]
        with pytest.raises(NotAccepted, match="nearest names: Helper"):
            asker.send("Helpr", "x")


@pytest.mark.anyio
async def test_a_cancelled_wait_loses_no_letter(state):
    async with AsyncClient(state_root=state) as client:
        with anyio.move_on_after(0.05) as scope:
            await client.inbox(wait=60)
        assert scope.cancelled_caught
        sent = await client.send("me", "hello")
        assert (await client.receipt(sent.message_id)).accepted_by_provider
        assert [letter.body for letter in await client.inbox(wait=60)] == ["hello"]


def test_the_ci_example_wakes_an_agent_only_on_failure(sandbox):
    def step(code):
        command = [sys.executable, EXAMPLES / "wake_on_failure.py", "me", "--", sys.executable, "-c", code]
        return sandbox.spawn(command, stdout=subprocess.DEVNULL).wait()

    assert (step("print('fine')"), step("print(6 * 7, 'failed'); raise SystemExit(3)")) == (0, 3)
    (letter,) = sandbox.json("inbox")
    assert (letter["from"], "42 failed" in letter["body"]) == ("ci", True)


def test_the_review_example_asks_everyone_before_anyone_answers(sandbox, state):
    with Client("A", state_root=state) as first, Client("B", state_root=state) as second:
        assert first.inbox() == second.inbox() == []
        command = [sys.executable, EXAMPLES / "fan_out_review.py", "A", "B"]
        script = sandbox.spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        script.stdin.write("+ a line")
        script.stdin.close()
        letters = answer_one(second, "B says no"), answer_one(first, "A says yes")
    assert letters[0].run_id == letters[1].run_id
    printed = script.stdout.read()
    assert (script.wait(), "## A\nA says yes" in printed, "## B\nB says no" in printed) == (0, True, True)
