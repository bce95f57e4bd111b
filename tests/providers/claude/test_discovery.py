"""Discovery and identity, on files."""

import os

import pytest

from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import HostCall
from tests.providers.claude.fixtures import (
    ai_title,
    answer,
    append,
    custom_title,
    lines,
    populate,
    prompt,
    write_record,
    write_transcript,
)

pytestmark = pytest.mark.anyio


@pytest.fixture
def cwd(sandbox):
    return sandbox.project


async def found(edge, live_only=False):
    return {session.session_id: session for session in (await edge.discover(live_only)).sessions}


async def test_nothing_is_found_where_claude_has_never_run(edge):
    findings = await edge.discover(False)
    assert (findings.sessions, findings.problems) == ([], ())


async def test_the_last_name_that_a_person_gave_wins(edge, config, cwd):
    path = write_transcript(config, cwd, prompt(cwd))
    titles = [(await found(edge))[path.stem].title]
    for row in (ai_title("Made up"), custom_title('Zoë "1"'), ai_title("Made up again"), custom_title("Two")):
        append(path, row, answer(cwd))
        titles.append((await found(edge))[path.stem].title)
    assert titles == ["", "Made up", 'Zoë "1"', 'Zoë "1"', "Two"]


async def test_a_title_is_found_behind_large_rows_and_not_inside_them(edge, config, cwd):
    quoting = {"type": "user", "toolUseResult": custom_title("Quoted")}
    path = write_transcript(config, cwd, prompt(cwd, "x" * 300_000), custom_title("Own"), answer(cwd, 2**21), quoting)
    session = (await found(edge))[path.stem]
    assert (session.title, session.cwd, session.live) == ("Own", str(cwd), False)


async def test_a_row_that_was_half_written_is_read_once_it_is_whole(edge, config, cwd):
    path, row = write_transcript(config, cwd, prompt(cwd)), lines(custom_title("Late"))
    for part, title in ((row[:-5], ""), (row[-5:], "Late")):
        with path.open("ab") as file:
            file.write(part)
        assert (await found(edge))[path.stem].title == title


async def test_a_session_belongs_to_the_folder_it_began_in(edge, config, cwd):
    path = write_transcript(config, cwd, prompt(cwd), prompt(cwd / "after-cd"))
    assert (await edge.session(path.stem)).cwd == str(cwd)


async def test_a_vanished_folder_is_a_problem_until_it_is_back(edge, config, cwd):
    path = write_transcript(config, cwd / "gone", prompt(cwd / "gone"))
    assert f"{cwd}/gone is gone" in (await found(edge))[path.stem].problem
    (cwd / "gone").mkdir()
    assert not (await found(edge))[path.stem].problem


async def test_corrupt_files_hide_no_other(edge, config, cwd, new_process):
    good = write_transcript(config, cwd, prompt(cwd))
    write_transcript(config, cwd)  # no conversation yet
    write_transcript(config, cwd, prompt(cwd), session_id="agent-a1b2")
    (good.parent / "binary.jsonl").write_bytes(b"\xff\x00{[\n" * 50)
    (good.parent / "folder.jsonl").mkdir()
    (good.parent / "empty.jsonl").touch()
    (config / "projects" / "stray").touch()
    record = write_record(config, new_process().pid, "open", cwd)
    record.with_name("7.json").write_bytes(b'{"pid": "\xff')
    record.with_name("8.json").write_text('{"pid": 8, "sessionId": "../../x"}')
    findings = await edge.discover(False)
    assert {session.session_id for session in findings.sessions} == {good.stem, "open"}
    named = sorted(os.path.basename(problem.split()[0]) for problem in findings.problems)
    assert named == ["7.json", "8.json", "binary.jsonl", "folder.jsonl"]


async def test_a_record_is_live_only_while_its_own_process_runs(edge, config, cwd, new_process):
    running, killed, reused = new_process(), new_process(), new_process()
    write_record(config, running.pid, "running", cwd)
    write_record(config, killed.pid, "killed", cwd)
    write_record(config, reused.pid, "reused", cwd, procStart="1")
    killed.kill()
    killed.wait()
    assert list(await found(edge, live_only=True)) == ["running"]


