"""What the native edge concludes from outcomes that a real window gives only by rare chance."""

import os
import time
from types import SimpleNamespace

import anyio
import pytest

from axiowl.core.hosts import HostCall, Place
from axiowl.core.messages import Message
from axiowl.providers import bridge
from axiowl.providers.edge import Attempt
from axiowl.providers.vscode_native import delivery
from axiowl.providers.vscode_native.edge import NativeEdge
from axiowl.providers.vscode_native.operations import Outcome
from axiowl.system.paths import Layout
from tests.providers.vscode.fixtures import request, snapshot, workspace, write_chat

pytestmark = pytest.mark.anyio
TEXT = "Message from me\n\nhello\n\nwith the id m1"


class Scene:
    """One chat, and windows whose bridges give set answers."""

    def __init__(self, home, tasks):
        layout = Layout(str(home / "state"))
        (home / "state/runtime/vscode_native").mkdir(parents=True)
        self.host = SimpleNamespace(layout=layout, place=Place(env={"HOME": str(home)}), tasks=tasks)
        self.host.announce = lambda *_: None
        self.edge, self.folder, self.asked = NativeEdge(self.host), workspace(home), []
        self.save()

    def save(self, *later, **fields):
        write_chat(self.folder, snapshot(request("First"), *later, **fields), session_id="chat")

    async def add_window(self, started_at=0.0, **answers):
        number = len(self.edge.bridges)

        class Channel:
            async def ask(_, asked):
                self.asked.append((number, asked))
                return Outcome(answers[asked.op])

        details = {"data": str(self.folder.parents[3]), "chats": str(self.folder), "folders": [], "program": "Code"}
        hello = bridge.Hello(1, 100 + number, (), details | {"approves_everything": False, "started_at": started_at})
        added = bridge.Bridge(Channel(), hello)
        self.edge._bridges[added.channel] = added
        await self.edge.bridge_changed(added, ())

    async def run(self, step, session_id="chat"):
        reports, message = [], Message(message_id="m1", created_at=0, session_id=session_id, attempted_at=1000.0)
        await getattr(self.edge, step)(Attempt(message, TEXT, reports.append))
        return [report.kind for report in reports]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def scene(tmp_path, monkeypatch):
    monkeypatch.setattr(bridge, "GRACE_SECONDS", 0)
    async with anyio.create_task_group() as tasks:
        yield Scene(tmp_path, tasks)
        tasks.cancel_scope.cancel()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(delivery, "SAVE_SECONDS", 0)


@pytest.mark.parametrize(
    ("recalled", "started_at", "expected"),
    [
        ("entered", 0, ["seen"]),
        ("strayed", 0, ["failed"]),
        ("busy", 0, ["deferred"]),
        ("never_asked", 0, ["deferred"]),
        ("never_asked", 2000, ["unverified", "ended"]),  # the window that was asked has been reloaded since
        ("unconfirmed", 0, ["unverified", "ended"]),
    ],
)
async def test_recovery_sends_again_only_what_was_never_submitted(scene, impatient, recalled, started_at, expected):
    await scene.add_window(started_at, recall=recalled)
    assert await scene.run("recover") == expected
    assert {asked.op for _, asked in scene.asked} == {"recall"}


async def test_with_the_window_gone_only_the_file_is_proof(scene, impatient):
    scene.save(request("a prompt that quotes the id m1"))
    assert await scene.run("recover") == ["unverified", "ended"]
    scene.save(request(TEXT))
    assert await scene.run("recover") == ["seen"]


async def test_a_submit_that_was_queued_is_followed_in_the_file(scene):
    await scene.add_window(submit="unconfirmed")
    scene.save(pendingRequests=[{"id": "1", "kind": "queued", "request": request(TEXT)}])
    kinds = []

    def on_report(report):
        kinds.append(report.kind)
        if report.kind == "accepted":
            scene.save(request("another turn"), request(TEXT))

    await scene.edge.deliver(Attempt(Message(message_id="m1", created_at=0, session_id="chat"), TEXT, on_report))
    assert kinds == ["unverified", "accepted", "seen"]


@pytest.mark.parametrize(
    ("looks", "chosen"),
    [
        (("current", "not_current"), [0]),
        (("unresponsive", "not_current"), [1]),
        (("not_current", "not_current"), []),
        (("current", "current"), []),
    ],
)
async def test_of_two_windows_on_one_workspace_none_is_guessed(scene, looks, chosen):
    for look in looks:
        await scene.add_window(look=look, submit="entered")
    assert await scene.run("deliver") == ["seen" if chosen else "deferred"]
    assert [number for number, asked in scene.asked if asked.op == "submit"] == chosen


async def test_a_chat_that_is_not_saved_yet_is_known_by_its_call(scene):
    await scene.add_window(submit="entered")
    call = HostCall(meta={"vscode.conversationId": "new", "vscode.requestId": "request_1"}, parent_pid=100)
    assert (await scene.edge.identify(call)).session.live
    assert "new" in [session.session_id for session in (await scene.edge.discover(live_only=False)).sessions]
    assert await scene.run("deliver", "new") == ["seen"]
    assert scene.asked[0][1].target.request_ids == ("request_1",)


async def test_a_result_that_a_cancelled_turn_never_took_goes_the_ordinary_way(scene):
    scene.save(request("ask", state=2))
    os.utime(scene.folder / "chat.jsonl", (time.time() + 60,) * 2)
    assert await scene.run("confirm_returned") == ["deferred"]
    scene.save(request("ask", state=2, answer="the result, with the id m1"))
    assert await scene.run("confirm_returned") == ["seen"]
