"""Discovering 5,000 sessions of one provider, some with 100 MB transcripts; then listing them and sending to one."""

import json
import os
import time
from collections import Counter
from importlib import import_module
from pathlib import Path

import tests.providers
from bench.figures import median, options, process, row, timings
from tests.harness.sandbox import Sandbox

PROVIDERS = sorted(path.parent.name for path in Path(tests.providers.__file__).parent.glob("*/fixtures.py"))
SETTLE_SECONDS = 2.5  # the edges read a file again for as long as its time stamp is fresh


def measure(sandbox: Sandbox, provider: str, sessions: int, huge: int, runs: int) -> None:
    import_module(f"tests.providers.{provider}.fixtures").populate(sandbox.home, sessions, huge)
    os.sync()  # or the service's first commit would wait for all of that
    time.sleep(SETTLE_SECONDS)
    sandbox.run("service", "start")

    def discover(new: int) -> float:
        milliseconds, results = timed_json(sandbox, "discover", provider)
        found = [sum(result[key] for result in results) for key in ("sessions", "new")]
        assert found == [sessions, new], results
        return milliseconds

    def show(measure: str, milliseconds: float, target: int) -> None:
        row(f"{provider}: {measure}", f"{milliseconds:,.0f} ms", f"{target:,} ms", milliseconds <= target)

    show(f"`discover`, {sessions:,} sessions, the first time", discover(new=sessions), 2000)
    show("`discover` again", median(discover(new=0) for _ in range(runs)), 100)

    [listing] = timings(runs, process(sandbox, sandbox.axiowl, "list", "agents"), warm_up=1)
    show("`list agents`", median(listing), 300)

    agents = sandbox.json("list", "agents")
    names = Counter(agent["display_name"] for agent in agents)
    targets = [agent for agent in agents if names[agent["display_name"]] == 1 and not agent["live"]]

    def send(target: dict) -> float:
        time.sleep(0.25)  # longer than the service trusts a name without asking
        command = ("send", "--from", "me", "--to", target["display_name"], "--body", "hello", "--if-closed", "wait")
        milliseconds, receipt = timed_json(sandbox, *command)
        assert receipt["accepted_by_axiowl"], receipt
        assert receipt["provider"] == target["provider"], receipt
        return milliseconds

    show("`send` by name to a closed one", median(map(send, targets[:runs])), 150)


def timed_json(sandbox: Sandbox, *command: str) -> tuple[float, dict | list]:
    start = time.perf_counter()
    output = sandbox.run(*command, "--json").stdout
    return (time.perf_counter() - start) * 1000, json.loads(output)


def main() -> None:
    chosen = options(__doc__, providers=PROVIDERS, runs=11, sessions=5000, huge=4)
    for provider in chosen.providers:
        with Sandbox(chosen.axiowl) as sandbox:
            measure(sandbox, provider, chosen.sessions, chosen.huge, chosen.runs)


if __name__ == "__main__":
    main()
