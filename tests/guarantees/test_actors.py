"""The supervisor and its actors, in this process, on asyncio and on trio."""

import contextlib

import anyio
import anyio.to_thread
import psutil
import pytest

from axiowl.actors import restarts
from axiowl.actors.actor import Actor
from axiowl.actors.evidence import Evidence
from axiowl.actors.runtime import surroundings
from axiowl.actors.supervisor import ACTORS, Supervisor
from axiowl.core.calls import Request
from axiowl.core.errors import AxiOwlError, Interrupted
from axiowl.system.paths import Layout
from axiowl.transports.dispatch import handles
from tests.harness.paper import Paper, has_ended

pytestmark = pytest.mark.anyio


class Count(Request[int], frozen=True):
    pass


class Stumble(Request[None], frozen=True):
    pass


class Collapse(Request[None], frozen=True):
    pass


class Counter(Actor):
    name = "counter"
    count = 0

    @handles(Count)
    def count_up(self, _):
        self.count += 1
        return self.count

    @handles(Stumble)
    def stumble(self, _):
        raise KeyError("a bug in a handler")

    @handles(Collapse)
    async def collapse(self, _):
        async def crash():
            raise KeyError("a bug in a task")

        self.tasks.start_soon(crash)
        await anyio.sleep_forever()


@contextlib.asynccontextmanager
async def running(sandbox, actors):
    """Yields the port of one more actor, which is the last to start."""
    ports = []

    class Bystander(Actor):
        name = "bystander"

        def __init__(self, around, port, tasks):
            super().__init__(around, port, tasks)
            ports.append(port)

    sandbox.folder("home/.axiowl/runtime")
    with surroundings(Layout(str(sandbox.state)), sandbox.env) as around, anyio.fail_after(120):
        supervisor = Supervisor(around, [*actors, Bystander])
        async with anyio.create_task_group() as tasks:
            await tasks.start(supervisor.run)
            yield ports[0]
            supervisor.stopping.set()
    assert len(ports) == 1, "another actor's crash restarted this one"


async def test_a_handlers_bug_is_its_callers_answer_and_no_crash(sandbox):
    async with running(sandbox, [Evidence, Counter]) as port:
        assert await port.ask(Count()) == 1
        with pytest.raises(AxiOwlError, match="internal error"):
            await port.ask(Stumble())
        assert await port.ask(Count()) == 2


async def test_a_crashed_actor_starts_anew_and_its_mail_waits_for_it(sandbox):
    async with running(sandbox, [Evidence, Counter]) as port:
        for _ in range(3):
            assert await port.ask(Count()) == 1
            with pytest.raises(Interrupted):
                await port.ask(Collapse())
    assert [each["actor"] for each in sandbox.records("events", event_type="actor_crashed")] == ["counter"] * 3


async def test_an_actor_that_keeps_crashing_ends_the_service(sandbox, monkeypatch):
    monkeypatch.setattr(restarts, "MAX_CRASHES", 3)
    with pytest.raises(ExceptionGroup) as raised:
        async with running(sandbox, [Evidence, Counter]) as port:
            while True:
                with contextlib.suppress(Interrupted):
                    await port.ask(Collapse())
    assert raised.group_contains(KeyError)


async def test_the_whole_service_carries_mail_and_ends_its_children(sandbox):
    client = Paper(sandbox)

    def use_it():
        receipt = client.send("me", "on either loop")
        client.call("attach", child="mcp")
        return receipt, client.letters(), client.process(), client.process("mcp")

    del sandbox.env["PYTHONPATH"]
    async with running(sandbox, ACTORS):
        receipt, letters, service, child = await anyio.to_thread.run_sync(use_it)
    assert service == psutil.Process()
    assert [(each["message_id"], each["body"]) for each in letters] == [(receipt["message_id"], "on either loop")]
    assert has_ended(child)


def test_restarts_slow_down_then_stop_for_a_while_then_are_forgotten():
    now, pauses = [0.0], []
    policy = restarts.Restarts(lambda: now[0])
    while not policy.is_down:
        now[0] += policy.pause
        policy.note_crash("again")
        pauses.append(policy.pause)
    assert pauses == sorted(set(pauses))
    assert (pauses[0], len(pauses), round(pauses[-1])) == (0, restarts.MAX_CRASHES, restarts.DOWN_SECONDS)
    now[0] += restarts.WINDOW_SECONDS
    policy.note_crash("much later")
    assert (policy.is_down, policy.pause) == (False, 0)
