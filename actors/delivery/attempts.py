"""Talking to the edges: one call for each attempt, and a look at the provider's records if it is cut short."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal

import anyio
from anyio.abc import TaskGroup
from msgspec import Raw
from msgspec.structs import replace

from axiowl.actors.delivery.lanes import Lanes
from axiowl.actors.delivery.ledger import HANDED_OFF, Ledger
from axiowl.actors.delivery.requests import DeliverBehind
from axiowl.actors.messages import Deliver, Event, to_child
from axiowl.core.agents import MAILBOX
from axiowl.core.errors import BadRequest, NotStarted, StoreError
from axiowl.core.loop_guard import Chain
from axiowl.core.messages import TOOL_RESULT, Message
from axiowl.core.progress import Report, Stage
from axiowl.core.visible import visible_body
from axiowl.providers.table import BY_EDGE, EDGE_NAMES
from axiowl.transports.bus import Port
from axiowl.transports.channel import decode
from axiowl.transports.wire import DONE, ITEM

# The pauses after an edge fails over one message. When they run out, the message is settled.
RETRY_PAUSES = (0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
MAX_BREAKDOWNS = 5  # fewer than take an edge down, so that one bad message cannot
_FORGIVEN_AFTER_SECONDS = 120.0

Step = Literal["deliver", "recover", "confirm_returned"]


class _Trouble:
    def __init__(self) -> None:
        self.failures = 0
        self.breakdowns = 0  # failures in mid-delivery
        self.last_error, self.last_at = "", time.monotonic()


class _EdgeCall:
    cancel: Callable[[], None]

    def __init__(self, message_id: str, step: Step, is_recovery: bool) -> None:
        self.message_id, self.step, self.is_recovery = message_id, step, is_recovery


class Attempts:
    def __init__(self, ledger: Ledger, lanes: Lanes, port: Port, tasks: TaskGroup) -> None:
        self._ledger, self._lanes, self._port, self._tasks = ledger, lanes, port, tasks
        self._calls: dict[str, _EdgeCall] = {}  # the one that speaks for each message
        self._trouble: dict[str, _Trouble] = {}
        self._postponed: dict[str, list[Callable[[], None]]] = {}
        lanes.on_attempt = self._call_edge
        ledger.on_changed.insert(0, self._forget_if_over)

    def resume(self) -> None:
        for message in self._lanes.resume():
            self._call_edge(message.message_id, is_recovery=True)

    def _forget_if_over(self, message: Message) -> None:
        if message.phase not in ("attempting", "watching"):
            self._calls.pop(message.message_id, None)
        if message.phase == "settled":
            self._trouble.pop(message.message_id, None)

    def _call_edge(self, message_id: str, behind: str = "", *, is_recovery: bool = False) -> None:
        message = self._ledger.open.get(message_id)
        if not message or message.phase not in ("attempting", "watching") or message_id in self._calls:
            return
        if message.attempts == 1 and not is_recovery and message.method != TOOL_RESULT:
            self._ledger.log(message, HANDED_OFF, [Event("delivery_handoff_started", {"provider": message.provider})])
        provider = BY_EDGE.get(message.provider)
        if provider is None:
            advice = f"add the agent again with one of: {', '.join(EDGE_NAMES)}"
            self._ledger.apply(message_id, Report("failed", f"provider {message.provider!r} has no edge; {advice}"))
            return
        try:
            body, tool_name = self._ledger.body(message), provider.edges[message.provider]
        except StoreError as error:
            self._ledger.apply(message_id, Report("ended" if is_recovery else "failed", str(error)))
            return
        step: Step = "confirm_returned" if message.method == TOOL_RESULT else "recover" if is_recovery else "deliver"
        deliver = Deliver(message, visible_body(message, body, tool_name) if tool_name else body, step)
        request = DeliverBehind(deliver, behind) if provider.window > 1 and step == "deliver" else deliver
        call = self._calls[message_id] = _EdgeCall(message_id, step, is_recovery)
        call.cancel = self._port.start(to_child(provider.name, request), partial(self._on_answer, call))

    def _on_answer(self, call: _EdgeCall, kind: int, code: str, payload: Raw) -> None:
        if self._calls.get(call.message_id) is not call or self._ledger.is_closed:
            return  # the message has moved on, and that call is only tidying up
        if call.message_id in self._postponed:
            self._postponed[call.message_id].append(partial(self._on_answer, call, kind, code, payload.copy()))
            return
        message = self._ledger.open[call.message_id]
        if kind == ITEM:
            try:
                report = decode(payload, Report | None)
            except BadRequest as error:
                call.cancel()
                self._on_failure(call, message, f"its edge sent a {error}", untouched=False)
            else:
                self._on_report(call, message, report)
        elif kind == DONE:
            # A result that the session's own call was handed is no news to its sender.
            is_news = call.step != "confirm_returned" or call.is_recovery
            self._ledger.apply(call.message_id, Report("ended"), tell_sender=is_news)
        else:
            untouched = code == NotStarted.code and call.step == "deliver"
            self._on_failure(call, message, decode(payload, str), untouched=untouched)

    def _on_report(self, call: _EdgeCall, message: Message, report: Report | None) -> None:
        """No report says that a recovery has found nothing wrong so far."""
        if report and report.kind == "deferred" and not message.seen:
            if call.step == "deliver":  # the edge works again
                self._trouble.pop(message.message_id, None)
            trouble = self._trouble.get(message.message_id)
            if trouble and trouble.breakdowns >= MAX_BREAKDOWNS:
                report = Report("failed", f"its edge broke down over it {MAX_BREAKDOWNS} times: {trouble.last_error}")
            else:
                self._lanes.rest(message, report.retry_in)
        if report:
            self._ledger.apply(message.message_id, report)
        if report is None or report.kind not in ("deferred", "noted"):
            self._lanes.note_answer(message, is_progress=report is not None)

    def _on_failure(self, call: _EdgeCall, message: Message, error: str, *, untouched: bool) -> None:
        message_id = message.message_id
        del self._calls[message_id]
        trouble = self._trouble.setdefault(message_id, _Trouble())
        if message.phase == "watching" and time.monotonic() - trouble.last_at > _FORGIVEN_AFTER_SECONDS:
            trouble.failures = 0
        trouble.failures += 1
        trouble.breakdowns += call.step == "deliver" and not untouched
        trouble.last_error, trouble.last_at = error, time.monotonic()
        stage = "delivery_worker_handoff_failed" if untouched else "delivery_interrupted"
        self._ledger.log(message, [Stage(stage, error, ok=False)], [Event("delivery_handoff_failed", {"error": error})])
        if trouble.failures > len(RETRY_PAUSES):
            self._ledger.apply(message_id, Report("failed" if untouched else "ended", error))
        elif untouched:
            self._lanes.rest(message, RETRY_PAUSES[trouble.failures - 1])
            self._ledger.apply(message_id, Report("deferred", f"its edge: {error}"))
        else:
            self._lanes.note_cut_short(message)
            self._tasks.start_soon(self._recover_after, message_id, RETRY_PAUSES[trouble.failures - 1])

    async def _recover_after(self, message_id: str, pause: float) -> None:
        await anyio.sleep(pause)
        self._call_edge(message_id, is_recovery=True)

    # Taking a message back from its provider

    @contextlib.contextmanager
    def reports_postponed(self, message_id: str) -> Iterator[None]:
        """The edge may see a withdrawal as a loss, and ask for another attempt."""
        self._postponed.setdefault(message_id, [])
        try:
            yield
        finally:
            for answer in self._postponed.pop(message_id, ()):
                answer()

    def stop_edge(self, message_id: str) -> None:
        if call := self._calls.pop(message_id, None):
            call.cancel()

    # Messages that the session's own MCP call returns

    def after_return(self, message: Message, *, was_returned: bool) -> None:
        """Once it is on disk as a tool result: look for proof, or deliver it after all if the call is gone."""
        if was_returned and message.provider != MAILBOX:
            chain = self._ledger.set_chain(message.target_id, Chain(message.hops, message.attempted_at))
            self._ledger.writer.insist([chain])
            self._ledger.log(message, [*HANDED_OFF, Stage("provider_handoff_started_unverified", message.evidence)], [])
            self._call_edge(message.message_id)
        elif not was_returned and message.provider == MAILBOX:
            unread = replace(message, unread=True, method=MAILBOX)
            self._ledger.update(unread, [], lambda: self._ledger.changed(unread))
        elif not was_returned:
            self._ledger.apply(message.message_id, Report("deferred"))
