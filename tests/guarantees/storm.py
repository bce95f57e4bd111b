"""The fault harness: real clients send in rounds, and in each round one process is killed at a seeded moment."""

import contextlib
import json
import random
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import psutil

from axiowl.store.database import Reader
from tests.harness.paper import Paper, kill_and_wait
from tests.harness.waiting import wait_for

# Cheap victims are chosen more often; a new MCP host costs a second.
VICTIMS = ["supervisor"] * 4 + ["mcp"] * 2 + ["edge:paper"] * 5 + ["edge:ream"] * 4 + ["client"] * 4 + ["shim"]
SCRIPTS = "script-0", "script-1", "script-2"
AGENT = "Agent"


@dataclass
class Tally:
    kills: Counter = field(default_factory=Counter)
    receipted: int = 0
    delivered: int = 0
    reported: int = 0  # ended failed or unknown, and the sender was told once
    recovered: int = 0  # attempts that were cut short and looked up
    lost: list = field(default_factory=list)
    doubled: list = field(default_factory=list)
    out_of_order: list = field(default_factory=list)
    wrongly_reported: list = field(default_factory=list)

    @property
    def faults(self) -> dict:
        kinds = "lost", "doubled", "out_of_order", "wrongly_reported"
        return {kind: getattr(self, kind)[:10] for kind in kinds if getattr(self, kind)}


