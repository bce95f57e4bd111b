"""The edge and the installer on OpenCode's files alone."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import HostCall, Place
from axiowl.providers.installer import Setup
from axiowl.providers.opencode.database import Database, Fate
from axiowl.providers.opencode.edge import EDGE
from axiowl.providers.opencode.install import INSTALLER, PLACEHOLDER
from axiowl.providers.opencode.presence import Presence
from axiowl.system.paths import Layout
from tests.providers.bridged import ID, TEXT, make_edge, reports_of
from tests.providers.opencode.fixtures import Records, populate

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def records(tmp_path):
    with closing(Records(tmp_path)) as records:
        yield records


@pytest.fixture
async def edge(tmp_path, monkeypatch):
    monkeypatch.setattr("axiowl.providers.opencode.watch._LOST_SECONDS", 0)
    monkeypatch.setattr("axiowl.providers.opencode.edge._CONNECT_SECONDS", 0)
    # The machine's own processes are no part of these tests.
    monkeypatch.setattr("axiowl.providers.opencode.edge.processes_using", lambda _: set())
    return make_edge(EDGE, tmp_path)


async def test_discovery_gives_titles_and_one_damaged_row_hides_no_other(edge, records):
    named, untitled = records.session("Reviewer"), records.session("New session - 2027-01-02T10:00:00.000Z")
    moved, damaged = records.session("Moved", directory="/no/such/folder"), records.session()
    records.connection.execute("UPDATE session SET title = CAST(x'41ff' AS text) WHERE id = ?", [damaged])
    records.session(parent_id=named)
    records.session(time_archived=1)
    sessions = (await edge.discover(False)).sessions
    titles = {named: "Reviewer", untitled: "", moved: "Moved", damaged: "A\ufffd"}
    assert {session.session_id: session.title for session in sessions} == titles
    assert [session.session_id for session in sessions if "is gone" in session.problem] == [moved]
    assert not (await edge.discover(True)).sessions


async def test_a_missing_database_is_empty_and_a_damaged_one_is_named(edge, tmp_path):
    assert not (await edge.discover(False)).sessions
    populate(tmp_path, 3, 0)
    assert len((await edge.discover(False)).sessions) == 3
    edge.database.path.write_bytes(b"not a database" * 100)
    with pytest.raises(AxiOwlError, match=r"opencode\.db cannot be read"):
        await edge.discover(False)
    assert [report.kind for report in await reports_of(edge.deliver, "ses_1")] == ["deferred"]


def test_a_resume_keeps_the_agent_and_model_of_the_last_prompt(records):
    session_id, database = records.session(agent="build"), Database(records.path)
    assert database.manner(session_id).as_options() == ["--agent=build"]
    records.answer(session_id, records.prompt(session_id, "look only", agent="plan"))
    assert database.manner(session_id).as_options() == ["--agent=plan", "--model=mock/m"]
    assert database.manner("ses_other") is None


def test_only_a_models_answer_to_the_prompt_or_a_later_one_shows_that_it_was_seen(records):
    session_id, database = records.session(), Database(records.path)
    earlier, ours = records.prompt(session_id, "work"), records.prompt(session_id, TEXT)
    records.answer(session_id, earlier)
    assert database.fate(session_id, ours) == Fate(is_answered=False, is_tried=False, is_last=True)
    shell = records.prompt(session_id, "!ls", synthetic=True)
    records.message(session_id, {"type": "tool"}, role="assistant", parentID=shell)
    assert not database.fate(session_id, ours).is_answered
    records.answer(session_id, records.prompt(session_id, "more"))
    assert database.fate(session_id, ours).is_answered


@pytest.mark.parametrize(("text", "kind"), [(TEXT, "seen"), (f"what became of {ID}?", "deferred")], ids=["ours", "id"])
async def test_recovery_trusts_only_the_prompt_itself(edge, records, text, kind):
    session_id = records.session()
    records.answer(session_id, records.prompt(session_id, text), {"type": "text", "text": TEXT})
    records.connection.execute("INSERT INTO message VALUES ('msg_damaged', ?, 9999999, '{')", [session_id])
    assert [report.kind for report in await reports_of(edge.recover, session_id)] == [kind]


@pytest.mark.parametrize(("field", "kind"), [("output", "seen"), ("error", "deferred")])
async def test_a_returned_message_is_proven_or_sent_again(edge, records, field, kind):
    session_id = records.session()
    records.answer(session_id, records.prompt(session_id, "ask"), {"type": "tool", "state": {field: ID}})
    assert [report.kind for report in await reports_of(edge.confirm_returned, session_id)] == [kind]


def test_a_subagent_is_its_root_and_only_a_person_counts_as_speaking(records):
    root, database = records.session(), Database(records.path)
    records.prompt(root, "typed")
    records.prompt(root, TEXT)
    records.prompt(root, "continue", synthetic=True)
    assert database.person_spoke_at(root) == 2
    assert database.root_of(records.session(parent_id=records.session(parent_id=root))) == root


async def test_a_call_that_no_plugin_vouches_for_is_refused(edge, records):
    session_id = records.session()
    for stamps in ({}, {"_axiowl": session_id}, {"_axiowl": {"a": 1}}, {"_session": session_id}):
        with pytest.raises(AxiOwlError, match="did not vouch"):
            await edge.identify(HostCall("opencode", stamps=stamps))


def plugin(pid, kind, *sessions, **details):
    return SimpleNamespace(pid=pid, sessions=sessions, details={"kind": kind, "directory": "/here", **details})


@pytest.mark.parametrize(
    ("plugins", "pid", "live"),
    [
        ([plugin(1, "window", "s"), plugin(2, "window"), plugin(2, "screen", "s")], 2, True),
        ([plugin(1, "window", "s", busy=["s"]), plugin(2, "window"), plugin(2, "screen", "s")], 1, True),
        ([plugin(1, "window", "s"), plugin(1, "screen")], 1, False),
        ([plugin(1, "server"), plugin(2, "screen", "s")], 1, True),
        ([plugin(1, "window", "s"), plugin(2, "server"), plugin(3, "screen", "s")], 2, True),
        ([plugin(1, "window"), plugin(1, "screen", "t"), plugin(2, "server", directory="/there")], None, False),
    ],
    ids=["shown", "busy elsewhere", "left", "attached", "attached after a window left it", "closed"],
)
def test_a_prompt_goes_to_the_process_that_has_the_session(plugins, pid, live):
    presence = Presence(plugins)
    worker = presence.worker_for("s", "/here")
    assert (worker and worker.pid, "s" in presence.live_ids()) == (pid, live)


@pytest.mark.parametrize(
    ("own_file", "lock"), [("notes.md", PLACEHOLDER), ("package-lock.json", "own"), ("tools/a.ts", None)], ids=range(3)
)
def test_the_placeholder_never_stands_in_for_packages_that_the_user_has_or_needs(tmp_path, own_file, lock):
    config = tmp_path / ".config" / "opencode"
    (config / own_file).parent.mkdir(parents=True)
    (config / own_file).write_text("own")
    before = set(config.rglob("*"))
    installer = INSTALLER(Setup(Layout(str(tmp_path)), Place(env={"HOME": str(tmp_path)}), "axiowl", {}))
    installer.after_install(True)
    assert next((path.read_text() for path in config.glob("package-lock.json")), None) == lock
    installer.after_uninstall(True)
    assert set(config.rglob("*")) == before
