"""What the edge reads from Codex's files. No Codex runs here."""

import os
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import anyio
import pytest

from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import HostCall, Place
from axiowl.core.messages import Message
from axiowl.providers.codex import rollout
from axiowl.providers.codex.edge import EDGE
from axiowl.providers.edge import Attempt
from axiowl.system.locks import try_lock
from tests.providers.codex.fixtures import OPEN, Files, event, item, populate, prompt, record, tool_output

pytestmark = pytest.mark.anyio
ID = "11111111-2222-4333-8444-555555555555"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def files(tmp_path):
    with closing(Files(tmp_path)) as files:
        yield files


@pytest.fixture
async def edge(tmp_path):
    async with anyio.create_task_group() as tasks:
        edge = EDGE(SimpleNamespace(place=Place(env={"HOME": str(tmp_path)}), tasks=tasks))
        yield edge
        edge.codex.threads.close()
        tasks.cancel_scope.cancel()


@pytest.fixture
def hold(files, request):
    def hold(thread_id):
        folder = files.folder / "thread-writer-locks"
        folder.mkdir(exist_ok=True)
        lock = try_lock(str(folder / f"{thread_id}.lock"))
        request.addfinalizer(lambda: os.close(lock))
        return thread_id

    return hold


async def found(edge, live_only=False):
    return {session.session_id: session for session in (await edge.discover(live_only)).sessions}


def call_from(thread_id, **turn):
    meta = {"threadId": thread_id, "sessionId": turn.get("parent_thread_id"), "x-codex-turn-metadata": turn}
    return HostCall(client_name="codex-mcp-client", meta=meta, cwd="/somewhere")


async def reports_of(method, thread_id):
    reports = []
    await method(Attempt(Message(message_id=ID, created_at=0, session_id=thread_id), ID, reports.append))
    return reports


async def test_a_machine_without_codex_has_no_sessions_and_no_problem(edge):
    findings = await edge.discover(live_only=False)
    assert (findings.sessions, findings.problems) == ([], ())


@pytest.mark.parametrize(
    ("source", "originator", "provider"),
    [
        ("vscode", "codex-tui", "codex_cli"),
        ("exec", "codex_exec", "codex_cli"),
        ("cli", None, "codex_cli"),
        ("vscode", "axiowl", "codex_cli"),
        ("vscode", "codex_vscode", "codex"),
        ("vscode", "Codex Desktop", "codex"),
    ],
)
async def test_the_originator_gives_the_provider(edge, files, source, originator, provider):
    thread_id = files.add(source=source, originator=originator)
    assert (await found(edge))[thread_id].provider == provider


async def test_names_permissions_and_problems(edge, files):
    named, unnamed = files.add(name="Named"), files.add()
    free = files.add(approval_mode="never", sandbox_policy=OPEN)
    sandboxed = files.add(approval_mode="never")
    vanished, archived = files.add(cwd="/no/such/folder"), files.add(archived=1)
    helper = files.add(source='{"subagent":{"thread_spawn":{}}}')
    sessions = await found(edge)
    assert (sessions[named].title, sessions[named].problem, sessions[unnamed].title) == ("Named", "", "")
    assert (sessions[free].permissions, sessions[sandboxed].permissions) == ("unrestricted", "guarded")
    assert "/no/such/folder is gone" in sessions[vanished].problem
    assert "codex unarchive" in sessions[archived].problem
    assert helper not in sessions


async def test_only_a_held_lock_is_live(edge, files, hold):
    held, killed, closed = hold(files.add()), files.add(), files.add()
    (files.folder / "thread-writer-locks" / f"{killed}.lock").touch()
    assert {key: each.live for key, each in (await found(edge)).items()} == {held: True, killed: False, closed: False}
    assert list(await found(edge, live_only=True)) == [held]


async def test_a_corrupt_row_or_rollout_hides_no_other(edge, files):
    good, torn, odd = files.add(name="Good"), files.add(), files.add(name=b"\xff\xfe")
    files.rollout(torn).write_bytes(b"\x00{not json")
    assert set(await found(edge)) == {good, torn, odd}


async def test_a_corrupt_index_hides_no_session(edge, files):
    good, torn = files.add(name="Good"), files.add()
    files.close()
    files.index.write_bytes(b"not a database" * 100)
    files.rollout(torn).write_bytes(b"\x00{not json")
    assert (await edge.session(good)).title == "Good"
    findings = await edge.discover(live_only=False)
    assert [(session.session_id, session.title) for session in findings.sessions] == [(good, "Good")]
    assert [str(files.index) in findings.problems[0], torn in findings.problems[1]] == [True, True]