class Storm:
    """A round is one message from each of four senders to each of 25 targets, one of which refuses all."""

    MESSAGES_A_ROUND = 100

    def __init__(self, paper: Paper, seed: int):
        self._paper, self._sandbox, self._random = paper, paper.sandbox, random.Random(seed)
        paper.configure(max_hops=10**9, log_megabytes=10_000)
        paper.set_constants("axiowl.actors.restarts", WINDOW_SECONDS=0.2)  # these crashes are not a loop
        self._sessions = [paper.session(f"paper-{number}") for number in range(12)]
        self._sessions += [paper.session(f"ream-{number}", "ream") for number in range(10)]
        self._sessions.append(paper.session("refuser", trouble="refuse"))
        self._agent = paper.session(AGENT)
        self._mailboxes = ["box-0", "box-1"]
        self._targets = [session.title for session in self._sessions] + self._mailboxes
        paper.call(
            "add_agents", agents=[{"name": name, "provider": "mailbox"} for name in (*SCRIPTS, "box-0", "box-1")]
        )
        paper.call("discover")
        self._mcp = self._agent.mcp()
        self._receipts: dict[str, tuple[str, str, str]] = {}  # by id: target, sender and body
        self._refused: set[str] = set()
        self._victims: list[str] = []
        self._round_seconds = 0.1
        self.tally = Tally()

    def run(self, kills: int, messages: int) -> Tally:
        number = 0
        while self.tally.kills.total() < kills or len(self._receipts) < messages:
            is_due = self.tally.kills.total() < kills and (
                self.tally.kills.total() * messages <= (len(self._receipts) + self.MESSAGES_A_ROUND) * kills
            )
            self._round(number, self._next_victim() if is_due and number else None)
            number += 1
        wait_for(lambda: self._count("phase != 'settled'") == 0, "all mail to settle", 300, self._unsettled)
        self._audit()
        return self.tally

    def _next_victim(self) -> str:
        self._victims = self._victims or self._random.sample(VICTIMS, len(VICTIMS))
        return self._victims.pop()

    def _round(self, number: int, victim: str | None) -> None:
        process = self._running(victim) if victim not in (None, "client", "shim") else None
        started = time.monotonic()
        call = self._mcp.begin("send_message", to=self._targets, body=f"{AGENT} {number}")
        clients = {sender: self._start_send(sender, number) for sender in SCRIPTS}
        if victim:
            chosen = {"client": self._random.choice(list(clients.values())), "shim": self._mcp.process}
            time.sleep(self._random.random() ** 1.5 * self._round_seconds * (1 if process else 0.5))
            if process or chosen[victim].poll() is None:
                kill_and_wait(process or psutil.Process(chosen[victim].pid))
                self.tally.kills[victim] += 1
        for sender, client in clients.items():
            while (output := client.communicate()[0]) is not None and client.returncode < 0:
                client = self._start_send(sender, number)  # as a script would, under the same key
            self._note(json.loads(output), sender, number)
        with contextlib.suppress(EOFError):  # unanswered, so it may arrive once or not at all
            self._note(self._mcp.result(call)["receipts"], AGENT, number)
        if victim == "shim":
            self._mcp.process.communicate()
            self._mcp = self._agent.mcp()
        if victim in (None, "client", "edge:ream"):  # rounds that show how long one takes
            self._round_seconds = 0.7 * self._round_seconds + 0.3 * min(1.0, time.monotonic() - started)

    def _running(self, victim: str) -> psutil.Process:
        """A child that was killed when it had nothing to do has not been started again."""
        if victim != "supervisor":
            self._paper.call("attach", child=victim.removeprefix("edge:"))
        return self._paper.process(victim)

    def _start_send(self, sender: str, number: int):
        words = [word for target in self._targets for word in ("--to", target)]
        words += ["--from", sender, "--body", f"{sender} {number}", "--idempotency-key", number, "--json"]
        return self._sandbox.popen("send", *words, stdin=None)

    def _note(self, receipts: list[dict], sender: str, number: int) -> None:
        assert isinstance(receipts, list), receipts
        for target, receipt in zip(self._targets, receipts, strict=True):
            if receipt["accepted_by_axiowl"]:
                self._receipts[receipt["message_id"]] = target, sender, f"{sender} {number}"
            else:
                self._refused.add(receipt["message_id"])

    # What the targets' own records show

    def _rows(self, sql: str) -> list:
        self._paper.call("status")
        with contextlib.closing(Reader(str(self._sandbox.state / "store.sqlite3"))) as reader:
            return reader.rows(sql)

    def _count(self, condition: str) -> int:
        return self._rows(f"SELECT count(*) FROM messages WHERE {condition}")[0][0]

    def _unsettled(self) -> list:
        return self._rows(
            "SELECT target_name, state, phase, waiting_for FROM messages WHERE phase != 'settled' LIMIT 9"
        )

    def _arrivals(self) -> dict[str, list[tuple[str, str]]]:
        arrivals = {
            session.title: list(zip((line["id"] for line in session.transcript()), session.bodies(), strict=True))
            for session in (*self._sessions, self._agent)
        }
        for name in *self._mailboxes, *SCRIPTS:
            arrivals[name] = [(letter["message_id"], letter["body"]) for letter in self._paper.letters(name)]
        return arrivals

    def _audit(self) -> None:
        tally, arrivals = self.tally, self._arrivals()
        notices = Counter((sender, body.split()[2]) for sender in (*SCRIPTS, AGENT) for _, body in arrivals[sender])
        arrived, accepted_as = {}, dict(self._rows("SELECT message_id, seq FROM messages"))
        for target in self._targets:
            tally.doubled += [(target, body) for body, n in Counter(b for _, b in arrivals[target]).items() if n > 1]
            latest, latest_seq = defaultdict(int), 0
            for message_id, body in arrivals[target]:
                arrived[message_id], (sender, number) = (target, body), body.split()
                if int(number) < latest[sender] or accepted_as[message_id] < latest_seq:
                    tally.out_of_order.append((target, body))
                latest[sender], latest_seq = int(number), accepted_as[message_id]
        states = dict(self._rows("SELECT message_id, state FROM messages"))
        for message_id, (target, sender, body) in self._receipts.items():
            has_arrived, state = arrived.get(message_id) == (target, body), states.get(message_id)
            is_reported = state in ("failed", "unknown")
            tally.delivered += has_arrived
            tally.reported += is_reported
            if not has_arrived and not is_reported:
                tally.lost.append((message_id, target, body, state))
            if notices[sender, message_id] != is_reported or (has_arrived and state == "failed"):
                tally.wrongly_reported.append((message_id, target, body, state, notices[sender, message_id]))
        tally.wrongly_reported += [(each, "refused, yet delivered") for each in self._refused if each in arrived]
        tally.receipted = len(self._receipts)
        tally.recovered = (
            (self._sandbox.state / "logs" / "delivery.jsonl").read_bytes().count(b'"delivery_interrupted"')
        )
