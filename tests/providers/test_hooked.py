"""The moments of a hook's hand-over that only a stand-in for the service can hit on purpose."""

import json
import os
from types import SimpleNamespace

import anyio
import pytest

from axiowl.core.hosts import Place
from axiowl.core.messages import Message
from axiowl.core.requests import Hook
from axiowl.providers.cursor.edge import EDGE
from axiowl.providers.edge import Attempt
from axiowl.providers.records import pauses

pytestmark = pytest.mark.anyio

MESSAGE = Message(message_id="the-id", created_at=0, provider="cursor", session_id="chat", phase="attempting")


@pytest.fixture
async def host(tmp_path):
    async def wake(*_):
        return host.attempting

    async with anyio.create_task_group() as tasks:
        host = SimpleNamespace(place=Place(env={"HOME": str(tmp_path)}), folder=tmp_path, tasks=tasks, wake=wake)
        host.attempting, host.headless = None, SimpleNamespace(running=lambda _: None)
        yield host
        tasks.cancel_scope.cancel()


async def until(condition):
    with anyio.fail_after(60):
        async for _ in pauses():
            if condition():
                return


def begin(host, step):
    """The kinds of the reports so far."""
    kinds = []
    host.tasks.start_soon(step, Attempt(MESSAGE, "text with the-id", lambda report: kinds.append(report.kind)))
    return kinds


async def begin_stop_hook(host, edge, *words):
    """Its cancel scope, and a list that its answer is put in."""
    scope, answers = anyio.CancelScope(), []

    async def run():
        with scope:
            answers.append(json.loads(await edge.hook(event("stop", *words))))

    host.tasks.start_soon(run)
    await until(lambda: edge.chat("chat").slot)
    return scope, answers


def event(name, *words):
    payload = {"hook_event_name": name, "conversation_id": "chat", "status": "completed"}
    return Hook("cursor", list(words), json.dumps(payload).encode(), parent_pid=os.getpid())


async def test_a_crash_before_the_hand_over_is_retried_and_one_after_it_is_not(host):
    kinds = begin(host, EDGE(host).recover)
    await until(lambda: kinds)
    assert kinds == ["deferred"]
    _, answers = await begin_stop_hook(host, edge := EDGE(host), "park", "60")
    begin(host, edge.deliver)
    await until(lambda: answers)
    assert answers == [{"followup_message": "text with the-id"}]
    kinds = begin(host, EDGE(host).recover)
    await until(lambda: kinds)
    assert kinds == ["unverified"]


async def test_mail_goes_back_when_its_hook_ends_before_printing(host):
    host.attempting = "more mail"  # keeps the hook collecting
    scope, answers = await begin_stop_hook(host, edge := EDGE(host))
    kinds = begin(host, edge.deliver)
    await until(lambda: kinds)
    scope.cancel()
    await until(lambda: len(kinds) == 2)
    assert (kinds, answers) == (["unverified", "deferred"], [])


async def test_a_newer_event_retires_a_parked_hook(host):
    _, answers = await begin_stop_hook(host, edge := EDGE(host), "park", "600")
    await edge.hook(event("beforeSubmitPrompt"))
    kinds = begin(host, edge.deliver)
    await until(lambda: answers and kinds)
    assert (kinds, answers) == (["deferred"], [{}])
    assert await edge.is_busy("chat")