async def test_a_later_pass_shows_what_changed(edge, files, tmp_path):
    (tmp_path / "work").mkdir()
    first = files.add(cwd=str(tmp_path / "work"))
    assert not (await found(edge))[first].problem
    second = files.add()
    assert set(await found(edge)) == {first, second}
    (tmp_path / "work").rmdir()
    assert "is gone" in (await found(edge))[first].problem


async def test_every_generated_session_is_found(edge, tmp_path):
    populate(tmp_path, 60, 0)
    assert {session.title for session in (await found(edge)).values()} == {f"Codex task {n}" for n in range(60)}


async def test_a_caller_is_known_by_its_thread(edge, files):
    thread_id = files.add(name="Root")
    assert (await edge.identify(call_from(thread_id))).session.title == "Root"
    assert (await edge.identify(call_from("child", parent_thread_id=thread_id))).session.session_id == thread_id
    stranger = (await edge.identify(call_from("unlisted", sandbox_mode="read-only"))).session
    assert (stranger.session_id, stranger.live, stranger.cwd) == ("unlisted", True, "/somewhere")
    assert stranger.permissions == "guarded"
    assert await edge.identify(HostCall(client_name="other", meta={"threadId": thread_id})) is None
    with pytest.raises(AxiOwlError, match="threadId"):
        await edge.identify(call_from(None))


async def test_only_a_prompt_that_is_not_ours_counts_as_a_person_speaking(edge, files):
    thread_id = files.add()

    async def after(client_id, hour):
        at = datetime(2027, 1, 2, hour, tzinfo=UTC)
        files.append(thread_id, prompt("hi", client_id, timestamp=at.isoformat()), tool_output("x" * 9000))
        spoke = (await edge.identify(call_from(thread_id))).person_spoke_at
        return spoke and datetime.fromtimestamp(spoke, UTC).hour

    steps = [("axiowl-a", 1), ("typed", 2), ("axiowl-b", 3), ("typed", 4)]
    assert [await after(*step) for step in steps] == [0, 2, 2, 4]


@pytest.mark.parametrize(
    ("line", "proven"),
    [
        (prompt("hi", f"axiowl-{ID}"), True),
        (prompt(f'quoting "client_id":"axiowl-{ID}"', "axiowl-other"), False),
        (tool_output(f"a receipt that names {ID}"), False),
        (record("response_item", {"type": "message", "role": "user", "content": ID}), None),
        (prompt("torn", f"axiowl-{ID}")[:-20], None),
    ],
)
def test_only_our_client_id_proves_that_a_message_entered(files, line, proven):
    thread_id = files.add()
    files.append(thread_id, line)
    assert rollout.entered(files.rollout(thread_id), ID) is proven


TO_SCRIPT = item({"type": "McpToolCall", "id": "exec-1", "server": "axiowl", "result": ID})


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        ([tool_output(ID)], "seen"),
        ([TO_SCRIPT, tool_output("Script completed\nonly the body")], "seen"),
        ([tool_output(f"{ID} …900 tokens truncated… the end")], "deferred"),
        ([tool_output("aborted by user"), event("turn_aborted")], "deferred"),
        ([tool_output("Script running with cell ID 1"), TO_SCRIPT, event("task_complete")], "deferred"),
        ([TO_SCRIPT, event("turn_aborted"), tool_output("Script completed"), event("task_complete")], "deferred"),
    ],
)
async def test_a_returned_message_counts_only_if_the_model_got_it_whole(edge, files, hold, lines, kind):
    thread_id = hold(files.add())
    files.append(thread_id, event("task_started"), prompt("ask", "typed"), *lines)
    assert [report.kind for report in await reports_of(edge.confirm_returned, thread_id)] == [kind]


async def test_recovery_finds_a_message_that_entered(edge, files):
    thread_id = files.add()
    files.append(thread_id, prompt("hi", f"axiowl-{ID}"), tool_output("x" * 100_000))
    assert [report.kind for report in await reports_of(edge.recover, thread_id)] == ["seen"]


async def test_what_cannot_be_delivered_fails_with_the_cause(edge, files):
    causes = {"unknown": "no session", files.add(cwd="/no/such/folder"): "is gone", files.add(): "was not found"}
    for thread_id, cause in causes.items():
        [report] = await reports_of(edge.deliver, thread_id)
        assert (report.kind, cause in report.reason) == ("failed", True), report
