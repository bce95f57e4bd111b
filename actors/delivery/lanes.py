"""One queue for each session. It decides which message is attempted next, and when."""

import bisect
import time
from collections.abc import Callable
from functools import partial

import anyio
from anyio.abc import TaskGroup
from msgspec.structs import replace

from axiowl.actors.delivery.lane_keys import lane_key, lane_of
from axiowl.actors.delivery.ledger import Ledger
from axiowl.actors.delivery.requests import WindDown
from axiowl.actors.messages import Wake
from axiowl.core.agents import LOCAL, MAILBOX
from axiowl.core.loop_guard import Chain
from axiowl.core.messages import TOOL_RESULT, Message
from axiowl.core.names import SessionKey
from axiowl.providers.table import BY_EDGE
from axiowl.transports.dispatch import handles

SHORTEST_REST, LONGEST_REST = 0.25, 30.0
_WIND_DOWN_SECONDS = 2.0


class _Lane:
    def __init__(self, key: SessionKey, window: int) -> None:
        self.key, self.window = key, window
        self.queued: list[tuple[int, str]] = []  # seq and id, sorted
        self.attempting: dict[str, None] = {}
        self.in_doubt: set[str] = set()  # handed over before a crash, and perhaps about to come back
        self.is_set_back = False  # an attempt came back or was cut short, so the others must end first
        self.rest: anyio.CancelScope | None = None
        self.stuck_since: float | None = None
        self.was_woken = False  # in mid-attempt, so a deferral may be out of date

    @property
    def has_room(self) -> bool:
        if self.rest or self.in_doubt:
            return False
        is_flowing = not self.is_set_back and self.stuck_since is None
        return len(self.attempting) < (self.window if is_flowing else 1)


