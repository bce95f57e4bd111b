"""What AxiOwl's processes cost to start and to keep."""

import time

import psutil

from bench.figures import interleaved, median, options, process, ratio, row, timed, timings
from tests.harness.mcp_lines import LineHost
from tests.harness.sandbox import Sandbox

SESSIONS = 20
MB = 1e6


def starting(sandbox: Sandbox, runs: int) -> None:
    axiowl, send = sandbox.axiowl, ("send", "--to", "me", "--from", "me", "--body", "hello")
    (sandbox.home / ".cursor").mkdir()
    event = b'{"hook_event_name": "postToolUse", "conversation_id": "c1", "cursor_version": "3", "tool_name": "Shell"}'
    commands = {
        "the `axiowl send` process": process(sandbox, axiowl, *send),
        "the same with `--json`": process(sandbox, axiowl, *send, "--json"),
        "a hook": process(sandbox, axiowl, "hook", "cursor", stdin=event),
    }
    bare, *results = timings(runs, process(sandbox, axiowl.with_name("python"), "-c", "pass"), *commands.values())
    for name, samples in zip(commands, results, strict=True):
        value, text = ratio(samples, bare)
        row(name, f"{median(samples):.1f} ms; `python -c pass` {median(bare):.1f} ms; {text}", "2.5x", value <= 2.5)

    def cold() -> float:
        sandbox.run("service", "stop")
        return timed(process(sandbox, axiowl, *send))

    (samples,) = interleaved(runs // 5, cold, warm_up=1)
    row("a send that has to start the service", f"{median(samples):.0f} ms", "500 ms", median(samples) <= 500)


def attached(sandbox: Sandbox, idle_seconds: int) -> None:
    hosts = [LineHost(sandbox, "--mailbox", "first")]
    ready = [
        timed(lambda: hosts.append(LineHost(sandbox, "--mailbox", f"host{len(hosts)}"))) for _ in range(SESSIONS - 1)
    ]
    row("`mcp-server` ready, service warm", f"{median(ready):.0f} ms", "50 ms", median(ready) <= 50)
    for host in hosts:
        host.call("axiowl_send_message", to="me", body="hello")
    shim = psutil.Process(hosts[-1].process.pid).memory_full_info()
    row("its memory", f"{shim.rss / MB:.1f} MB resident, {shim.uss / MB:.1f} MB private", "15 MB", shim.rss <= 15 * MB)

    supervisor = psutil.Process(sandbox.json("service", "status")["pid"])
    everything = sandbox.processes()
    time.sleep(6)  # the first housekeeping

    def cpu() -> float:
        return sum(sum(each.cpu_times()[:2]) for each in everything)

    before = cpu()
    time.sleep(idle_seconds)
    share = (cpu() - before) / idle_seconds * 100
    row(f"idle with {SESSIONS} sessions, all processes", f"{share:.3f}% of a core", "0.1%", share < 0.1)
    resident = supervisor.memory_info().rss / MB
    row("the idle supervisor", f"{resident:.0f} MB resident", "45 MB", resident <= 45)
    children = sum(child.memory_info().rss for child in supervisor.children()) / MB
    total = sum(each.memory_full_info().pss for each in everything) / MB
    result = f"{total:.0f} MB, shared pages counted once (the MCP host: {children:.0f} MB resident)"
    row(f"the supervisor, the MCP host and {SESSIONS} shims", result)


def main() -> None:
    chosen = options(__doc__, runs=100, idle_seconds=65)
    with Sandbox(chosen.axiowl) as sandbox:
        starting(sandbox, chosen.runs)
    with Sandbox(chosen.axiowl) as sandbox:
        attached(sandbox, chosen.idle_seconds)


if __name__ == "__main__":
    main()
