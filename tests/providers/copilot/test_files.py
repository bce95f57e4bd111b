"""The edge on Copilot's files alone."""

import os
import time
from datetime import datetime

import pytest

from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import HostCall
from axiowl.providers.copilot import PROVIDER
from axiowl.providers.copilot.edge import EDGE
from axiowl.system.locks import try_lock
from tests.providers.bridged import ID, TEXT, make_edge, reports_of
from tests.providers.copilot.fixtures import add_session, event, populate

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def edge(tmp_path, monkeypatch):
    monkeypatch.setattr("axiowl.providers.bridge.GRACE_SECONDS", 0)
    return make_edge(EDGE, tmp_path)


async def found(edge, live_only=False):
    return {session.session_id: session for session in (await edge.discover(live_only)).sessions}


def call_from(session_id):
    return HostCall("copilot-cli", env={"COPILOT_AGENT_SESSION_ID": session_id})


async def test_discovery_gives_names_and_leaves_out_what_is_not_ours_to_reach(edge, tmp_path):
    add_session(tmp_path, "named", [], name="Reviewer: 1", user_named=True)
    add_session(tmp_path, "number", [], name=2027)
    add_session(tmp_path, "begun-by-us", [], name=TEXT)
    add_session(tmp_path, "moved", [], cwd=str(tmp_path / "gone"))
    add_session(tmp_path, "never-prompted")
    add_session(tmp_path, "editor", [], client_name="vscode-agent-host")
    sessions = await found(edge)
    titles = {"named": "Reviewer: 1", "number": "2027", "begun-by-us": "", "moved": ""}
    assert {key: session.title for key, session in sessions.items()} == titles
    assert [key for key, session in sessions.items() if "is gone" in session.problem] == ["moved"]


@pytest.mark.parametrize("content", [b"", b"\xff\xfe\x00", b"name: [unclosed", b"- a list", b"cwd: {a: b}"])
async def test_one_damaged_file_hides_no_other(edge, tmp_path, content):
    populate(tmp_path, 3, 0)
    (add_session(tmp_path, "damaged", []) / "workspace.yaml").write_bytes(content)
    findings = await edge.discover(False)
    assert len(findings.sessions) == 3
    assert ["damaged" in problem for problem in findings.problems] == [True]


async def test_a_second_pass_sees_a_rename_and_a_lock_that_is_held(edge, tmp_path):
    populate(tmp_path, 1, 0)
    [session_id] = await found(edge)
    hold = add_session(tmp_path, session_id, name="New") / "inuse.1.hold"
    lock = try_lock(str(hold))
    assert [(session.title, session.live) for session in (await found(edge)).values()] == [("New", True)]
    assert list(await found(edge, live_only=True)) == [session_id]
    os.close(lock)  # as after SIGKILL, the file stays
    assert not await found(edge, live_only=True)


async def test_a_resumed_window_that_holds_no_lock_yet_counts_as_open(edge, tmp_path):
    logs = tmp_path / ".copilot" / "logs"
    logs.mkdir(parents=True)
    for session_id, began in (("shown", time.time()), ("of-an-earlier-owner-of-the-pid", 1000)):
        add_session(tmp_path, session_id, [])
        line = f"2027-01-02T10:00:00.000Z [INFO] Registering foreground session: {session_id}\n"
        (logs / f"process-{began * 1000:.0f}-{os.getpid()}.log").write_text(line)
    assert list(await found(edge, live_only=True)) == ["shown"]
    [report] = await reports_of(edge.deliver, "shown")
    assert report.kind == "deferred"
    assert "axiowl install copilot" in report.reason


@pytest.mark.parametrize("session_id", ["unknown", "../session-state/known", "--allow-all", "never-prompted", "a\0b"])
async def test_what_cannot_be_resumed_fails_by_name(edge, tmp_path, session_id):
    add_session(tmp_path, "known", [])
    add_session(tmp_path, "never-prompted")
    [report] = await reports_of(edge.deliver, session_id)
    assert (report.kind, "no conversation with this id" in report.reason) == ("failed", True)


@pytest.mark.parametrize(
    ("record", "kind"),
    [
        (event("user.message", content=TEXT), "seen"),
        (event("user.message", content=f"what became of {ID}?"), "deferred"),
        (event("assistant.message", content=TEXT), "deferred"),
    ],
    ids=["prompt", "quoted id", "answer"],
)
async def test_recovery_trusts_only_the_prompt_itself(edge, tmp_path, record, kind):
    add_session(tmp_path, "one", [record, '{"type":"user.mess'])
    assert [report.kind for report in await reports_of(edge.recover, "one")] == [kind]


@pytest.mark.parametrize(("kind", "report"), [("tool.execution_complete", "seen"), ("abort", "deferred")])
async def test_a_returned_message_is_proven_or_sent_again(edge, tmp_path, kind, report):
    add_session(tmp_path, "one", [event(kind, result={"content": ID})])
    assert [each.kind for each in await reports_of(edge.confirm_returned, "one")] == [report]


async def test_the_caller_is_the_hosts_session_and_only_a_person_counts_as_speaking(edge, tmp_path):
    spoke = "2027-01-02T09:00:00+00:00"
    later = [event("user.message", content=TEXT), event("user.message", content="go on", isAutopilotContinuation=True)]
    add_session(tmp_path, "one", [event("user.message", spoke, content="hi"), *later])
    add_session(tmp_path, "editor", [], client_name="vscode-agent-host")
    caller = await edge.identify(call_from("one"))
    assert (caller.session.session_id, caller.person_spoke_at) == ("one", datetime.fromisoformat(spoke).timestamp())
    assert await edge.identify(call_from("editor")) is None
    for session_id in ("", "unknown"):
        with pytest.raises(AxiOwlError):
            await edge.identify(call_from(session_id))
    assert not PROVIDER.hosts(HostCall("another-agent", env=call_from("one").env))
