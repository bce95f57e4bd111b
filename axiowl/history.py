"""Looking back at messages. It reads the store and the logs itself, so a long search delays no mail."""

import os
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from axiowl.core.diagnosis import Diagnosis, diagnose
from axiowl.core.errors import AxiOwlError
from axiowl.core.messages import Letter, Message, Receipt
from axiowl.core.names import Directory
from axiowl.store import logs
from axiowl.store import messages as table
from axiowl.store.agents import load_agents
from axiowl.store.database import Reader
from axiowl.system.lines import lines_containing
from axiowl.system.paths import Layout
from axiowl.transports.caller import Caller

_IDS_A_QUERY = 500


class Filter(NamedTuple):
    agent_ids: tuple[tuple[str, ...], ...] = ()  # one of each group is its sender or its target
    target_id: str = ""
    run_id: str = ""
    state: str = ""
    text: str = ""


class Step(msgspec.Struct, frozen=True):
    stage: str
    result: str
    detail: str
    created_at: str
    node_id: str
    after_ms: float  # since the step before


class Trace(NamedTuple):
    message: Message
    steps: list[Step]
    diagnosis: Diagnosis


class History:
    """For one thread."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._service = layout, Caller(layout)
        if not os.path.exists(layout.store):
            self._service.call("status", {})  # which makes it
        self._reader = Reader(layout.store)

    def close(self) -> None:
        self._reader.close()
        self._service.close()

    def find(self, typed: str) -> Message:
        if found := self.by_ids([table.full_id(self._reader, typed) or ""]):
            return found[0]
        raise table.no_such_message(typed)

    def last(self) -> Message:
        if found := table.select(self._reader, "WHERE sender_id != 'axiowl' ORDER BY seq DESC LIMIT 1"):
            return self._as_of_now(found)[0]
        raise AxiOwlError("no message has been sent yet; try `axiowl send --to me --from me --body hello`")

    def agent_ids(self, typed: str) -> tuple[str, ...]:
        directory = Directory({}, load_agents(self._reader))
        if agents := [*directory.match(typed).best, *directory.called(typed)]:
            return tuple({agent.agent_id for agent in agents})
        raise AxiOwlError(
            f"no agent is called {typed!r}; nearest names: {', '.join(directory.nearest(typed)) or 'none'}"
        )

    def newest(self, wanted: Filter, count: int) -> list[Message]:
        """Oldest first."""
        clause, values = _where(wanted)
        return self._as_of_now(table.select(self._reader, f"{clause} ORDER BY seq DESC LIMIT ?", *values, count)[::-1])

    def by_ids(self, message_ids: Sequence[str], wanted: Filter = Filter()) -> list[Message]:  # noqa: B008
        # The state is checked afterwards, since the service may know a newer one than the disk.
        clause, values = _where(wanted._replace(state=""))
        found = []
        for start in range(0, len(message_ids), _IDS_A_QUERY):
            some = message_ids[start : start + _IDS_A_QUERY]
            found += table.select(self._reader, f"{clause} AND message_id IN ({_marks(some)})", *values, *some)
        found.sort(key=lambda message: message.seq)
        return [message for message in self._as_of_now(found) if wanted.state in ("", message.state)]

    def conversation(self, message: Message) -> list[str]:
        """The ids of everything that is tied to it by replies."""
        while (earlier := table.by_id(self._reader, message.reply_to)) and earlier.seq < message.seq:
            message = earlier
        ids = {message.message_id: None}
        sql = "SELECT message_id, reply_to FROM messages WHERE seq > ? AND reply_to != '' ORDER BY seq"
        for message_id, reply_to in self._reader.rows(sql, message.seq):
            if reply_to in ids:
                ids[message_id] = None
        return list(ids)

    def body(self, message: Message) -> str:
        return table.body_of(self._reader, message)

    def entry(self, message: Message) -> dict[str, Any]:
        """Its receipt and its letter, as one JSON object."""
        entry: dict[str, Any] = msgspec.to_builtins(Receipt.of(message))
        return entry | dict(msgspec.to_builtins(Letter.of(message, self.body(message))))

    def traces(self, messages: Sequence[Message], shared_text: str) -> list[Trace]:
        """`shared_text` is in every log record about them: the message's id, or the run's."""
        records: dict[str, list[dict[str, Any]]] = {message.message_id: [] for message in messages}
        needle, oldest = msgspec.json.encode(shared_text), min(message.created_at for message in messages)
        for path in reversed(logs.with_rotated(self._layout.delivery_log)):
            if path.stat().st_mtime < oldest - 86400:  # a day's grace, for clocks that were set
                break
            for record in logs.records(lines_containing(path, needle)):
                records.get(record.get("message_id", ""), []).append(record)
        return [_trace(message, records[message.message_id][::-1]) for message in messages]

    def _as_of_now(self, messages: list[Message]) -> list[Message]:
        """An open message may be a commit ahead in the service, which also knows what it waits behind."""
        calls = {
            self._service.start("get_receipt", {"message_id": message.message_id}): index
            for index, message in enumerate(messages)
            if message.phase != "settled"
        }
        while calls:
            call_id, _, fields = self._service.next()
            index, receipt = calls.pop(call_id), msgspec.convert(fields, Receipt)
            messages[index] = msgspec.structs.replace(
                messages[index],
                state=receipt.state,
                phase="settled" if receipt.settled else messages[index].phase,
                seen=receipt.seen_in_conversation,
                waiting_for=receipt.waiting_for or "",
                error=receipt.error or "",
            )
        return messages


def _trace(message: Message, records: list[dict[str, Any]]) -> Trace:
    steps, before = [], None
    for record in records:
        moment = datetime.fromisoformat(record["created_at"])
        elapsed = max(0.0, (moment - (before or moment)).total_seconds())
        facts = (record[name] for name in ("stage", "result", "detail", "created_at", "node_id"))
        steps.append(Step(*facts, after_ms=round(elapsed * 1000, 1)))  # type: ignore[misc]
        before = moment
    failed = next((step.stage for step in reversed(steps) if step.result == "error"), None)
    return Trace(message, steps, diagnose(message, failed))


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def _where(wanted: Filter) -> tuple[str, list[object]]:
    tests: list[str] = ["1"]
    values: list[object] = []
    for ids in wanted.agent_ids:
        # The plus keeps SQLite walking back from the newest message, which usually ends early.
        tests.append(f"(+sender_id IN ({_marks(ids)}) OR +target_id IN ({_marks(ids)}))")
        values += ids * 2
    for column, value in ("target_id", wanted.target_id), ("run_id", wanted.run_id), ("state", wanted.state):
        if value:
            tests.append(f"{column} = ? AND {column} != ''")
            values.append(value)
    if wanted.text:
        test, pattern = _containing(wanted.text)
        tests.append(f"EXISTS (SELECT 1 FROM bodies WHERE bodies.seq = messages.seq AND body {test})")
        values.append(pattern)
    return f"WHERE {' AND '.join(tests)}", values


def _containing(text: str) -> tuple[str, str]:
    """A test that ignores letter case. LIKE is quicker, but knows only ASCII letters."""
    if text.isascii():
        return "LIKE ? ESCAPE '!'", "%" + "".join(f"!{each}" if each in "!%_" else each for each in text) + "%"
    cases = ({form for form in (each, each.lower(), each.upper()) if len(form) == 1} for each in text)
    return "GLOB ?", "*" + "".join(f"[{''.join(forms)}]" if forms != {"^"} else "^" for forms in cases) + "*"
