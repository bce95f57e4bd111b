"""Trouble with the disk gives a clear error, and never a receipt for a message that was not stored."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import anyio
import psutil
import pytest

from axiowl.core.errors import StoreError
from axiowl.store.database import open_for_writing
from axiowl.store.logs import records
from axiowl.store.migrations import MIGRATIONS
from axiowl.store.writer import Writer
from tests.harness.waiting import wait_for

SEND = "send", "--to", "me", "--from", "me", "--body"


@pytest.fixture
def store(sandbox):
    """Holds one message, and no service has it open."""
    sandbox.run(*SEND, "kept")
    sandbox.run("service", "stop")
    return sandbox.state / "store.sqlite3"


def assert_refused(done, *words):
    output = done.stdout + done.stderr
    assert done.returncode == 1, output
    assert "Traceback" not in output
    assert "accepted by AxiOwl" not in output
    for word in words:
        assert word in output


def execute(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux can limit another process's writes")
def test_a_full_disk_refuses_new_mail_and_keeps_the_old(paper):
    sandbox, session = paper.sandbox, paper.session("Bob", busy=True)
    paper.wait_until_waiting(paper.send("Bob", "stored before"), "busy")
    service = paper.process()
    service.rlimit(psutil.RLIMIT_FSIZE, (1, psutil.RLIM_INFINITY))
    for target in "me", "Bob":
        words = "send", "--to", target, "--from", "me", "--idempotency-key", target, "--body", "no room"
        assert_refused(sandbox.run(*words, check=False), "Message not accepted: cannot use the store", "space")
    assert "Problem: cannot use the store" in sandbox.run("status", check=1).stdout
    session.set(busy=False)

    service.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
    sandbox.run(*words[:-1], "room again", "--wait", "provider")
    assert session.bodies() == ["stored before", "room again"]
    assert paper.letters() == []
    wait_for(lambda: sandbox.run("status", check=False).returncode == 0, "`status` to be well")
    assert paper.process() == service


def test_a_disk_that_is_full_from_the_start(sandbox, store):
    command = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", sandbox.axiowl, *SEND, "refused"]
    assert_refused(subprocess.run(command, env=sandbox.env, capture_output=True, text=True), "space")
    assert [letter["body"] for letter in sandbox.json("inbox")] == ["kept"]


@pytest.mark.parametrize("name", ["store.sqlite3", ".", "runtime"])
def test_a_read_only_store_or_folder(sandbox, store, name):
    # Root writes anywhere until it gives that power up.
    as_anyone = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    if as_anyone and (not shutil.which("setpriv") or subprocess.run([*as_anyone, "true"]).returncode):
        pytest.skip("root cannot be kept from writing here: setpriv is missing or not allowed")
    (path := sandbox.state / name).chmod(0o500)
    command = [*as_anyone, sandbox.axiowl, *SEND, "refused"]
    assert_refused(subprocess.run(command, env=sandbox.env, capture_output=True, text=True), "writable")
    path.chmod(0o700)
    assert [letter["body"] for letter in sandbox.json("inbox")] == ["kept"]


@pytest.mark.parametrize("kept_bytes", [0, 4096])
def test_a_damaged_store_is_named_and_left_alone(sandbox, store, kept_bytes):
    whole = store.read_bytes()
    store.write_bytes(damaged := whole[:kept_bytes].ljust(len(whole), b"\xa5"))
    assert_refused(sandbox.run(*SEND, "refused", check=False), str(store), "damaged")
    assert store.read_bytes() == damaged


def test_a_body_that_changed_on_disk_is_never_delivered(paper):
    session = paper.session("Bob", busy=True)
    paper.wait_until_waiting(sent := paper.send("Bob", "pay 10"), "busy")
    paper.sandbox.run("service", "stop")
    execute(paper.sandbox.state / "store.sqlite3", "UPDATE bodies SET body = 'pay 90'")
    session.set(busy=False)
    assert "damaged" in paper.receipt(sent, "settled")["error"]
    assert session.bodies() == []


def test_a_store_deleted_under_the_service(sandbox):
    sandbox.run("service", "start")
    (sandbox.state / "store.sqlite3").unlink()
    assert_refused(sandbox.run(*SEND, "refused", check=False), "moved or deleted", "axiowl service stop")
    sandbox.run("service", "stop")
    sandbox.run(*SEND, "accepted")
    assert [letter["body"] for letter in sandbox.json("inbox")] == ["accepted"]


def test_a_newer_format_is_refused_and_left_alone(sandbox, store):
    execute(store, f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
    before = store.read_bytes()
    assert_refused(sandbox.run(*SEND, "refused", check=False), f"format {len(MIGRATIONS) + 1}", "upgrade AxiOwl")
    assert store.read_bytes() == before


def test_a_store_of_format_1_opens_whole(paper):
    paper.configure()
    with closing(sqlite3.connect(paper.sandbox.state / "store.sqlite3")) as store:
        store.executescript(Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
    rows = {row["display_name"]: row for row in paper.call("list_agents", include_all=True, refresh=False)}
    assert rows.keys() == {"me", "Zoë", "Off", "Far"}
    assert (rows["Zoë"]["aliases"], rows["Zoë"]["waiting"], rows["Off"]["enabled"]) == (["z", "Old"], 1, False)
    assert (rows["Far"]["node_id"], rows["Far"]["waiting"]) == ("away", 1)
    assert [(node["node_id"], node["exposes"]) for node in paper.call("list_nodes")] == [("away", ["Zoë", "me"])]
    (question,) = paper.sandbox.json("inbox", "Old")
    assert (question["body"], question["run_id"]) == ("one\r\n'二'", "r1")
    assert paper.receipt(question)["replied"]
    assert paper.send("Zoë", "one\r\n'二'", idempotency_key="k")["message_id"] == question["message_id"]
    assert paper.sandbox.json("inbox") == []
    assert [letter["body"] for letter in paper.sandbox.json("inbox", "--all")] == ["the answer"]


def test_a_damaged_agent_is_named(sandbox, store):
    execute(store, "UPDATE agents SET fields = '[1'")
    assert_refused(sandbox.run(*SEND, "refused", check=False), str(store), "damaged")


def test_a_migration_is_whole_or_not_at_all(store):
    step = "ALTER TABLE bodies ADD COLUMN later INT DEFAULT 7"
    with pytest.raises(StoreError):
        open_for_writing(str(store), (*MIGRATIONS, f"{step}; DROP TABLE no_such_table"))
    assert execute(store, "PRAGMA user_version") == [(len(MIGRATIONS),)]
    assert execute(store, "SELECT * FROM bodies") == [(1, "kept")]
    for _ in range(2):
        open_for_writing(str(store), (*MIGRATIONS, step)).close()
    assert execute(store, "PRAGMA user_version") == [(len(MIGRATIONS) + 1,)]
    assert execute(store, "SELECT * FROM bodies") == [(1, "kept", 7)]


def test_a_torn_log_line_costs_only_itself(sandbox, store):
    log = sandbox.state / "logs" / "delivery.jsonl"
    whole = len(log.read_bytes().splitlines())
    with log.open("ab") as file:
        file.write(b'{"created_at": "2001-01-01", "detail": "\xe2\x82')
    sent = sandbox.json(*SEND, "after")
    assert "provider_write_succeeded" in sandbox.run("trace", sent["message_id"]).stdout
    assert len(list(records(iter(log.read_bytes().splitlines())))) == 2 * whole


@pytest.mark.anyio
async def test_one_unfit_write_fails_alone(tmp_path):
    path, errors = str(tmp_path / "store"), []
    with closing(Writer(path, on_bug=errors.append)) as writer:
        for values in (1, "first"), (2**64, "too large"), (3, "\ud800"), (1, "taken"), (5, "last"):
            writer.write([("INSERT INTO bodies VALUES (?, ?)", values)], errors.append)
        with anyio.fail_after(60):
            await writer.flush()
    assert sorted(type(error).__name__ for error in errors) == ["NoneType"] * 2 + ["StoreError"] * 3
    assert execute(path, "SELECT * FROM bodies") == [(1, "first"), (5, "last")]
