"""Copilot's files, in the shapes that version 1.0.102 writes."""

import json
import os
import time
import uuid
from pathlib import Path

import yaml

HUGE_BYTES = 100 * 2**20


def event(kind: str, timestamp: str = "2027-01-02T10:00:00.000Z", **data) -> str:
    record = {"type": kind, "data": data, "id": str(uuid.uuid4()), "timestamp": timestamp, "parentId": None}
    return json.dumps(record, separators=(",", ":")) + "\n"


def add_session(home: Path, session_id: str | None = None, events: list[str] | None = None, **fields) -> Path:
    """`home` is the scratch HOME. With no `events` there is no transcript, as before the first prompt."""
    folder = home / ".copilot" / "session-state" / (session_id or str(uuid.uuid4()))
    folder.mkdir(parents=True, exist_ok=True)
    stamp = "2027-01-02T10:00:00.000Z"
    workspace = {"id": folder.name, "cwd": str(home), "client_name": "github/cli", "user_named": False}
    workspace |= {"summary_count": 0, "fork_count": 0, "created_at": stamp, "updated_at": stamp, **fields}
    (folder / "workspace.yaml").write_text(yaml.dump(workspace, Dumper=yaml.CSafeDumper, sort_keys=False))
    if events is not None:
        (folder / "events.jsonl").write_text("".join(events))
    return folder


def populate(home: Path, count: int, huge: int) -> None:
    """`count` closed sessions from yesterday, of which `huge` have a 100 MB transcript."""
    answer, yesterday = event("assistant.message", content="words " * 10_000), time.time() - 86_400
    for number in range(count):
        answers = [answer] * (HUGE_BYTES // len(answer)) if number < huge else []
        events = [event("user.message", content="hello"), *answers]
        folder = add_session(home, events=events, name=f"Copilot session {number}")
        for path in (folder / "workspace.yaml", folder):
            os.utime(path, (yesterday, yesterday))
