"""Every command and MCP tool on an empty state, and on 10,000 agents with 1,000,000 messages."""

import itertools
import random
import sqlite3
import time
import uuid
from contextlib import closing

from axiowl.core.messages import Message
from bench.figures import interleaved, median, options, process, ratio, row, timed
from tests.harness.mcp_lines import LineHost
from tests.harness.sandbox import Sandbox, write_json
from tests.harness.terminal import Terminal

WORDS = "parser review build flaky deploy cache index schema login export search billing upload queue docs".split()  # noqa: SIM905
MAILBOX, ADDRESSED = ("--provider", "mailbox"), {"to": "bob", "from": "me"}
KB, MB = "x" * 999 + "\n", ("x" * 99 + "\n") * 10_000


def fill(sandbox: Sandbox, agents: int, messages: int) -> None:
    """Agents through `registry import`; messages as copies of a real one, between random agents."""
    chance = random.Random(1)
    names = (f"{' '.join(chance.sample(WORDS, 3))} {number}" for number in range(agents))
    (sandbox.project / "agents.csv").write_text(
        "display_name,provider\n" + "".join(f"{name},mailbox\n" for name in names)
    )
    ids = [agent["agent_id"] for agent in sandbox.json("registry", "import", "agents.csv")] + ["me"] * (agents // 10)
    sandbox.run("send", "--to", "me", "--from", "me", "--body", "the model")
    sandbox.run("inbox")
    sandbox.run("service", "stop")
    varied = ["message_id", "created_at", "seq", "sender_id", "target_id"]
    same = ", ".join(name for name in Message.__struct_fields__ if name not in varied)
    copy = (
        f"INSERT INTO messages ({', '.join(varied)}, {same}) SELECT ?, ?, ?, ?, ?, {same} FROM messages WHERE seq = 1"
    )
    now, numbers = time.time(), range(2, messages + 1)
    with closing(sqlite3.connect(sandbox.state / "store.sqlite3")) as store, store:
        store.execute("PRAGMA cache_size = -1000000")
        store.executemany(copy, ((str(uuid.uuid4()), now, seq, *chance.choices(ids, k=2)) for seq in numbers))
        bodies = ((seq, " ".join(chance.choices(WORDS, k=30))) for seq in numbers)
        store.executemany("INSERT INTO bodies VALUES (?, ?)", bodies)


def measures(sandbox: Sandbox) -> dict:
    """Each gives one timing. Flat ones should not depend on the state's size."""
    sandbox.run("registry", "add-agent", "--name", "bob", *MAILBOX)
    send, host, numbers = (
        ("send", "--to", "bob", "--from", "me", "--stdin"),
        LineHost(sandbox, "--mailbox", "bob"),
        itertools.count(),
    )
    sent = sandbox.json(*send, "--run-id", "r1", input="hello")["message_id"]

    def command(*words, stdin="", code=0, before=lambda: None):
        run = process(sandbox, sandbox.axiowl, *words, stdin=stdin.encode(), code=code)
        return lambda: (before(), timed(run))[1]

    def tool(name, before=lambda: None, **arguments):
        return lambda: (before(), timed(lambda: host.call(f"axiowl_{name}", **arguments)))[1]

    def one_letter(body):
        return lambda: (sandbox.run("inbox", "bob"), sandbox.run(*send, input=body))

    def add_agent():
        return command("registry", "add-agent", "--name", f"new{next(numbers)}", *MAILBOX)()

    def with_new_agent(*words):
        return command(*words, before=lambda: sandbox.run("registry", "add-agent", "--name", "new", *MAILBOX))

    def with_node(*words):
        return command(*words, before=lambda: sandbox.run("registry", "add-node", "--id", "away"))

    def cancel():
        """Mail for a node that never connects waits."""
        sandbox.run("registry", "add-node", "--id", "away")
        sandbox.run("registry", "add-agent", "--name", "far", "--provider", "remote", "--node", "away")
        waiting = sandbox.json("send", "--to", "far", "--from", "me", "--body", "x")["message_id"]
        sandbox.wait_receipt(waiting, waiting_for=bool)
        milliseconds = command("cancel", waiting)()
        sandbox.run("registry", "remove-node", "away")
        return milliseconds

    def rename():
        sandbox.run("registry", "add-agent", "--name", old := f"old{next(numbers)}", *MAILBOX)
        return command("rename", old, f"new{next(numbers)}")()

    def request_file():
        write_json(sandbox.project / "request.json", {"type": "delivery_worker_request", **ADDRESSED, "body": KB})

    def watch():
        start, terminal = time.perf_counter(), Terminal(sandbox, [sandbox.axiowl, "watch"])
        terminal.wait_text("Proven:")
        milliseconds = (time.perf_counter() - start) * 1000
        terminal.end()
        return milliseconds

    def unchained():
        sandbox.run("release", "bob")

    return {
        "`send`, 1 kB": (command(*send, stdin=KB), "flat"),
        "`receipt`": (command("receipt", sent), "flat"),
        "`inbox`, 1 kB": (command("inbox", "bob", before=one_letter(KB)), "flat"),
        "`list agents`": (command("list", "agents"), 300),
        "`list agents --json`": (command("list", "agents", "--json"), 300),
        "a miss with near names": (
            command("send", "--to", "parser reveiw", "--from", "me", "--body", "x", code=1),
            300,
        ),
        "`send`, 1 MB": (command(*send, stdin=MB), 150),
        "`inbox`, 1 MB": (command("inbox", "bob", before=one_letter(MB)), 150),
        "`trace ID`": (command("trace", sent[:13]), 150),
        "`trace --run-id`": (command("trace", "--run-id", "r1"), 150),
        "`log`": (command("log"), 150),
        "`log --agent`": (command("log", "--agent", "bob"), 150),
        "`log --text`, no match": (command("log", "--text", "nowhere"), None),
        "`status`": (command("status"), 150),
        "`discover all`": (command("discover", "all"), 150),
        "`registry add-agent`": (add_agent, 150),
        "`registry alias`": (command("registry", "alias", "bob", "robert"), 150),
        "`registry disable`": (with_new_agent("registry", "disable", "new"), 150),
        "`registry enable`": (with_new_agent("registry", "enable", "new"), 150),
        "`registry remove-agent`": (with_new_agent("registry", "remove-agent", "new"), 150),
        "`registry add-node`": (command("registry", "add-node", "--id", "away"), 150),
        "`list nodes`": (command("list", "nodes"), 150),
        "`registry remove-node`": (with_node("registry", "remove-node", "away"), 150),
        "`rename`, a mailbox": (rename, 150),
        "`cancel`": (cancel, 150),
        "`release`": (command("release", "bob"), 150),
        "`delivery-worker`": (
            command("delivery-worker", "--request", sandbox.project / "request.json", before=request_file),
            150,
        ),
        "`service status`": (command("service", "status"), 150),
        "`send --help`": (command("send", "--help"), 150),
        "`install --dry-run`": (command("install", "codex", "--dry-run"), None),
        "`doctor`": (lambda: timed(lambda: sandbox.run("doctor", check=False)), None),
        "`doctor inventory`": (command("doctor", "inventory", code=1), None),
        "`support-bundle`": (lambda: timed(lambda: sandbox.run("support-bundle")), None),
        "`watch`, until it shows a message": (watch, None),
        "`axiowl_send_message`, 1 kB": (tool("send_message", to="me", body=KB), "flat"),
        "`axiowl_send_message`, 1 MB": (tool("send_message", to="me", body=MB), 150),
        "`axiowl_read_inbox`, 1 MB": (tool("read_inbox", before=one_letter(MB)), 150),
        "`axiowl_ask`, not waiting": (tool("ask", before=unchained, to="me", body=KB, timeoutSeconds=0), 150),
        "`axiowl_list_agents`": (tool("list_agents"), 150),
        "`axiowl_get_receipt`": (tool("get_receipt", messageId=sent), 150),
        "`axiowl_whoami`": (tool("whoami"), 150),
        "`service stop`": (command("service", "stop", before=lambda: sandbox.run("service", "start")), None),
        "`service start`": (command("service", "start", before=lambda: sandbox.run("service", "stop")), "flat"),
    }


def main() -> None:
    chosen = options(__doc__, runs=15, agents=10_000, messages=1_000_000)
    with Sandbox(chosen.axiowl) as empty, Sandbox(chosen.axiowl) as full:
        fill(full, chosen.agents, chosen.messages)
        for (name, (small, target)), (large, _) in zip(measures(empty).items(), measures(full).values(), strict=True):
            a, b = interleaved(chosen.runs * (3 if target == "flat" else 1), small, large, warm_up=2)
            result = f"{median(a):.1f} ms empty; {median(b):.1f} ms large"
            if target == "flat":
                value, text = ratio(b, a)
                row(name, f"{result}; {text}", "1.2x", value <= 1.2)
            else:
                row(
                    name,
                    result,
                    f"{target} ms" if target else "",
                    max(median(a), median(b)) <= target if target else None,
                )


if __name__ == "__main__":
    main()
