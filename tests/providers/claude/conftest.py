import subprocess
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from axiowl.core.hosts import Place
from axiowl.core.settings import Settings
from axiowl.providers.claude.edge import EDGE
from axiowl.providers.headless import Headless
from axiowl.system.paths import Layout
from tests.harness.sandbox import kill
from tests.providers.claude.real import claude_world


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def config(sandbox) -> Path:
    return sandbox.home / ".claude"


@pytest.fixture
def new_process(sandbox):
    """Starts a process for a record to point at."""
    return lambda *words: sandbox.spawn(["sh", "-c", "read _", *words], stdin=subprocess.PIPE)


@pytest.fixture
def open_edge(sandbox):
    """The edge with no service around it, and no program to run. Opening it again is a restart."""

    async def ignore(*_):
        return None

    @asynccontextmanager
    async def opened():
        layout = Layout(str(sandbox.state))
        async with anyio.create_task_group() as tasks:
            host = SimpleNamespace(layout=layout, settings=Settings(), place=Place("", sandbox.env), tasks=tasks)
            host.folder, host.headless = sandbox.folder("edge"), Headless(layout, "claude", 4)
            host.wake = host.ask = ignore
            yield EDGE(host)
            tasks.cancel_scope.cancel()

    return opened


@pytest.fixture
async def edge(open_edge):
    async with open_edge() as edge:
        yield edge


@pytest.fixture(scope="module")
def shared_world():
    with claude_world() as world:
        yield world


@pytest.fixture
def world(shared_world):
    yield shared_world
    kill(shared_world.claudes())
    assert not shared_world.model.errors
