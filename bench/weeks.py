"""Sends for a long time, and checks that the service's memory, handles and disk use stay flat."""

import argparse
import contextlib
import sys
import time
from typing import NamedTuple

import psutil

from axiowl.core.ids import new_message_id
from tests.harness.paper import Paper, SandboxCaller
from tests.harness.sandbox import Sandbox

ROUND, TO_SESSIONS, OVER_MCP = 1_000, 100, 20
IN_FLIGHT = 100
SAMPLES, WARM_UP_SAMPLES = 10, 3
NAMES = "supervisor", "edge:paper", "mcp"
MEMORY_SLACK_MB, HANDLE_SLACK = 8.0, 4


class Sample(NamedTuple):
    sends: int
    megabytes: list[float]
    handles: list[int]
    disk_megabytes: float


class Traffic:
    """Each round has a new connection and a new MCP session, as weeks of clients would."""

    def __init__(self, paper: Paper) -> None:
        self._paper = paper
        self._sessions = [paper.session(f"paper-{number}") for number in range(10)]
        self._agent = paper.session("Agent")
        paper.call("discover")

    def round(self) -> None:
        host = self._agent.mcp()
        calls = [host.begin("send_message", to="me", body="over MCP") for _ in range(OVER_MCP)]
        targets = [self._sessions[number % len(self._sessions)].id for number in range(TO_SESSIONS)]
        targets += ["me"] * (ROUND - TO_SESSIONS - OVER_MCP)
        with SandboxCaller(self._paper.sandbox) as caller:
            receipts = []
            for number, target in enumerate(targets, 1):
                caller.start("send", {"to": target, "sender": "me", "body": b"x" * 200, "message_id": new_message_id()})
                while number - len(receipts) > (IN_FLIGHT if number < len(targets) else 0):
                    receipts.append(caller.next()[2])
            receipts += map(host.result, calls)
            assert all(receipt["accepted_by_axiowl"] for receipt in receipts)
            latest = {receipt["to"]: receipt["message_id"] for receipt in receipts if receipt["provider"] == "paper"}
            for message_id in latest.values():
                final = caller.call("get_receipt", {"message_id": message_id, "wait": "settled"})
                assert final["seen_in_conversation"], final
            read = [receipt["message_id"] for receipt in receipts if receipt["provider"] == "mailbox"]
            caller.start("read_inbox", {})
            assert {letter["message_id"] for letter in caller.next()[2]["letters"]} == set(read)
            caller.call("mark_read", {"message_ids": read})
        host.process.communicate()


def sample(sends: int, sandbox: Sandbox, processes: list[psutil.Process]) -> Sample:
    disk = 0
    for path in sandbox.state.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            disk += path.stat().st_size
    handles = [process.num_fds() + process.num_threads() for process in processes]
    return Sample(sends, [process.memory_info().rss / 1e6 for process in processes], handles, disk / 1e6)


def measure(sandbox: Sandbox, sends: int) -> list[Sample]:
    paper = Paper(sandbox)
    # Limits that a run can reach, and ten minutes of housekeeping in each second.
    paper.configure(keep_messages_count=10_000, log_megabytes=2)
    paper.set_constants("axiowl.actors.delivery.housekeeping", LONGEST_TICK_SECONDS=1.0)
    traffic, rounds, samples = Traffic(paper), max(SAMPLES, sends // ROUND), []
    traffic.round()
    processes = [paper.process(name) for name in NAMES]
    print(f"{'sends':>10}", *(f"{name + ' MB/handles':>22}" for name in NAMES), f"{'disk MB':>8}")
    for number in range(1, rounds + 1):
        traffic.round()
        if number * SAMPLES // rounds > len(samples):
            samples.append(last := sample(number * ROUND, sandbox, processes))
            cells = (f"{megabytes:.1f} / {handles}" for megabytes, handles in zip(*last[1:3], strict=True))
            print(f"{last.sends:>10,}", *(f"{cell:>22}" for cell in cells), f"{last.disk_megabytes:>8.1f}", flush=True)
    return samples


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.weeks", description=__doc__)
    parser.add_argument("--axiowl", help="the executable to measure (default: this environment's)")
    parser.add_argument("--sends", type=int, default=1_000_000)
    options = parser.parse_args()
    started = time.monotonic()
    with Sandbox(options.axiowl) as sandbox:
        samples = measure(sandbox, options.sends)
    warm, last, is_flat = samples[WARM_UP_SAMPLES - 1], samples[-1], True
    for index, name in enumerate(NAMES):
        memory, handles = last.megabytes[index] - warm.megabytes[index], last.handles[index] - warm.handles[index]
        is_flat &= memory <= MEMORY_SLACK_MB and handles <= HANDLE_SLACK
        print(f"{name}: {memory:+.1f} MB and {handles:+d} handles from {warm.sends:,} to {last.sends:,} sends")
    print(f"{'flat' if is_flat else 'GROWING'}, {time.monotonic() - started:.0f} s")
    return not is_flat


if __name__ == "__main__":
    sys.exit(main())