async def test_a_record_that_is_being_rewritten_stays_live(edge, config, cwd, new_process):
    record = write_record(config, new_process().pid, "open", cwd)
    before = await found(edge, live_only=True)
    record.write_text("")
    assert await found(edge, live_only=True) == before != {}


async def test_permissions_follow_the_last_prompt(edge, config, cwd, new_process):
    write_record(config, new_process().pid, "open", cwd)
    shown = [(await edge.session("open")).permissions]
    path = write_transcript(config, cwd, session_id="open")
    for mode in ("plan", "bypassPermissions", "acceptEdits"):
        append(path, prompt(cwd, mode=mode), answer(cwd, 100_000))
        shown.append((await edge.session("open")).permissions)
    assert shown == ["", "guarded", "unrestricted", "guarded"]


async def test_a_session_resumed_without_approvals_shows_it_before_any_prompt(edge, config, cwd, new_process):
    path = write_transcript(config, cwd, prompt(cwd))
    write_record(config, new_process("--dangerously-skip-permissions").pid, path.stem, cwd)
    assert (await edge.session(path.stem)).permissions == "unrestricted"


async def test_the_generator_makes_what_discovery_finds(edge, sandbox):
    populate(sandbox.home, 6, huge=0)
    titles = sorted(session.title for session in (await found(edge)).values())
    assert titles == ["", "", "Session 1", "Session 4", "Task 0", "Task 3"]


async def test_the_caller_is_the_session_that_the_process_has_now(edge, config, cwd, new_process):
    pid = new_process().pid
    call = HostCall("claude-code", env={"CLAUDE_CODE_SESSION_ID": "first"}, parent_pid=pid)
    for session_id, prompted_at in (("first", 5000), ("after-clear", 7000)):
        write_record(config, pid, session_id, cwd, promptedAt=prompted_at)
        caller = await edge.identify(call)
        assert (caller.session.session_id, caller.person_spoke_at) == (session_id, prompted_at / 1000)


async def test_a_prompt_from_an_editor_counts_as_a_person_and_a_peers_message_does_not(edge, config, cwd, new_process):
    rows = [
        prompt(cwd) | {"promptSource": source, "timestamp": f"1970-01-01T00:00:0{second}.000Z"}
        for source, second in (("sdk", 5), ("system", 9))
    ]
    pid = new_process().pid
    write_record(config, pid, write_transcript(config, cwd, *rows).stem, cwd)
    assert (await edge.identify(HostCall("claude-code", parent_pid=pid))).person_spoke_at == 5


async def test_a_caller_behind_a_launcher_is_the_nearest_ancestor(edge, config, cwd, new_process):
    write_record(config, os.getpid(), "near", cwd)
    write_record(config, os.getppid(), "far", cwd, messagingSocketPath="far.sock")
    call = HostCall("claude-code", env={"CLAUDE_CODE_MESSAGING_SOCKET": "far.sock"}, parent_pid=new_process().pid)
    assert (await edge.identify(call)).session.session_id == "near"


async def test_a_detached_caller_is_known_by_its_inbox_or_not_at_all(edge, config, cwd, new_process):
    write_record(config, new_process().pid, "open", cwd, messagingSocketPath="its.sock")
    call = HostCall("claude-code", env={"CLAUDE_CODE_MESSAGING_SOCKET": "its.sock"})
    assert (await edge.identify(call)).session.session_id == "open"
    with pytest.raises(AxiOwlError, match="calling session is unknown"):
        await edge.identify(HostCall("claude-code", env={"CLAUDE_CODE_SESSION_ID": "open"}))


async def test_a_callers_own_config_folder_is_remembered(open_edge, sandbox, cwd, new_process):
    other, pid = sandbox.folder("other"), new_process().pid
    write_record(other, pid, "apart", cwd)
    async with open_edge() as edge:
        assert not await found(edge)
        await edge.identify(HostCall("claude-code", env={"CLAUDE_CONFIG_DIR": str(other)}, parent_pid=pid))
    async with open_edge() as edge:
        assert list(await found(edge)) == ["apart"]
