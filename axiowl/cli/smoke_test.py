"""`axiowl provider smoke-test`."""

from __future__ import annotations

from axiowl.cli.command import ACCEPTED, DELIVERY_FAILED, NOT_ACCEPTED, NOT_PROVEN, Parameter, UsageError, command
from axiowl.cli.output import Output
from axiowl.core.errors import AxiOwlError
from axiowl.core.limits import WAIT_SECONDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from axiowl.install.smoke_test import Trial

_LONGEST_WAIT = 86_400


@command(
    "provider smoke-test",
    Parameter("all_local", "--all-local", kind=bool, help="Test one session of each provider on this machine."),
    Parameter("to", "--to", metavar="AGENT", completes="agent", help="Test this agent."),
    Parameter("wait_seconds", "--wait-seconds", kind=float, default=WAIT_SECONDS, help="How long a reply may take."),
    Parameter("report", "--report", kind=bool, help="Also show each stage, and the command that traces the message."),
)
def smoke_test(output: Output, all_local: bool, to: str | None, wait_seconds: float, report: bool) -> int:
    """Send a one-time phrase, and pass only on that exact reply from that session. Each session spends one turn."""
    if all_local == (to is not None):
        raise UsageError("give either --all-local or --to")
    if not 0 < wait_seconds <= _LONGEST_WAIT:
        raise UsageError(f"--wait-seconds must be above 0 and at most {_LONGEST_WAIT}")

    import msgspec

    from axiowl.install.smoke_test import SmokeTest, Trial, one_session_each
    from axiowl.transports.caller import Caller

    tell = output.warn if output.json else output.say
    with Caller() as caller:
        if all_local:
            trials, skipped = one_session_each(caller)
        else:
            trials, skipped = [Trial.of(caller.call("find_agent", {"name": to}))], []
        if not trials:
            raise AxiOwlError("no provider has a session to test; open one, or see `axiowl doctor inventory`")
        for trial in trials:
            closed = "" if trial.live or trial.provider == "mailbox" else ", which is closed"
            tell(f"{trial.provider}: testing {trial.name} ({trial.target}){closed}")
        test = SmokeTest(caller, trials, wait_seconds, lambda trial, news: tell(f"{trial.provider}: {news}"))
        test.run()
    lines = [line for trial in trials for line in _describe(trial, report)]
    lines += [f"SKIP {provider}: no session was discovered" for provider in skipped]
    passed = all(trial.passed for trial in trials)
    data = {"passed": passed, "run_id": test.run_id, "results": msgspec.to_builtins(trials), "skipped": skipped}
    output.show(data, "\n".join(["", *lines]))
    codes = {"rejected": NOT_ACCEPTED, "failed": DELIVERY_FAILED}
    return min((codes.get(trial.state, NOT_PROVEN) for trial in trials if not trial.passed), default=ACCEPTED)


def _describe(trial: Trial, in_full: bool) -> list[str]:
    outcome = trial.error or f"replied in {trial.seconds:.1f} s"
    lines = [f"{'PASS' if trial.passed else 'FAIL'} {trial.provider} {trial.name}: {outcome}"]
    if in_full or not trial.passed:
        stages = {
            "discovered": trial.discovered,
            "accepted": trial.accepted,
            "in conversation": trial.in_conversation,
            "replied with the right identity": trial.replied,
        }
        lines.append("     " + " | ".join(f"{name}: {'yes' if reached else 'no'}" for name, reached in stages.items()))
        lines.append(f"     axiowl trace {trial.message_id}")
    return lines