class Lanes:
    def __init__(self, ledger: Ledger, tasks: TaskGroup) -> None:
        self._ledger, self._tasks = ledger, tasks
        self._lanes: dict[SessionKey, _Lane] = {}
        self._is_winding_down = False
        # Called once an attempt is on disk, with its message's id and that of the attempt before it.
        self.on_attempt: Callable[[str, str], None] = lambda *_: None
        ledger.on_added.append(self._place)
        ledger.on_changed.append(self._place)
        ledger.on_lost.append(lambda message: self._place(replace(message, phase="settled")))

    def resume(self) -> list[Message]:
        """After a restart. Returns the messages whose delivery was cut short."""
        messages = list(self._ledger.open.values())
        cut_short = [message for message in messages if message.phase in ("attempting", "watching")]
        for message in messages:
            self._file(message)
        for message in cut_short:
            self.note_cut_short(message)
        for lane in list(self._lanes.values()):
            self._advance(lane)
        return cut_short

    # What others want to know

    def waiting_for(self, message: Message) -> str:
        lane = self._lanes.get(lane_of(message))
        if message.phase != "queued" or lane is None:
            return message.waiting_for
        first = next(iter(lane.attempting), None) or (lane.queued[0][1] if lane.queued else message.message_id)
        if first == message.message_id or first not in self._ledger.open:
            return message.waiting_for
        reason = self._ledger.open[first].waiting_for
        if reason:
            return f"an earlier message, which waits for: {reason}"
        return f"an earlier message to the same {'session' if message.node_id == LOCAL else 'node'}"

    def chain_in_flight(self, sent: Message) -> Chain | None:
        """A quick model can answer a message before its edge has reported it delivered."""
        lane = self._lanes.get(lane_key(sent.sender_provider, sent.sender_session_id, sent.sender_node_id))
        for message_id in lane.attempting if lane else ():
            message = self._ledger.open[message_id]
            if not message.waiting_for:
                return Chain(message.hops, message.attempted_at)
        return None

    def queued_for(self, edge: str, session_id: str, node_id: str) -> list[Message]:
        """What can be taken out of the lane without overtaking an attempt."""
        lane = self._lanes.get(lane_key(edge, session_id, node_id))
        if lane is None or lane.attempting or lane.in_doubt:
            return []
        return [self._ledger.open[each] for _, each in lane.queued if each not in self._ledger.unsaved]

    @handles(Wake)
    def wake(self, request: Wake) -> str | None:
        lane = self._lanes.get(lane_key(request.edge, request.session_id, request.node_id))
        if lane is None:
            return None
        lane.was_woken = True
        self._end_rest(lane)
        return next(iter(lane.attempting), None)

    @handles(WindDown)
    async def wind_down(self, _: WindDown) -> None:
        self._is_winding_down = True
        opened = self._ledger.open
        with anyio.move_on_after(_WIND_DOWN_SECONDS):
            while any(not opened[each].waiting_for for lane in self._lanes.values() for each in lane.attempting):  # noqa: ASYNC110
                await anyio.sleep(0.01)

    # What became of an attempt

    def note_answer(self, message: Message, *, is_progress: bool) -> None:
        if lane := self._lanes.get(lane_of(message)):
            lane.in_doubt.discard(message.message_id)
            if is_progress:
                lane.stuck_since = None
            self._advance(lane)

    def note_cut_short(self, message: Message) -> None:
        if message.phase == "attempting":
            self._lane_for(message).is_set_back = True
        elif not message.seen and message.method != TOOL_RESULT:
            self._lane_for(message).in_doubt.add(message.message_id)

    def rest(self, message: Message, seconds: float | None) -> None:
        """Called before the message goes back into the queue, so that nothing overtakes it."""
        lane, now = self._lane_for(message), time.monotonic()
        lane.is_set_back, lane.stuck_since = True, lane.stuck_since or now
        if lane.was_woken:
            seconds = 0.0
        elif seconds is None:
            seconds = min(max(SHORTEST_REST, (now - lane.stuck_since) / 10), LONGEST_REST)
        if message.phase == "watching":  # others that the provider lost with it may be about to come back too
            seconds = max(seconds, SHORTEST_REST)
        if lane.rest is None:
            lane.rest = anyio.CancelScope(deadline=anyio.current_time() + seconds)
            self._tasks.start_soon(self._sit_out, lane, lane.rest)
        else:
            lane.rest.deadline = max(lane.rest.deadline, anyio.current_time() + seconds)

    async def _sit_out(self, lane: _Lane, rest: anyio.CancelScope) -> None:
        with rest:
            await anyio.sleep_forever()
        if lane.rest is rest:
            self._end_rest(lane)

    def _end_rest(self, lane: _Lane) -> None:
        if lane.rest:
            lane.rest.cancel()
        lane.rest = None
        self._advance(lane)

    # Keeping each message where its phase says

    def _lane_for(self, message: Message) -> _Lane:
        key = lane_of(message)
        if key not in self._lanes:
            self._lanes[key] = _Lane(key, BY_EDGE[message.provider].window if message.provider in BY_EDGE else 1)
        return self._lanes[key]

    def _file(self, message: Message) -> _Lane | None:
        is_in_lane = message.phase in ("queued", "attempting")
        lane = self._lane_for(message) if is_in_lane else self._lanes.get(lane_of(message))
        if lane is None:
            return None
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
        if message.phase != "watching":
            lane.in_doubt.discard(message.message_id)
        return lane

    def _place(self, message: Message) -> None:
        if message.provider == MAILBOX or message.state == "rejected":
            return
        # An earlier listener may have moved it on already.
        message = message if message.phase == "settled" else self._ledger.open.get(message.message_id, message)
        if (lane := self._file(message)) and message.phase != "attempting":
            self._advance(lane)

    def _advance(self, lane: _Lane) -> None:
        while lane.queued and lane.has_room and not self._is_winding_down:
            if not lane.attempting:
                lane.is_set_back = lane.was_woken = False
            message, behind = self._ledger.open[lane.queued[0][1]], next(reversed(lane.attempting), "")
            attempt = replace(message, phase="attempting", attempts=message.attempts + 1, attempted_at=time.time())
            self._ledger.update(attempt, [], partial(self.on_attempt, message.message_id, behind))
        if not (lane.queued or lane.attempting or lane.in_doubt):
            rest, lane.rest = lane.rest, None
            if rest:
                rest.cancel()
            self._lanes.pop(lane.key, None)
