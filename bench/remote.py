"""A warm SSH link on loopback: what it adds, what it carries, and one machine linked to many."""

import subprocess
import time
from contextlib import ExitStack

from axiowl.core.ids import new_message_id
from bench.figures import median, options, p95, process, row, timed, timings
from tests.harness.paper import SandboxCaller
from tests.harness.sandbox import Sandbox
from tests.harness.sshd import Client, Server

BODY = b"x" * 1000
IN_FLIGHT = 200


def request(to: str) -> dict:
    return {"to": to, "sender": "me", "body": BODY, "message_id": new_message_id(), "wait": "provider"}


def proven_send(caller: SandboxCaller, to: str) -> None:
    receipt = caller.call("send", request(to))
    assert receipt["accepted_by_provider"], receipt


def rate(caller: SandboxCaller, targets: list[str], count: int) -> float:
    """Messages a second, each counted when the proof that it is in the far mailbox has come back."""
    start, sent, proven = time.perf_counter(), 0, 0
    while proven < count:
        while sent < min(count, proven + IN_FLIGHT):
            caller.start("send", request(targets[sent % len(targets)]))
            sent += 1
        _, is_last, receipt = caller.next()
        assert receipt["accepted_by_provider"] or not is_last, receipt
        proven += is_last
    return count / (time.perf_counter() - start)


def add_node(ssh: Client, far: Sandbox, node_id: str, agents: int) -> Server:
    with SandboxCaller(far) as caller:
        mailboxes = [{"name": f"agent {number}", "provider": "mailbox"} for number in range(agents)]
        caller.call("add_agents", {"agents": mailboxes})
    server = Server(far)
    ssh.join(node_id, server)
    return server


def one_link(caller: SandboxCaller, ssh: Client, server: Server, runs: int, messages: int) -> None:
    echo = ssh.sandbox.spawn(ssh.command(server, "cat"), stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def round_trip() -> None:
        echo.stdin.write(BODY)
        echo.stdin.flush()
        assert echo.stdout.read(len(BODY)) == BODY

    sends = lambda: proven_send(caller, "me"), lambda: proven_send(caller, "agent 0@node0")
    network, local, far = timings(runs, round_trip, *sends, warm_up=20)
    row("SSH round trip of 1 kB (`cat`)", f"{median(network):.2f} ms")
    row("send until proven, local mailbox", f"{median(local):.2f} ms")
    row("send until proven, far mailbox", f"{median(far):.2f} ms, p95 {p95(far):.2f} ms")
    added = median(far) - median(network) - median(local)
    row("a warm link adds, over the round trip and a local send", f"{added:.2f} ms", "5 ms", added <= 5)
    carried = median([rate(caller, ["agent 0@node0"], messages) for _ in range(3)])
    row("one link carries, with both nodes on this machine", f"{carried:,.0f} messages/s", "1,000", carried >= 1000)


def many_links(caller: SandboxCaller, near: Sandbox, nodes: int, agents: int, runs: int, messages: int) -> None:
    def discover() -> None:
        (found,) = caller.call("discover", {"what": "remote"})
        assert found["sessions"] == nodes * (agents + 1), found

    scale = f"{nodes} nodes of {agents} agents"
    row(f"{scale}: first discovery, opening each link", f"{timed(discover):.0f} ms")
    targets = [f"agent {number % agents}@node{number % nodes}" for number in range(runs + nodes)]
    each_target = iter(targets)
    (sends,) = timings(runs, lambda: proven_send(caller, next(each_target)), warm_up=nodes)
    row(f"{scale}: send until proven", f"{median(sends):.2f} ms, p95 {p95(sends):.2f} ms")
    commands = {
        "discovery": discover,
        "`list agents`": process(near, near.axiowl, "list", "agents"),
        "`status`": process(near, near.axiowl, "status"),
    }
    for name, samples in zip(commands, timings(5, *commands.values(), warm_up=1), strict=True):
        row(f"{scale}: {name}", f"{median(samples):.0f} ms")
    row(f"{scale}: all links together", f"{rate(caller, targets, messages):,.0f} messages/s")


def main() -> None:
    chosen = options(__doc__, runs=300, messages=3000, nodes=20, agents=200)
    with ExitStack() as far_ends, Sandbox(chosen.axiowl) as near, SandboxCaller(near) as caller:
        ssh = Client(near)

        def another(number: int) -> Server:
            return add_node(ssh, far_ends.enter_context(Sandbox(chosen.axiowl)), f"node{number}", chosen.agents)

        server = another(0)
        near.run("discover", "remote")
        one_link(caller, ssh, server, chosen.runs, chosen.messages)
        for number in range(1, chosen.nodes):
            another(number)
        many_links(caller, near, chosen.nodes, chosen.agents, chosen.runs, chosen.messages)


if __name__ == "__main__":
    main()
