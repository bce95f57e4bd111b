"""The platform layer's own promises."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from axiowl.store.logs import Log, with_rotated
from axiowl.system.files import open_private, remove_file, replace_file
from axiowl.system.liveness import birth_of, is_running
from axiowl.system.locks import is_locked, try_lock
from axiowl.system.process_table import entry_of, lineage
from axiowl.system.processes import end_group, own_group, start_detached
from tests.harness.paper import has_ended
from tests.harness.sandbox import IS_WINDOWS
from tests.harness.waiting import wait_for

SLEEP = "import os, time; print(os.getpid(), flush=True); time.sleep(600)"
# Prints its own pid, its child's, and that of a process that it detached.
FAMILY = f"""
import os, subprocess, sys, time
from axiowl.system.processes import end_group_when_input_closes, start_detached
if "edge" in sys.argv:
    end_group_when_input_closes()
command = [sys.executable, "-c", {SLEEP!r}]
child = subprocess.Popen(command, stdout=subprocess.PIPE)
turn = start_detached(command, cwd=".", env=os.environ, stdout=subprocess.PIPE)
print(os.getpid(), int(child.stdout.readline()), int(turn.stdout.readline()), flush=True)
time.sleep(600)
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def printed_processes(process):
    return [psutil.Process(int(pid)) for pid in process.stdout.readline().split()]


@pytest.mark.parametrize("how", ["its parent goes", "its group is ended"])
def test_an_edge_ends_with_its_children_but_not_with_its_headless_turns(sandbox, how):
    started = sandbox.spawn([sys.executable, "-c", FAMILY, "edge"], **PIPES, **own_group())
    edge, child, turn = printed_processes(started)
    if how == "its parent goes":
        started.stdin.close()
    else:
        end_group(started.pid)
    wait_for(lambda: has_ended(edge) and has_ended(child), "the edge and its child to end")
    assert not has_ended(turn)


def test_ending_a_headless_turn_ends_its_children_but_not_a_service_that_it_started(sandbox):
    command = [sys.executable, "-c", FAMILY]
    with start_detached(command, cwd=str(sandbox.project), env=sandbox.env, stdout=subprocess.PIPE) as started:
        turn, child, service = printed_processes(started)
        end_group(started.pid)
    wait_for(lambda: has_ended(turn) and has_ended(child), "the turn and its child to end")
    assert not has_ended(service)


def test_a_lock_ends_with_its_holder_whose_liveness_is_known(sandbox):
    path = str(sandbox.home / "lock")
    Path(path).write_bytes(b"who holds it")
    hold = f"import sys; from axiowl.system.locks import try_lock; assert try_lock(sys.argv[1]); {SLEEP}"
    [holder] = printed_processes(sandbox.spawn([sys.executable, "-c", hold, path], **PIPES))
    birth = birth_of(holder.pid)
    assert is_locked(path) and try_lock(path) is None
    assert Path(path).read_bytes() == b"who holds it"
    assert is_running(holder.pid, birth) and not is_running(holder.pid, "0.00")
    assert os.getpid() in lineage(holder.pid)
    holder.kill()
    wait_for(lambda: not is_locked(path) and not is_running(holder.pid, birth), "the lock and its holder to go")
    assert entry_of(holder.pid) is None
    os.close(try_lock(path))
    assert not is_locked(path)


def test_a_stop_signal_stops_the_service_in_good_order(sandbox):
    # Windows sends signals only through a shared console, so there the process raises its own.
    run = f"""if True:
        import signal, sys, threading
        from axiowl.cli.main import main
        number = {int(signal.SIGBREAK if IS_WINDOWS else signal.SIGTERM)}
        threading.Thread(target=lambda: (input(), signal.raise_signal(number)), daemon=True).start()
        sys.argv[1:] = ["service", "run"]
        sys.exit(main())
    """
    service = sandbox.spawn([sys.executable, "-c", run], **PIPES)
    assert b"is running" in service.stdout.readline()
    service.communicate(b"\n", timeout=60)
    assert service.returncode == 0
    assert sandbox.records("events", event_type="service_stopping")


def test_descriptors_are_binary(tmp_path):
    descriptor = open_private(str(tmp_path / "file"), os.O_WRONLY | os.O_CREAT)
    os.write(descriptor, b"a\n\x1a\r\n")
    os.close(descriptor)
    assert (tmp_path / "file").read_bytes() == b"a\n\x1a\r\n"


def test_a_file_that_a_reader_holds_is_replaced_and_removed(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(b"a longer, older content")
    with path.open("rb"):
        replace_file(str(path), b"new")
        assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("file", b"new")]
        remove_file(str(path))
        assert not path.exists() or path.read_bytes() == b""


@pytest.mark.parametrize("held", ["log", "log.1", "log.2"])
def test_a_log_that_a_reader_holds_is_rotated(tmp_path, held):
    log = Log(str(tmp_path / "log"), max_bytes=2, files=3)
    for line in b"1\n", b"2\n", b"3\n":
        log.append(line)
    with (tmp_path / held).open("rb"):
        log.append(b"4\n")
    log.close()
    assert [path.read_bytes() for path in with_rotated(str(tmp_path / "log"))] == [b"2\n", b"3\n", b"4\n"]


def test_a_long_state_path_works_though_a_socket_path_is_short(sandbox):
    far = {"AXIOWL_HOME": sandbox.home / ("Zoë 日本語 " + "x" * 100), "TMPDIR": sandbox.folder("t" * 90)}
    try:
        address = sandbox.json("service", "start", env=far)["endpoint"]
        assert len(address.removeprefix("ipc://").encode()) < 104  # macOS counts the final NUL
        assert sandbox.json("send", "--to", "me", "--from", "me", "--body", "hi", env=far)["accepted_by_axiowl"]
    finally:
        sandbox.run("service", "stop", env=far)
