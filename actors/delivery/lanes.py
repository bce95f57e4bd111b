"""One queue for each session: attempts in order, each on disk before the provider is touched."""

import bisect
import time
from collections.abc import Callable
from functools import partial

import anyio
from anyio.abc import TaskGroup
from msgspec import Raw
from msgspec.structs import replace

from axiowl.actors.delivery.ledger import Ledger
from axiowl.actors.messages import Deliver, Event, Wake, to_child
from axiowl.core.agents import MAILBOX
from axiowl.core.errors import NotStarted, StoreError
from axiowl.core.loop_guard import Chain
from axiowl.core.messages import TOOL_RESULT, Message
from axiowl.core.names import SessionKey
from axiowl.core.progress import Report, Stage
from axiowl.core.visible import visible_body
from axiowl.providers.table import BY_EDGE, EDGE_NAMES
from axiowl.transports.bus import Port
from axiowl.transports.channel import decode
from axiowl.transports.dispatch import handles
from axiowl.transports.wire import DONE, ITEM

# The pauses after an edge fails over one message. When they run out, the message is settled.
RETRY_PAUSES = (0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)
_SHORTEST_REST, _LONGEST_REST = 0.25, 30.0


def _key(edge: str, session_id: str, node_id: str) -> SessionKey:
    return node_id, BY_EDGE[edge].name if edge in BY_EDGE else edge, session_id


class _Lane:
    def __init__(self, key: SessionKey, window: int) -> None:
        self.key, self.window = key, window
        self.queued: list[tuple[int, str]] = []  # seq and id, sorted
        self.attempting: dict[str, None] = {}
        self.rest: anyio.CancelScope | None = None
        self.stuck_since: float | None = None
        self.was_woken = False  # in mid-attempt, so a deferral may be out of date


