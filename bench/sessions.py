"""From an agent's send until an idle real session's model has the text: AxiOwl, the floor and hcom.

The floor is the provider's own call, made directly with the same text. It and AxiOwl swap two sessions each
round, so neither has the luckier process, and all three conversations grow by one turn a round.
"""

import queue
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from axiowl.core.ids import new_message_id
from axiowl.core.messages import Message
from axiowl.core.visible import visible_body
from axiowl.providers.claude.inbox import BURST, SECONDS_PER_MESSAGE
from bench.figures import median, options, over, ratio, row
from bench.hcom import BODY, Hcom, HcomSession
from tests.harness.claude import ClaudeDriver
from tests.harness.codex import CodexDriver
from tests.harness.copilot import CopilotDriver
from tests.harness.driver import Session, TerminalDriver, unique
from tests.harness.mcp_lines import LineHost
from tests.harness.model import Model
from tests.harness.opencode import OpenCodeDriver
from tests.harness.sandbox import Sandbox
from tests.harness.waiting import wait_for

WARM_UP = 4  # rounds
REST_SECONDS = 0.25  # for what follows a turn unseen; also longer than the service trusts a name without asking
# Its title, its driver with the floor, its driver under hcom, and the arguments that the former would add.
PROVIDERS = {
    "codex": ("Codex", CodexDriver, CodexDriver, ()),
    "claude": ("Claude Code", ClaudeDriver, ClaudeDriver, ("--permission-mode", "manual")),
    # Offline, OpenCode starts with a plugin only if its packages look installed, which `direct` sees to.
    "opencode": ("OpenCode", *[partial(OpenCodeDriver, direct=True)] * 2, ()),
    "copilot": ("Copilot", partial(CopilotDriver, direct=True), CopilotDriver, ()),
}


class TimingModel(Model):
    """Notes when each request came. The text counts anywhere in one: hcom's may come as a hook's context."""

    def __init__(self):
        self._requests = queue.SimpleQueue()
        super().__init__()

    def answer(self, wire, request, body, hung_up):
        arrival = time.perf_counter(), request.session_id, body
        for number, part in enumerate(super().answer(wire, request, body, hung_up)):
            if number == 0 and not request.is_side_job:  # by now `wait_idle` waits for this turn
                self._requests.put(arrival)
            yield part

    def time_until_shown(self, session: Session, send: Callable[[str], object]) -> float:
        """In milliseconds. Returns once the turn is over."""
        mark = unique()
        time.sleep(REST_SECONDS)
        start = time.perf_counter()
        send(f"{BODY}{mark}")
        while True:
            try:
                moment, session_id, body = self._requests.get(timeout=60)
            except queue.Empty:
                raise AssertionError(f"the message never reached the model\n{session.describe()}") from None
            if session_id == session.id and mark in str(body):
                session.wait_idle()
                return (moment - start) * 1000


class Ways:
    """Each way sends one message and gives its time."""

    def __init__(self, model: TimingModel, driver: TerminalDriver, peer: HcomSession | None):
        self.model, self.peer = model, peer
        driver.prepare()
        driver.install()
        self.sessions = [driver.start("Reviewer"), driver.start("Tester")]
        self.host = LineHost(driver.sandbox, "--mailbox", "sender")

    def axiowl(self) -> float:
        session, receipts = self.sessions[0], []

        def send(body: str) -> None:
            receipts.append(self._call("axiowl_send_message", to=session.name, body=body))

        milliseconds = self.model.time_until_shown(session, send)
        receipt = partial(self._call, "axiowl_get_receipt", messageId=receipts[0]["message_id"])
        wait_for(lambda: receipt().get("seen_in_conversation"), "the edge to stop watching", explain=receipt)
        return milliseconds

    def floor(self) -> float:
        session = self.sessions[1]
        message = Message(message_id=new_message_id(), created_at=0, sender_name="sender", sender_address="sender:a")
        before, after = visible_body(message, "\0", "axiowl_send_message").split("\0")
        return self.model.time_until_shown(session, lambda body: session.deliver_directly(before + body + after))

    def hcom(self) -> float:
        return self.model.time_until_shown(self.peer, partial(self.peer.hcom.send, to=self.peer.name))

    def _call(self, tool: str, **arguments) -> dict:
        result = self.host.call(tool, **arguments)
        assert not result["isError"], result
        return result["structuredContent"]


def measure(provider: str, axiowl: Path | None, hcom: Path | None, runs: int) -> list[list[float]]:
    """AxiOwl's times, the floor's and, if it is given, hcom's."""
    _, our_driver, their_driver, args = PROVIDERS[provider]
    with TimingModel() as model, Sandbox(axiowl) as ours, Sandbox(axiowl) as theirs:
        peer = hcom and HcomSession(Hcom(theirs, hcom), their_driver(theirs, model), args)
        ways = Ways(model, our_driver(ours, model), peer)
        times = {way: [] for way in (ways.axiowl, ways.floor, *([ways.hcom] if peer else []))}
        began = time.monotonic()
        for number in range(WARM_UP + runs):
            if provider == "claude":  # each session hears from each sender every other round
                time.sleep(max(0, began + (number // 2 - BURST + 5) * SECONDS_PER_MESSAGE - time.monotonic()))
            first = number // 2 % len(times)  # each order meets both sessions
            for way in [*times][first:] + [*times][:first]:
                times[way].append(way())
            ways.sessions.reverse()
        assert not model.errors, model.errors
        return [each[WARM_UP:] for each in times.values()]


def report(title: str, ours: list[float], floor: list[float], theirs: list[float] | None = None) -> None:
    excess, result = over(ours, floor)
    row(f"{title}: over the floor", result, "5 ms", excess <= 5)
    if theirs:
        (value, text), (least, _) = ratio(ours, theirs), ratio(floor, theirs)
        result = f"{median(ours):.1f} ms; hcom {median(theirs):.1f} ms; {text}"
        if least > 0.5 and value > 0.5:
            row(f"{title}: against hcom", result, f"0.5x is out of reach: the floor is {least:.2f}x")
        else:
            row(f"{title}: against hcom", result, "0.5x", value <= 0.5)


def main() -> None:
    chosen = options(__doc__, providers=PROVIDERS, runs=80)
    sys.setswitchinterval(0.0002)  # the threads that read the screens must not hold up the model's clock
    for provider in chosen.providers:
        runs = chosen.runs * 5 // 2 if provider == "copilot" else chosen.runs  # its own time varies the most
        report(PROVIDERS[provider][0], *measure(provider, chosen.axiowl, chosen.hcom, runs))


if __name__ == "__main__":
    main()
