"""Antigravity's records, written as Antigravity writes them."""

import json
import sqlite3
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

APP, IDE, TERMINAL = "antigravity", "antigravity-ide", "antigravity-cli"
IDLE, RUNNING = "CASCADE_RUN_STATUS_IDLE", "CASCADE_RUN_STATUS_RUNNING"
NEVER = "0001-01-01 00:00:00+00:00"
SCHEMA = """
PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS conversation_summaries (conversation_id text PRIMARY KEY, title text, preview text,
  step_count integer, last_modified_time datetime, workspace_uris text, status text, source text, project_id text,
  agent_name text, parent_conversation_id text, nesting_depth integer, battle_id text, winning_conversation_id text,
  not_fully_idle numeric, killed numeric, last_user_input_time datetime, last_user_input_step_index integer,
  app_data_dir text);
"""


def made(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def summaries(data: Path):
    with closing(sqlite3.connect(made(data / "conversation_summaries.db"), timeout=30)) as database:
        database.executescript(SCHEMA)
        with database:
            yield database


def put_summary(database, conversation_id, cwd=None, title="", preview="", steps=2, status=IDLE, parent=""):
    workspaces = json.dumps([Path(cwd).as_uri()]) if cwd else ""
    # `app_data_dir` names the terminal program even in the app's database.
    row = conversation_id, title, preview, steps, NEVER, workspaces, status, "", "", "", parent, int(bool(parent))
    row += "", "", 0, 0, NEVER, 0, TERMINAL
    database.execute(f"INSERT OR REPLACE INTO conversation_summaries VALUES ({','.join('?' * len(row))})", row)


def write_title(data: Path, conversation_id, title):
    escaped = "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:03o}" for byte in title.encode()
    )
    made(data / "annotations" / f"{conversation_id}.pbtxt").write_text(f'title:"{escaped}"')


def store(data: Path, conversation_id) -> Path:
    return made(data / "conversations" / f"{conversation_id}.db")


def presence(data: Path, conversation_id) -> Path:
    return made(data / "presence" / f"{conversation_id}.lock")


def transcript(data: Path, conversation_id) -> Path:
    return made(data / "brain" / conversation_id / ".system_generated/logs/transcript_full.jsonl")


def populate(home: Path, count: int, huge: int) -> None:
    """`count` conversations, half on each surface; `huge` with a 100 MB transcript; and corrupt files."""
    ids = [str(uuid.UUID(int=2**64 + number)) for number in range(count)]
    for first, name in enumerate((APP, TERMINAL)):
        with summaries(data := home / ".gemini" / name) as database:
            for number in range(first, count, 2):
                put_summary(database, ids[number], home / "work" / f"project-{number % 20}", preview="hello")
                write_title(data, ids[number], f"Conversation {number}")
                store(data, ids[number]).touch()
                if number < huge:
                    step = json.dumps({"source": "MODEL", "type": "PLANNER_RESPONSE", "content": "x" * 100_000})
                    with transcript(data, ids[number]).open("w") as file:
                        file.writelines([f"{step}\n"] * 1000)
    made(home / ".gemini" / APP / "annotations" / f"{ids[0]}.pbtxt").write_bytes(b'title:"\\x\xff')
    made(home / ".gemini" / IDE / "conversation_summaries.db").write_bytes(b"not a database" * 100)
