"""What keeps a service well for weeks: rotation, pruning, and not trusting the wall clock."""

import pytest

from axiowl.core.errors import AxiOwlError
from tests.harness.waiting import wait_for

HOUSEKEEPING = "axiowl.actors.delivery.housekeeping"
YEAR = 365 * 86400


def is_kept(paper, sent):
    try:
        return bool(paper.receipt(sent))
    except AxiOwlError:
        return False


def test_logs_rotate_within_their_limits(paper):
    paper.configure(log_megabytes=0.01, log_files=3)
    last = [paper.send("me", f"number {number}") for number in range(60)][-1]
    assert "provider_write_succeeded" in paper.sandbox.run("trace", last["message_id"]).stdout
    paper.sandbox.run("service", "stop")
    for name in "delivery", "events":
        files = sorted((paper.sandbox.state / "logs").glob(f"{name}.*"))
        assert [each.name for each in files] == [f"{name}.jsonl", f"{name}.jsonl.1", f"{name}.jsonl.2"]
        assert all(each.stat().st_size < 20_000 for each in files)


def test_the_services_own_log_rotates_while_it_runs(paper):
    paper.set_constants("axiowl.actors.runtime", ROUND_SECONDS=0.05)
    paper.set_constants("axiowl.store.logs", ERROR_LOG_BYTES=100)
    paper.send(paper.session("Bob", trouble="raise").id, "poison")
    wait_for((paper.sandbox.state / "logs" / "service.log.1").exists, "service.log to rotate")


@pytest.mark.parametrize("limit", [{"keep_messages_count": 2}, {"keep_messages_days": 1e-9}], ids=["count", "age"])
def test_pruning_spares_unread_and_waiting_mail(paper, limit):
    paper.configure(**limit)
    paper.set_constants(HOUSEKEEPING, LONGEST_TICK_SECONDS=0.05, ALWAYS_KEPT=2)
    busy, idle = paper.session("Busy", busy=True), paper.session("Idle")
    paper.send("me", "unread")
    paper.send(busy.id, "waiting")
    *old, newer, newest = (paper.send(idle.id, f"number {number}", wait="provider") for number in range(6))
    wait_for(lambda: not any(is_kept(paper, sent) for sent in old), "old messages to be pruned")
    assert is_kept(paper, newer)
    assert is_kept(paper, newest)
    assert [letter["body"] for letter in paper.letters()] == ["unread"]
    busy.set(busy=False)
    busy.wait_for_bodies(["waiting"])


def test_a_clock_jump_or_a_sleep_costs_no_mail(paper):
    """To a process, a laptop's sleep is a pause and then a jump of the wall clock."""
    paper.shift_clock(0)
    paper.set_constants(HOUSEKEEPING, LONGEST_TICK_SECONDS=0.01)
    busy, idle, bodies = paper.session("Busy", busy=True), paper.session("Idle"), []
    history = paper.send(idle.id, "history", wait="provider")
    processes = [paper.process(), paper.process("edge:paper")]
    for shift in 0, 5 * YEAR, -5 * YEAR, 0:
        for process in processes:
            process.suspend()
        paper.shift_clock(shift)
        for process in processes:
            process.resume()
        bodies.append(f"at {shift}")
        paper.wait_until_waiting(paper.send("Busy", bodies[-1]), "busy")
        assert paper.send("Idle", "now", wait="provider")["accepted_by_provider"]
        assert all((row["oldest_waiting_seconds"] or 0) >= 0 for row in paper.call("list_agents"))
    busy.set(busy=False)
    busy.wait_for_bodies(bodies)
    assert is_kept(paper, history)
    assert [paper.process(), paper.process("edge:paper")] == processes


def test_a_typo_in_the_settings_is_named(paper):
    paper.configure(max_hop=5)
    error = paper.sandbox.run("status", check=1).stderr
    assert "unknown setting 'max_hop'; did you mean 'max_hops'?" in error
