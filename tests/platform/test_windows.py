"""What only Windows has."""

import _winapi
import json
import os
import shutil
import subprocess
import sys
import winreg
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from axiowl.system import win_security
from axiowl.system.hooking import cmd_line, program_above_launchers, program_above_shells, with_variables
from axiowl.system.processes import start_detached
from tests.harness.paper import has_ended
from tests.harness.waiting import wait_for
from tests.providers.antigravity import fixtures as antigravity
from tests.providers.cursor import fixtures as cursor

AWKWARD = ['one\r\ntwo\n"quoted" & echo x > pwned | %PATH% ^ !x! \\', "Zoë 日本語 🦉", ""]


def make_npm_shim(sandbox, script: Path, name: Path) -> None:
    """With npm's own code."""
    node = Path(shutil.which("node"))
    maker = node.parent / "node_modules/npm/node_modules/cmd-shim"
    call = "require(process.argv[1])(process.argv[2], process.argv[3])"
    assert sandbox.spawn([node, "-e", call, maker, script, name]).wait(60) == 0


def test_the_state_folder_and_the_secret_are_for_this_user_alone(paper):
    paper.sandbox.run("service", "start")
    assert paper.sandbox.state == Path(paper.sandbox.env["LOCALAPPDATA"], "AxiOwl")
    for path in paper.sandbox.state, paper.sandbox.state / "runtime" / "endpoint":
        rules = win_security.access_list(str(path))
        allowed = {rule.rpartition(";")[2].rstrip(")") for rule in rules.split("(")[1:]}
        assert allowed and allowed <= {"SY", "LA", win_security.USER}, rules  # LA is this user, if the first admin