class Lanes:
    def __init__(self, ledger: Ledger, port: Port, tasks: TaskGroup) -> None:
        self._ledger, self._port, self._tasks = ledger, port, tasks
        self._lanes: dict[SessionKey, _Lane] = {}
        self._calls: dict[str, Callable[[], None]] = {}  # the edge call that speaks for each message
        self._failures: dict[str, int] = {}
        ledger.on_added.append(self._place)
        ledger.on_changed.append(self._place)
        ledger.on_lost.append(lambda message: self._place(replace(message, phase="settled")))

    def resume(self) -> None:
        """After a restart: find out what became of the attempts that were cut short, then go on."""
        messages = list(self._ledger.open.values())
        for message in messages:
            self._file(message)
        for message in messages:
            if message.phase in ("attempting", "watching"):
                self._call_edge(message.message_id, is_recovery=True)
        for lane in list(self._lanes.values()):
            self._advance(lane)

    # What others want to know

    def waiting_for(self, message: Message) -> str:
        lane = self._lanes.get(_key(message.provider, message.session_id, message.node_id))
        if message.phase != "queued" or lane is None:
            return message.waiting_for
        first = next(iter(lane.attempting), None) or (lane.queued[0][1] if lane.queued else message.message_id)
        if first == message.message_id or first not in self._ledger.open:
            return message.waiting_for
        reason = self._ledger.open[first].waiting_for
        return f"an earlier message, which waits for: {reason}" if reason else "an earlier message to the same session"

    def chain_in_flight(self, sent: Message) -> Chain | None:
        """A quick model can answer a message before its edge has reported it delivered."""
        lane = self._lanes.get(_key(sent.sender_provider, sent.sender_session_id, sent.sender_node_id))
        for message_id in lane.attempting if lane else ():
            message = self._ledger.open[message_id]
            if not message.waiting_for:
                return Chain(message.hops, message.attempted_at)
        return None

    def queued_for(self, edge: str, session_id: str, node_id: str) -> list[Message]:
        """What can be taken out of the lane without overtaking an attempt."""
        lane = self._lanes.get(_key(edge, session_id, node_id))
        if lane is None or lane.attempting:
            return []
        return [self._ledger.open[each] for _, each in lane.queued if each not in self._ledger.unsaved]

    @handles(Wake)
    def wake(self, request: Wake) -> str | None:
        lane = self._lanes.get(_key(request.edge, request.session_id, request.node_id))
        if lane is None:
            return None
        lane.was_woken = bool(lane.attempting)
        self._end_rest(lane)
        return next(iter(lane.attempting), None)

    # Keeping each message where its phase says

    def _file(self, message: Message) -> _Lane | None:
        key = _key(message.provider, message.session_id, message.node_id)
        lane = self._lanes.get(key)
        if lane is None:
            if message.phase not in ("queued", "attempting"):
                return None
            lane = self._lanes[key] = _Lane(key, BY_EDGE[message.provider].window if message.provider in BY_EDGE else 1)
        entry = message.seq, message.message_id
        index = bisect.bisect_left(lane.queued, entry)
        is_queued = lane.queued[index : index + 1] == [entry]
        if is_queued and message.phase != "queued":
            del lane.queued[index]
        elif message.phase == "queued" and not is_queued:
            lane.queued.insert(index, entry)
        if message.phase == "attempting":
            lane.attempting[message.message_id] = None
        else:
            lane.attempting.pop(message.message_id, None)
        return lane

    def _place(self, message: Message) -> None:
        if message.provider == MAILBOX or message.state == "rejected":
            return
        if message.phase not in ("attempting", "watching"):
            self._calls.pop(message.message_id, None)
        if message.phase == "settled":
            self._failures.pop(message.message_id, None)
        if (lane := self._file(message)) and message.phase != "attempting":
            self._advance(lane)

    def _advance(self, lane: _Lane) -> None:
        while lane.queued and lane.rest is None and len(lane.attempting) < lane.window:
            message = self._ledger.open[lane.queued[0][1]]
            attempt = replace(message, phase="attempting", attempts=message.attempts + 1, attempted_at=time.time())
            self._ledger.update(attempt, [], partial(self._call_edge, message.message_id, is_recovery=False))
        if not lane.queued and not lane.attempting:
            if lane.rest:
                lane.rest.cancel()
            self._lanes.pop(lane.key, None)

    def _rest(self, message: Message, seconds: float | None) -> None:
        """Called before the message goes back into the queue, so that nothing overtakes it."""
        key = _key(message.provider, message.session_id, message.node_id)
        lane = self._lanes.setdefault(key, _Lane(key, BY_EDGE[message.provider].window))
        now = time.monotonic()
        lane.stuck_since = lane.stuck_since or now
        if lane.was_woken:
            seconds, lane.was_woken = 0.0, False
        elif seconds is None:
            seconds = min(max(_SHORTEST_REST, (now - lane.stuck_since) / 10), _LONGEST_REST)
        if message.phase == "watching":  # others that the provider lost with it may be about to come back too
            seconds = max(seconds, _SHORTEST_REST)
        if lane.rest:
            lane.rest.cancel()
        lane.rest = scope = anyio.CancelScope()

        async def end_later(pause: float) -> None:
            with scope:
                await anyio.sleep(pause)
                self._end_rest(lane)

        self._tasks.start_soon(end_later, seconds)

    def _end_rest(self, lane: _Lane) -> None:
        if lane.rest:
            lane.rest.cancel()
        lane.rest = None
        self._advance(lane)

    # Talking to the edge

    def _call_edge(self, message_id: str, *, is_recovery: bool) -> None:
        message = self._ledger.open.get(message_id)
        if message is None or message.phase not in ("attempting", "watching") or self._ledger.is_closed:
            return
        if message.attempts == 1 and not is_recovery and message.method != TOOL_RESULT:
            stages = [Stage("delivery_worker_handoff_started"), Stage("provider_write_started")]
            self._ledger.log(message, stages, [Event("delivery_handoff_started", {"provider": message.provider})])
        provider = BY_EDGE.get(message.provider)
        if provider is None:
            reason = (
                f"provider {message.provider!r} has no edge; add the agent again with one of: {', '.join(EDGE_NAMES)}"
            )
            self._ledger.apply(message_id, Report("failed", reason))
            return
        try:
            body, tool_name = self._ledger.body(message), provider.edges[message.provider]
        except StoreError as error:
            self._ledger.apply(message_id, Report("ended" if is_recovery else "failed", str(error)))
            return
        text = visible_body(message, body, tool_name) if tool_name else body
        step = "confirm_returned" if message.method == TOOL_RESULT else "recover" if is_recovery else "deliver"
        request = to_child(provider.name, Deliver(message, text, step))  # type: ignore[arg-type]

        def on_answer(kind: int, code: str, payload: Raw) -> None:
            if self._calls.get(message_id) is not cancel:
                return  # the message has moved on, and that call is only tidying up
            if kind == ITEM:
                self._on_report(message_id, decode(payload, Report))
            elif kind == DONE:
                # A result that the session's own call was handed is no news to its sender.
                self._ledger.apply(message_id, Report("ended"), tell_sender=step != "confirm_returned" or is_recovery)
            else:
                self._on_failure(
                    message_id, decode(payload, str), untouched=code == NotStarted.code and step == "deliver"
                )

        cancel = self._calls[message_id] = self._port.start(request, on_answer)

    def _on_report(self, message_id: str, report: Report) -> None:
        message = self._ledger.open[message_id]
        if report.kind == "deferred" and not message.seen:
            self._failures.pop(message_id, None)
            self._rest(message, report.retry_in)
        elif lane := self._lanes.get(_key(message.provider, message.session_id, message.node_id)):
            lane.stuck_since, lane.was_woken = None, False
        self._ledger.apply(message_id, report)

    def _on_failure(self, message_id: str, error: str, *, untouched: bool) -> None:
        message = self._ledger.open[message_id]
        del self._calls[message_id]
        failures = self._failures[message_id] = self._failures.get(message_id, 0) + 1
        stage = "delivery_worker_handoff_failed" if untouched else "delivery_interrupted"
        self._ledger.log(message, [Stage(stage, error, ok=False)], [Event("delivery_handoff_failed", {"error": error})])
        if failures > len(RETRY_PAUSES):
            self._ledger.apply(message_id, Report("failed" if untouched else "ended", error))
        elif untouched:
            self._rest(message, RETRY_PAUSES[failures - 1])
            self._ledger.apply(message_id, Report("deferred", f"its edge: {error}"))
        else:
            self._tasks.start_soon(self._recover_after, message_id, RETRY_PAUSES[failures - 1])

    async def _recover_after(self, message_id: str, pause: float) -> None:
        await anyio.sleep(pause)
        if message_id not in self._calls:
            self._call_edge(message_id, is_recovery=True)

    def stop_edge(self, message_id: str) -> None:
        if cancel := self._calls.pop(message_id, None):
            cancel()

    # Messages that the session's own MCP call returns

    def after_return(self, message: Message, *, was_returned: bool) -> None:
        """Once it is on disk as a tool result: look for proof, or deliver it after all if the call is gone."""
        if was_returned and message.provider != MAILBOX:
            chain = self._ledger.set_chain(message.target_id, Chain(message.hops, message.attempted_at))
            self._ledger.writer.insist([chain])
            stages = [Stage("delivery_worker_handoff_started"), Stage("provider_write_started")]
            self._ledger.log(message, [*stages, Stage("provider_handoff_started_unverified", message.evidence)], [])
            self._call_edge(message.message_id, is_recovery=False)
        elif not was_returned and message.provider == MAILBOX:
            unread = replace(message, unread=True, method=MAILBOX)
            self._ledger.update(unread, [], lambda: self._ledger.changed(unread))
        elif not was_returned:
            self._ledger.apply(message.message_id, Report("deferred"))
