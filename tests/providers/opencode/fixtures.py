"""OpenCode's database, with the columns and indexes of version 1.19.5 that matter to a reader."""

import itertools
import json
import sqlite3
from contextlib import closing
from pathlib import Path

HUGE_BYTES = 100 * 2**20
SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS session (id text PRIMARY KEY, project_id text NOT NULL, parent_id text,
    directory text NOT NULL, title text NOT NULL, agent text, model text, time_created integer NOT NULL,
    time_archived integer);
CREATE TABLE IF NOT EXISTS message (id text PRIMARY KEY, session_id text NOT NULL, time_created integer NOT NULL,
    data text NOT NULL);
CREATE TABLE IF NOT EXISTS part (id text PRIMARY KEY, message_id text NOT NULL, session_id text NOT NULL,
    data text NOT NULL);
CREATE INDEX IF NOT EXISTS session_parent_idx ON session (parent_id);
CREATE INDEX IF NOT EXISTS message_session_time_created_id_idx ON message (session_id, time_created, id);
CREATE INDEX IF NOT EXISTS part_message_id_id_idx ON part (message_id, id);
CREATE INDEX IF NOT EXISTS part_session_idx ON part (session_id);
"""


class Records:
    """`home` is the scratch HOME. Each row is a second younger than the one before."""

    def __init__(self, home: Path):
        self.home, self.path = home, home / ".local/share/opencode/opencode.db"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.connection = sqlite3.connect(self.path, isolation_level=None)
        self.connection.executescript(SCHEMA)
        self._numbers = itertools.count(1)

    def close(self) -> None:
        self.connection.close()

    def _insert(self, table: str, prefix: str, **row) -> str:
        number = next(self._numbers)
        row = {"id": f"{prefix}_{number:026}", **row} | ({} if table == "part" else {"time_created": number * 1000})
        self.connection.execute(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", list(row.values())
        )
        return row["id"]

    def session(self, title: str = "A title", **columns) -> str:
        return self._insert(
            "session", "ses", **{"project_id": "global", "directory": str(self.home)} | columns, title=title
        )

    def message(self, session_id: str, *parts: dict, **data) -> str:
        message_id = self._insert("message", "msg", session_id=session_id, data=json.dumps(data))
        for part in parts:
            self._insert("part", "prt", message_id=message_id, session_id=session_id, data=json.dumps(part))
        return message_id

    def prompt(self, session_id: str, text: str, agent: str = "build", **part) -> str:
        model = {"providerID": "mock", "modelID": "m"}
        return self.message(session_id, {"type": "text", "text": text, **part}, role="user", agent=agent, model=model)

    def answer(self, session_id: str, prompt_id: str, *parts: dict) -> str:
        return self.message(session_id, {"type": "step-start"}, *parts, role="assistant", parentID=prompt_id)


def populate(home: Path, count: int, huge: int) -> None:
    """`count` closed sessions, of which `huge` have 100 MB of messages."""
    words = {"type": "text", "text": "words " * 10_000}
    with closing(Records(home)) as records:
        records.connection.execute("BEGIN")
        for number in range(count):
            session_id = records.session(f"OpenCode session {number}")
            prompt_id = records.prompt(session_id, "hello")
            for _ in range(HUGE_BYTES // len(words["text"]) if number < huge else 0):
                records.answer(session_id, prompt_id, words)
        records.connection.execute("COMMIT")
