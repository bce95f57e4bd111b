"""The evidence actor: writes the logs, and tells watchers that something happened."""

import time
from collections import deque
from datetime import UTC, datetime

import anyio
import msgspec
from anyio.abc import TaskGroup

from axiowl.actors.actor import Actor, Surroundings
from axiowl.actors.messages import AgentsChanged, LogError, Trail
from axiowl.core.requests import Activity, AwaitActivity
from axiowl.store.logs import Log
from axiowl.transports.bus import Port
from axiowl.transports.dispatch import handles

_REMEMBERED = 4096
_AGENTS = ""  # in place of a message id
_GATHER_SECONDS = 0.005  # the mail goes first, and under load one write serves many messages


class _StageRecord(msgspec.Struct, gc=False):
    created_at: datetime
    message_id: str
    run_id: str
    provider: str
    target: str
    provider_session_id: str
    node_id: str
    stage: str
    result: str
    detail: str


class Evidence(Actor):
    name = "evidence"

    def __init__(self, around: Surroundings, port: Port, tasks: TaskGroup) -> None:
        super().__init__(around, port, tasks)
        layout, settings = around.layout, around.settings
        paths = layout.delivery_log, layout.events_log, layout.create_log
        self._logs = [Log(path, int(settings.log_megabytes * 1e6), settings.log_files) for path in paths]
        self._unwritten: list[tuple[Trail, float]] = []  # each with when it came
        self._encoder = msgspec.json.Encoder()
        self._errors: dict[Log, str] = {}
        self._recent: deque[str] = deque(maxlen=_REMEMBERED)
        self._cursor = time.time_ns()  # never one that an earlier service gave out
        self._news, self._written = anyio.Event(), anyio.Event()

    async def run(self) -> None:
        while True:
            await self._news.wait()
            await anyio.sleep(_GATHER_SECONDS)
            self._write()
            self._written.set()
            self._news, self._written = anyio.Event(), anyio.Event()

    def stop(self) -> None:
        self.port.drain()
        self._write()
        for log in self._logs:
            log.close()

    @handles(Trail)
    def record(self, trail: Trail) -> None:
        self._unwritten.append((trail, time.time()))
        self._happened(trail.message_id)

    @handles(AgentsChanged)
    def agents_changed(self, _: AgentsChanged) -> None:
        self._happened(_AGENTS)

    @handles(LogError)
    def log_error(self, _: LogError) -> str | None:
        return next(iter(self._errors.values()), None)

    @handles(AwaitActivity)
    async def await_activity(self, request: AwaitActivity) -> Activity:
        while request.cursor == self._cursor:
            await self._written.wait()
        self._write()
        missed = self._cursor - request.cursor
        if not 0 < missed <= len(self._recent):
            return Activity(self._cursor, [], agents_changed=True, complete=False)
        subjects = dict.fromkeys(list(self._recent)[-missed:])
        return Activity(self._cursor, [each for each in subjects if each], _AGENTS in subjects, complete=True)

    def _happened(self, subject: str) -> None:
        self._recent.append(subject)
        self._cursor += 1
        self._news.set()

    def _write(self) -> None:
        unwritten, self._unwritten = self._unwritten, []
        for log, records in zip(self._logs, _records_by_log(unwritten), strict=True):
            if records:
                try:
                    log.append(self._encoder.encode_lines(records))
                    self._errors.pop(log, None)
                except OSError as error:  # the store is the promise; a log must not stop the mail
                    self._errors[log] = f"cannot write the logs: {error}; free some disk space or make them writable"


def _records_by_log(trails: list[tuple[Trail, float]]) -> tuple[list[object], ...]:
    logs: tuple[list[object], ...] = [], [], []
    stages, events, creations = logs
    for trail, came_at in trails:
        now = datetime.fromtimestamp(came_at, UTC)
        about = trail.message_id, trail.run_id, trail.provider, trail.target, trail.session_id, trail.node_id
        for stage in trail.stages:
            moment = datetime.fromtimestamp(stage.at, UTC) if stage.at else now
            record = _StageRecord(moment, *about, stage.name, "ok" if stage.ok else "error", stage.detail)
            (creations if trail.is_create else stages).append(record)
        ids = {"message_id": trail.message_id, "run_id": trail.run_id} if trail.message_id else {}
        for event in trail.events:
            moment = datetime.fromtimestamp(event.at, UTC) if event.at else now
            events.append({"event_type": event.event_type, "created_at": moment, **ids, **event.fields})
    return logs
