"""AxiOwl and hcom side by side, with no provider: a send, the rate, and waking a reader. Both are durable."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from bench.figures import interleaved, median, options, p95, ratio, row, timed, timings
from bench.hcom import BODY, Hcom
from tests.harness.mcp_lines import LineHost
from tests.harness.sandbox import Sandbox

SENDERS = 8
PROGRAM = """
import sys
from axiowl import Client

body, each, number = sys.argv[1:]
client = Client(f"sender{number}")
client.inbox()
print(flush=True)
sys.stdin.read()
for index in range(int(each)):
    client.send("bob", f"{number} {index} {body}")
print(flush=True)
"""


class AxiOwl:
    def __init__(self, sandbox: Sandbox):
        self.sandbox = sandbox
        sandbox.run("registry", "add-agent", "--name", "bob", "--provider", "mailbox")
        self.hosts = [LineHost(sandbox, "--mailbox", f"sender{number}") for number in range(SENDERS)]

    def send(self, body: str = BODY, number: int = 0) -> None:
        assert not self.hosts[number].call("axiowl_send_message", to="bob", body=body)["isError"]

    def listen(self, seconds: int) -> subprocess.Popen:
        return self.sandbox.popen("inbox", "bob", "--wait", "--json", "--timeout", seconds)

    def drain(self) -> list[str]:
        return [letter["body"] for letter in self.sandbox.json("inbox", "bob")]


def rate(peer, each: int) -> float:
    def sender(number: int) -> None:
        for index in range(each):
            peer.send(f"{number} {index} {BODY}", number)

    with ThreadPoolExecutor(SENDERS) as threads:
        return checked_rate(peer, timed(lambda: list(threads.map(sender, range(SENDERS)))), each)


def rate_from_programs(ours: AxiOwl, each: int) -> float:
    """The same from eight processes that use the Python client, and so pass through no MCP server."""
    sandbox, pipes = ours.sandbox, {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sandbox.axiowl.with_name("python"), "-c", PROGRAM, BODY, each]
    programs = [sandbox.spawn([*command, number], **pipes) for number in range(SENDERS)]
    for program in programs:
        program.stdout.readline()

    def run() -> None:
        for program in programs:
            program.stdin.close()
        for program in programs:
            program.stdout.readline()

    return checked_rate(ours, timed(run), each)


def checked_rate(peer, milliseconds: float, each: int) -> float:
    """Messages a second, once every one has been read back."""
    bodies = peer.drain()
    assert len(bodies) == len(set(bodies)) == SENDERS * each
    return SENDERS * each / milliseconds * 1000


def until_printed(peer) -> float:
    listener = peer.listen(20)
    time.sleep(0.3)  # neither says when it has begun to wait
    with ThreadPoolExecutor(1) as threads:
        printed = threads.submit(lambda: (listener.stdout.readline(), time.perf_counter()))
        time.sleep(0.01)
        start = time.perf_counter()
        peer.send()
        line, moment = printed.result()
    assert BODY.strip() in line
    listener.communicate()
    return (moment - start) * 1000


def main() -> None:
    chosen = options(__doc__, runs=300)
    with Sandbox(chosen.axiowl) as first, Sandbox(chosen.axiowl) as second:
        ours, theirs = AxiOwl(first), Hcom(second, chosen.hcom, SENDERS)

        a, b = timings(chosen.runs, ours.send, theirs.send, warm_up=20)
        for name, of in ("median", median), ("p95", p95):
            value, text = ratio(a, b, of)
            row(f"an agent's send, {name}", f"{of(a):.2f} ms; hcom {of(b):.2f} ms; {text}", "0.5x", value <= 0.5)
        row("an MCP send, median", f"{median(a):.2f} ms", "2.5 ms", median(a) <= 2.5)
        ours.drain(), theirs.drain()

        ways = lambda: rate(ours, 500), lambda: rate_from_programs(ours, 500), lambda: rate(theirs, 50)
        *rates, b = interleaved(15, *ways, warm_up=1)
        for name, a in zip(("over MCP", "on the Python client"), rates, strict=True):
            value, text = ratio(a, b)
            row(f"messages/s, 8 senders {name}", f"{median(a):,.0f}; hcom {median(b):,.0f}; {text}", "10x", value >= 10)

        a, b = interleaved(chosen.runs // 3, lambda: until_printed(ours), lambda: until_printed(theirs))
        value, text = ratio(a, b)
        result = f"{median(a):.2f} ms; hcom {median(b):.2f} ms; {text}"
        row("a send until a waiting reader prints it", result, "0.5x", value <= 0.5)


if __name__ == "__main__":
    main()
