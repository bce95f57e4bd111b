"""Coroutines that run without a task, on asyncio and on trio."""

import anyio
import pytest

from axiowl.transports.eager import Answered, Eager, in_a_task

pytestmark = pytest.mark.anyio


async def test_it_runs_at_once_and_goes_on_inside_each_answer():
    first, second, steps = Answered(), Answered(), []

    async def work():
        for answered in first, second:
            steps.append("asked")
            await answered
        steps.append("done")

    Eager(None, work()).step()  # with no task group to start a task in
    assert steps == ["asked"]
    first.set()
    assert steps == ["asked", "asked"]
    second.set()
    assert steps == ["asked", "asked", "done"]


async def test_in_a_task_it_may_use_anyio_and_still_await_answers():
    answered, steps = Answered(), []

    async def work():
        await in_a_task()
        with anyio.move_on_after(0):
            await anyio.sleep_forever()
        steps.append("timed out")
        await answered
        steps.append("answered")

    async with anyio.create_task_group() as tasks:
        Eager(tasks, work()).step()
        assert steps == []
        answered.set()
    assert steps == ["timed out", "answered"]


@pytest.mark.parametrize("has_task", [False, True])
async def test_cancelling_unwinds_it_and_a_late_answer_does_nothing(has_task):
    answered, steps = Answered(), []

    async def work():
        try:
            if has_task:
                await in_a_task()
            await answered
            steps.append("answered")
        finally:
            steps.append("unwound")

    async with anyio.create_task_group() as tasks:
        running = Eager(tasks, work())
        running.step()
        running.cancel()
    answered.set()
    assert steps == ["unwound"]


async def test_waiting_on_anyio_without_a_task_is_named():
    with pytest.raises(RuntimeError, match="in_a_task"):
        Eager(None, anyio.Event().wait()).step()
