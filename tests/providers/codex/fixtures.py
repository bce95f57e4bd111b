"""Codex's files as version 0.177.4 writes them, without Codex."""

import json
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

SANDBOXED = json.dumps({"type": "managed", "file_system": {"entries": ["x" * 700]}}, separators=(",", ":"))
OPEN = '{"type":"disabled"}'
_DEFAULTS = {
    "source": "vscode",
    "cwd": "",
    "title": "the first prompt " * 20,
    "sandbox_policy": SANDBOXED,
    "approval_mode": "on-request",
    "archived": 0,
    "thread_source": "user",
    "name": None,
    "originator": "codex-tui",
}


def record(kind: str, payload: dict, timestamp: str = "2027-01-02T13:00:00.000Z") -> str:
    line = {"timestamp": timestamp, "type": kind, "payload": payload}
    return json.dumps(line, separators=(",", ":"), ensure_ascii=False) + "\n"


def event(kind: str) -> str:
    return record("event_msg", {"type": kind, "turn_id": "turn"})


def item(fields: dict, **options) -> str:
    return record("event_msg", {"type": "item_completed", "turn_id": "turn", "item": fields}, **options)


def prompt(text: str, client_id: str, **options) -> str:
    return item({"type": "UserMessage", "client_id": client_id, "content": [{"type": "text", "text": text}]}, **options)


def tool_output(text: str) -> str:
    return record("response_item", {"type": "custom_tool_call_output", "call_id": "call", "output": text})


class Files:
    """The `.codex` folder of a scratch HOME."""

    def __init__(self, home: Path):
        self.folder = home / ".codex"
        self.index = self.folder / "state_5.sqlite"
        self._day = self.folder / "sessions" / "2027" / "01" / "02"
        self._day.mkdir(parents=True, exist_ok=True)
        self._connection = sqlite3.connect(self.index, isolation_level=None)
        self._connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
            f"CREATE TABLE IF NOT EXISTS threads (id TEXT PRIMARY KEY, rollout_path, {', '.join(_DEFAULTS)})"
        )

    def close(self) -> None:
        self._connection.close()

    def rollout(self, thread_id: str) -> Path:
        return self._day / f"rollout-2027-01-02T13-00-00-{thread_id}.jsonl"

    def append(self, thread_id: str, *lines: str) -> None:
        with self.rollout(thread_id).open("a") as file:
            file.writelines(lines)

    def add(self, **columns) -> str:
        thread_id = str(uuid.uuid4())
        row = {"id": thread_id, "rollout_path": str(self.rollout(thread_id))} | _DEFAULTS
        row |= {"cwd": str(self.folder.parent)} | columns
        marks = ", ".join("?" * len(row))
        self._connection.execute(f"INSERT INTO threads ({', '.join(row)}) VALUES ({marks})", list(row.values()))
        meta = {key: row[key] for key in ("id", "cwd", "originator", "source")}
        self.append(thread_id, record("session_meta", meta | {"base_instructions": {"text": "word " * 4000}}))
        if row["name"]:
            with (self.folder / "session_index.jsonl").open("a") as names:
                print(json.dumps({"id": thread_id, "thread_name": str(row["name"])}), file=names)
        return thread_id


def populate(home: Path, count: int, huge: int) -> None:
    """`count` closed sessions in 50 folders, `huge` of them with a rollout of 100 MB."""
    with closing(Files(home)) as files:
        for number in range(count):
            project = home / "projects" / f"project-{number % 50}"
            project.mkdir(parents=True, exist_ok=True)
            thread_id = files.add(name=f"Codex task {number}", cwd=str(project))
            work = [tool_output("x" * 100_000)] * (1000 if number < huge else 0)
            files.append(thread_id, event("task_started"), prompt("hello", "typed"), *work, event("task_complete"))
