"""A real session sends: from its model's tool call until the model has the result.

The floor is a call to `axiowl_get_receipt`, which identifies nobody and stores nothing, so it is nearly all the
provider's own time. With hcom the model runs `hcom send` through its provider's shell tool.
"""

import shlex
import sys
import time
from datetime import datetime
from functools import partial
from pathlib import Path

from bench.figures import interleaved, median, options, row
from bench.hcom import BODY, Hcom, HcomSession
from bench.sessions import PROVIDERS, REST_SECONDS, report
from tests.harness.driver import Session
from tests.harness.model import Model
from tests.harness.sandbox import Sandbox
from tests.harness.script import Call
from tests.harness.waiting import wait_for

WARM_UP = 3  # rounds
# Each provider's shell tool, and the argument that takes the command.
SHELL_TOOLS = {
    "codex": ("exec_command", "cmd"),
    "claude": ("Bash", "command"),
    "opencode": ("bash", "command"),
    "copilot": ("bash", "command"),
}


class ThinkingModel(Model):
    """Pauses before a tool call, as a real model does, and notes when it made it."""

    called_at = answered_at = 0.0

    def answer(self, wire, request, body, hung_up):
        arrival, calls = time.perf_counter(), len(self.calls)
        for part in super().answer(wire, request, body, hung_up):
            if len(self.calls) > calls and not request.is_side_job:
                time.sleep(REST_SECONDS)
                self.called_at = time.perf_counter()
            elif not request.is_side_job:
                self.answered_at = arrival
            yield part

    def time_call(self, session: Session, tool: str, arguments: dict, expected: str) -> float:
        """In milliseconds. Returns once the turn is over."""
        session.prompt(self.stage(call := Call(tool, arguments)))
        wait_for(lambda: call.text is not None, f"the result of {call.tool}", explain=session.describe)
        session.wait_idle()
        assert expected in call.text, call.text
        return (self.answered_at - self.called_at) * 1000


def measure(provider: str, axiowl: Path | None, hcom: Path | None, runs: int) -> list[list[float]]:
    """The times for resolving; then AxiOwl's whole times, the floor's and, if it is given, hcom's."""
    _, our_driver, their_driver, args = PROVIDERS[provider]
    with ThinkingModel() as model, Sandbox(axiowl) as ours, Sandbox(axiowl) as theirs:
        driver = our_driver(ours, model)
        driver.prepare()
        driver.install()
        session = driver.start("Builder")
        known = ours.json("send", "--to", "me", "--from", "me", "--body", BODY)["message_id"]
        ways = [
            partial(model.time_call, session, "axiowl_send_message", {"to": "me", "body": BODY}, "accepted_by_axiowl"),
            partial(model.time_call, session, "axiowl_get_receipt", {"messageId": known}, known),
        ]
        if hcom:
            peer = HcomSession(Hcom(theirs, hcom), their_driver(theirs, model), args)
            tool, argument = SHELL_TOOLS[provider]
            command = shlex.join(["hcom", "send", "@bob", "--name", peer.name, "--", BODY])
            ways.append(partial(model.time_call, peer, tool, {argument: command, "description": "Send"}, "bob"))
        times = interleaved(runs, *ways, warm_up=WARM_UP)
        assert not hcom or len(peer.hcom.drain()) == WARM_UP + runs  # an error could name bob too
        return [resolving_times(ours)[-runs:], *times]


def resolving_times(sandbox: Sandbox) -> list[float]:
    """For each send, from its arrival at the pipeline until its sender and target were known."""
    arrived, resolved = (
        [datetime.fromisoformat(record["created_at"]) for record in sandbox.records("delivery", stage=stage)]
        for stage in ("accepted", "target_resolved")
    )
    return [(end - start).total_seconds() * 1000 for start, end in zip(arrived, resolved, strict=True)]


def main() -> None:
    chosen = options(__doc__, providers=PROVIDERS, runs=60)
    sys.setswitchinterval(0.0002)  # the threads that read the screens must not hold up the model's clock
    for provider in chosen.providers:
        title = f"{PROVIDERS[provider][0]} sends"
        resolving, *times = measure(provider, chosen.axiowl, chosen.hcom, chosen.runs)
        report(title, *times)
        row(f"{title}: identifying it and the target", f"{median(resolving):.1f} ms")


if __name__ == "__main__":
    main()