def test_the_service_survives_the_job_of_its_starter(paper):
    """Editors and terminals end what they started by closing a job."""
    paper.sandbox.run("service", "stop")
    host = """if True:
        import os, subprocess, sys
        from axiowl.system import win_jobs
        win_jobs.lead_group(os.getpid(), win_jobs.MAY_BE_LEFT | win_jobs.ENDS_WITH_LAST_HANDLE)
        subprocess.run([sys.argv[1], "service", "start"], stdout=subprocess.DEVNULL, check=True)
        sleeper = [sys._base_executable, "-c", "import time; time.sleep(600)"]
        print(subprocess.Popen(sleeper, stdout=subprocess.DEVNULL).pid, flush=True)
        input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    started = paper.sandbox.spawn([sys.executable, "-c", host, paper.sandbox.axiowl], **pipes)
    inside, service = psutil.Process(int(started.stdout.readline())), paper.process()
    started.communicate(b"\n", timeout=60)
    wait_for(lambda: has_ended(inside), "the job to end its processes")
    assert paper.process() == service


def test_a_detached_program_has_a_console_with_no_window(sandbox):
    """So neither it nor a console program that it starts shows one."""
    look = """if True:
        import ctypes
        kernel, user = ctypes.windll.kernel32, ctypes.windll.user32
        print(bool(kernel.GetConsoleCP()), bool(user.IsWindowVisible(kernel.GetConsoleWindow())), flush=True)
    """
    command = [sys.executable, "-c", look]
    with start_detached(command, cwd=str(sandbox.project), env=sandbox.env, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().split() == [b"True", b"False"]


def test_a_program_behind_an_npm_shim_gets_its_arguments_and_input_whole(sandbox):
    node, folder = Path(shutil.which("node")), sandbox.folder("npm (global)")
    script = sandbox.folder("npm (global)/node_modules/tool") / "cli.js"
    script.write_text(
        "#!/usr/bin/env node\n"
        "console.log(JSON.stringify([process.argv.slice(2), require('fs').readFileSync(0, 'utf8')]));\n"
    )
    make_npm_shim(sandbox, script, folder / "tool")
    env = sandbox.environment({"PATH": node.parent})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = start_detached([str(folder / "tool.cmd"), *AWKWARD], cwd=str(sandbox.project), env=env, **pipes)
    assert json.loads(process.communicate(AWKWARD[0].encode(), timeout=60)[0]) == [AWKWARD, AWKWARD[0]]
    assert not list(sandbox.project.iterdir())


def test_any_other_batch_file_gets_plain_words_or_nothing(sandbox):
    batch = sandbox.folder("a folder") / "tool.cmd"
    batch.write_text("@echo %*\n")
    options = {"cwd": str(sandbox.project), "env": sandbox.env, "stdout": subprocess.PIPE}
    assert start_detached([str(batch), "--version"], **options).communicate(timeout=60)[0].strip() == b"--version"
    with pytest.raises(OSError, match="would alter the arguments"):
        start_detached([str(batch), AWKWARD[0]], **options)


def test_a_hook_line_runs_in_cmd_with_its_state_folder_and_takes_utf_8_with_a_mark(paper):
    sandbox, chat = paper.sandbox, "11111111-2222-4333-8444-555555555555"
    sandbox.run("service", "start")
    line = cmd_line(with_variables([str(sandbox.axiowl), "hook", "cursor"], {"AXIOWL_HOME": str(sandbox.state)}))
    with cursor.editor_database(sandbox.home) as database:  # under APPDATA
        cursor.put_header(database, chat, "Chat", "/" + sandbox.project.as_posix())
        cursor.put_data(database, chat, "Chat")
    sent = paper.send("Chat", "Zoë\n日本語 🦉")
    paper.wait_until_waiting(sent, "next turn")
    event = {"hook_event_name": "stop", "conversation_id": chat, "status": "completed", "prompt": "é"}
    env = sandbox.environment({"LOCALAPPDATA": sandbox.tmp, "PYTHONIOENCODING": "cp1252"})
    given = json.dumps(event, ensure_ascii=False).encode("utf-8-sig") + b"\r\n"
    done = subprocess.run(line, shell=True, env=env, input=given, capture_output=True, timeout=60, check=True)
    assert "Zoë\n日本語 🦉" in json.loads(done.stdout)["followup_message"], done.stderr


def test_the_host_of_a_command_is_found_above_its_launchers(paper):
    launcher = psutil.Process(paper.sandbox.popen("send", "--to", "me", "--from", "me", "--stdin").pid)

    def is_python(process):
        with suppress(OSError, psutil.Error, IndexError):  # one that is just starting cannot be read
            return process.cmdline()[0].lower() == sys._base_executable.lower()

    [python] = wait_for(lambda: list(filter(is_python, launcher.children(True))), "Python")
    assert program_above_launchers(python.ppid()) == program_above_shells(python.ppid()) == os.getpid()
    python.kill()


def test_mail_for_claude_waits_by_name(paper):
    paper.sandbox.run("registry", "add-agent", "--name", "Claude", "--provider", "claude_code_cli", "--session", "1")
    paper.wait_until_waiting(paper.send("Claude", "hello"), "inbox on Windows")


def test_a_session_that_may_be_open_is_not_resumed(paper):
    data, session = paper.sandbox.home / ".gemini" / antigravity.TERMINAL, "11111111-2222-4333-8444-666666666666"
    with antigravity.summaries(data) as database:
        antigravity.put_summary(database, session, paper.sandbox.project, "Perhaps open")
    antigravity.store(data, session).write_bytes(b"a store")
    paper.wait_until_waiting(paper.send("Perhaps open", "hello"), "cannot tell whether this session is closed")


def test_the_logon_entry_starts_a_service_whose_edges_work(paper):
    sandbox = paper.sandbox
    sandbox.run("service", "stop")
    own_root = {"AXIOWL_HOME": sandbox.folder("logon")}  # so its entry's name is never that of the real user's
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, r"Software\Microsoft\Windows\CurrentVersion\Run") as key:

        def ours():
            values = (winreg.EnumValue(key, index)[1] for index in range(winreg.QueryInfoKey(key)[1]))
            return [value for value in values if str(sandbox.root) in str(value)]

        try:
            sandbox.run("service", "enable", env=own_root)
            [line] = ours()
        finally:
            sandbox.run("service", "disable", env=own_root)
        assert not ours()
    sandbox.run("service", "stop", env=own_root)
    service = subprocess.Popen(line, env=sandbox.env, creationflags=_winapi.DETACHED_PROCESS)
    try:
        wait_for((own_root["AXIOWL_HOME"] / "runtime" / "endpoint").exists, "the service")
        session = paper.session("At logon")
        sandbox.run("send", "--to", "At logon", "--from", "me", "--body", "hello", env=own_root)
        session.wait_for_bodies(["hello"])
        assert "has stopped" in sandbox.run("service", "stop", env=own_root).stdout
    finally:
        service.kill()
        service.wait(60)
