"""What an edge does, and what it is given to do it with.

An edge runs in its own process and makes one attempt at a time per session. Queues, retries, logs and
notices are the service's job. No method may block the event loop: a silent edge is taken for hung.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from anyio.abc import TaskGroup

from axiowl.core.agents import Caller, Findings, Session
from axiowl.core.calls import R, Request
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Check, HostCall, Place
from axiowl.core.messages import Message
from axiowl.core.progress import Report
from axiowl.core.requests import Hook
from axiowl.core.settings import Settings
from axiowl.providers.headless import Headless
from axiowl.system.paths import Layout
from axiowl.transports.channel import Channel


class Host(Protocol):
    """The edge's process."""

    layout: Layout
    settings: Settings
    place: Place  # may be replaced at any time: read it when needed
    folder: Path  # private to this edge, and kept across restarts
    headless: Headless
    supervisor: Channel  # for requests that stream
    tasks: TaskGroup  # for background work; an exception there restarts the process

    async def wake(self, edge: str, session_id: str, node_id: str = ...) -> str | None:
        """Try a session's waiting mail now. Returns the id of a message now being attempted, if any."""

    def announce(self, *sessions: Session) -> None:
        """Tell the registry of sessions that appeared, were renamed, opened or closed."""

    async def ask(self, request: Request[R]) -> R:
        """Any request that a client could make."""


class Attempt:
    """One message on its way to one session. Each method reports at once; `progress.py` has the effects.

    Later mail for the session waits until `defer`, `unverified`, `accepted`, `seen` or `fail`. After that
    the edge may go on watching for as long as it can learn more. If it returns with no proof, the message
    ends `unknown` and its sender is told. Reasons and evidence are logged: they never hold the body.
    """

    def __init__(self, message: Message, text: str, report: Callable[[Report], None]) -> None:
        self.message = message
        self.text = text  # the visible body, which holds the message id; deliver it whole
        self.report = report

    def defer(self, waiting_for: str, retry_in: float | None = None) -> None:
        """The provider certainly does not have it, or has certainly lost it. Return after this.

        `deliver` is called again after `retry_in` seconds (by default a growing pause), or on `Host.wake`.
        """
        self.report(Report("deferred", waiting_for, retry_in=retry_in))

    def held(self, waiting_for: str) -> None:
        """The receiving side keeps it from the model until a person decides."""
        self.report(Report("held", waiting_for))

    def unverified(self, method: str, evidence: str, waiting_for: str = "") -> None:
        self.report(Report("unverified", waiting_for, method, evidence))

    def accepted(self, method: str, evidence: str, *, waiting_for: str = "", lost: str = "") -> None:
        """The provider confirmed that this session has it. `lost` marks a fallback: check `strict` first."""
        self.report(Report("accepted", waiting_for, method, evidence, lost))

    def seen(self, method: str, evidence: str, *, lost: str = "") -> None:
        """The provider's records show that it entered a turn. Implies `accepted`."""
        self.report(Report("seen", "", method, evidence, lost))

    def fail(self, reason: str) -> None:
        """Certainly not delivered. Give the cause and the next step."""
        self.report(Report("failed", reason))

    def give_up(self, reason: str) -> None:
        """It may or may not have arrived, and nothing more can be learned."""
        self.report(Report("ended", reason))

    def defer_if_told_to_wait(self) -> bool:
        """Call this for a closed session before resuming it."""
        if self.message.if_closed == "wait":
            self.defer("the session is closed; it is delivered when the session is opened again")
        return self.message.if_closed == "wait"


class Edge:
    """A subclass may also answer its own bridges, with methods marked `@handles(SomeRequest)`.

    A bridge asks the service for `attach` with the provider's name, and connects to the address it gets.
    The process stays for as long as one is connected.
    """

    finds_live_eagerly = False  # `discover` of the live ones awaits `in_a_task()` itself, if it has to wait

    def __init__(self, host: Host) -> None:
        self.host = host

    async def run(self) -> None:
        """Background work for the life of the process."""

    async def discover(self, live_only: bool) -> Findings:
        """Every session, or only the live ones. That runs before a send by name: keep it to a millisecond."""
        raise NotImplementedError

    async def session(self, session_id: str) -> Session | None:
        """One session as it is now. A closed one has the permissions that a resume would give it."""
        found = await self.discover(live_only=False)
        return next((session for session in found.sessions if session.session_id == session_id), None)

    async def identify(self, call: HostCall) -> Caller | None:
        """Who made this MCP call: None if another provider should be asked, an error if it cannot be told."""
        return None

    async def deliver(self, attempt: Attempt) -> None:
        """An exception is treated like a crash: `recover` follows."""
        raise NotImplementedError

    async def recover(self, attempt: Attempt) -> None:
        """An earlier attempt was cut short at an unknown point. Look for the id in the provider's records.

        Found: report it and go on watching. Provably absent: `defer` with `retry_in=0`. Never send here.
        """
        attempt.give_up("delivery was interrupted, and this provider's records cannot show whether it arrived")

    async def confirm_returned(self, attempt: Attempt) -> None:
        """The message is being returned as the result of the session's own MCP call (an ask, or its inbox).

        Its id in the session's records: `seen`. The turn over without it (the call was cancelled or timed
        out): `defer` with `retry_in=0`, and it is delivered the ordinary way. Just return if neither shows.
        """

    async def withdraw(self, message: Message) -> bool:
        """Take back a message that the provider has and no model has seen. True only if that is certain."""
        return False

    async def create(self, edge: str, name: str, cwd: str) -> Session:
        """Make a session that `deliver` can then reach, and return it as the provider's records show it."""
        raise AxiOwlError(f"{edge} has no way to create a session; open one yourself, then send to it")

    async def rename(self, session: Session, name: str) -> Session:
        """Return the session as the provider's records then show it. On an error only our own name changes."""
        raise AxiOwlError(f"{session.provider} has no way to rename a session")

    async def hook(self, hook: Hook) -> bytes:
        """What `axiowl hook PROVIDER` prints. `hook.env` has only the provider's declared variables."""
        return b""

    async def check(self) -> list[Check]:
        """What `doctor` can only learn from the running edge, such as live sessions with no bridge."""
        return []
