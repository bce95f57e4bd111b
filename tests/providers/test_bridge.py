"""The JavaScript bridge client in real Node, against the listener and the edge class that the service uses."""

import json
import shutil
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import anyio
import pytest

from axiowl.core.calls import Request
from axiowl.core.errors import AxiOwlError, BadRequest, Interrupted
from axiowl.core.hosts import Place
from axiowl.core.requests import Attach
from axiowl.providers.bridge import BridgedEdge, bridge_files
from axiowl.providers.installer import Setup
from axiowl.system.paths import Layout
from axiowl.transports.dispatch import Dispatcher, handles
from axiowl.transports.doors import Doors
from axiowl.transports.endpoint import Endpoint
from axiowl.transports.listener import Listener
from tests.harness.programs import CHECKOUT, ensure_installed

pytestmark = [pytest.mark.anyio, pytest.mark.providers]

HOST = """
import client from "./bridge.cjs";
let sessions = ["one"];
const bridge = client.connect({
  child: "demo",
  describe: () => ({ sessions }),
  operations: {
    echo: ({ text }) => text,
    half: () => "\\ud83d",
    explode: () => { throw new Error("no luck"); },
    hold: ({ session }) => { sessions = [session]; bridge.update(); },
  },
});
process.stdin.resume();
console.log("started");
"""


class Echo(Request[str], frozen=True):
    text: str


class Half(Request[str], frozen=True):
    pass


class Explode(Request[Any], frozen=True):
    pass


class Hold(Request[None], frozen=True):
    session: str


class ToString(Request[Any], frozen=True):
    pass


ToString.op = "toString"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def layout(sandbox):
    return Layout(str(sandbox.home / "not yet" / 'zoë\'s "state"'))


@pytest.fixture
def host(sandbox, layout):
    """A program that loaded the bridge before any state folder existed, and ends when its input does."""
    for file in bridge_files(Setup(layout, Place(), "axiowl", {}), sandbox.project):
        file.path.write_bytes(file.content)
    (sandbox.project / "host.mjs").write_text(HOST)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = sandbox.spawn([shutil.which("node"), sandbox.project / "host.mjs"], **pipes)
    assert process.stdout.readline().strip() in (b"started", "started")
    return process


@asynccontextmanager
async def service(sandbox, layout, *, tcp=False, published_secret="secret"):
    doors = Doors("" if tcp else str(sandbox.home), "secret")
    async with anyio.create_task_group() as tasks:
        edge = BridgedEdge(SimpleNamespace(tasks=tasks))
        inner = Listener(doors, "demo", Dispatcher(tasks, edge))

        class Supervisor:
            @handles(Attach)
            def attach(self, request):
                assert request.child == "demo"
                return inner.address

        outer = Listener(doors, "service", Dispatcher(tasks, Supervisor()))
        tasks.start_soon(inner.serve)
        tasks.start_soon(outer.serve)
        Path(layout.runtime).mkdir(parents=True, exist_ok=True)
        Endpoint(outer.address, published_secret, 1, "1").publish(layout)
        yield edge
        tasks.cancel_scope.cancel()


async def holder(edge, session="one"):
    bridge = await edge.wait_for(lambda: edge.holder_of(session), 60)
    assert bridge
    return bridge


@pytest.mark.parametrize("tcp", [False, True])
async def test_it_finds_a_service_that_starts_later_and_again_after_a_restart(sandbox, layout, host, tcp):
    text = 'é"\\\n\0😀' * 100_000
    for _ in range(2):
        async with service(sandbox, layout, tcp=tcp) as edge:
            bridge = await holder(edge)
            assert bridge.pid == host.pid
            assert await bridge.channel.ask(Echo(text)) == text


async def test_failures_are_answers_and_the_host_ends_when_it_likes(sandbox, layout, host):
    async with service(sandbox, layout) as edge:
        bridge = await holder(edge)
        with pytest.raises(AxiOwlError, match="no luck"):
            await bridge.channel.ask(Explode())
        with pytest.raises(BadRequest, match="does not know"):
            await bridge.channel.ask(ToString())
        assert await bridge.channel.ask(Half()) == "\ufffd"
        await bridge.channel.ask(Hold("two"))
        assert (await holder(edge, "two"), edge.holder_of("one")) == (bridge, None)

        host.stdin.close()
        assert await edge.wait_for(lambda: None if edge.bridges else True, 60)
        with pytest.raises(Interrupted):
            await bridge.channel.ask(Echo("gone"))
    assert (host.wait(60), bool(host.stdout.read())) == (0, False)


def test_with_no_service_the_host_ends_quietly_and_nothing_is_made(layout, host):
    host.stdin.close()
    assert (host.wait(60), bool(host.stdout.read())) == (0, False)
    assert not Path(layout.root).exists()


async def test_a_port_that_cannot_prove_the_secret_gets_no_hello(sandbox, layout, host):
    async with service(sandbox, layout, tcp=True, published_secret="another") as edge:
        assert await edge.within_grace(lambda: edge.holder_of("one")) is None
    async with service(sandbox, layout, tcp=True) as edge:
        await holder(edge)


def test_every_script_passes_the_linter():
    scripts = [path for path in (CHECKOUT / "axiowl").rglob("*.*js") if path.suffix in (".js", ".mjs", ".cjs")]
    command = [ensure_installed() / "eslint", "--max-warnings=0", "--format=json", *scripts]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert result.stdout, result.stderr
    found = {entry["filePath"]: entry["messages"] for entry in json.loads(result.stdout)}
    assert found == {str(script): [] for script in scripts}
