"""Cursor's records, written as Cursor writes them."""

import hashlib
import json
import os
import re
import sqlite3
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

from axiowl.system.app_folders import settings_folder

KEY_VALUE = "(key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)"
EDITOR_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS ItemTable {KEY_VALUE};
CREATE TABLE IF NOT EXISTS cursorDiskKV {KEY_VALUE};
CREATE TABLE IF NOT EXISTS composerHeaders (composerId TEXT PRIMARY KEY, workspaceId TEXT, createdAt INTEGER,
  lastUpdatedAt INTEGER, isArchived INTEGER, isSubagent INTEGER, recency INTEGER, checkpointAt INTEGER, value TEXT);
"""
ENCRYPTION_KEY = "a-key-that-no-log-may-hold"


def editor_folder(home: Path) -> Path:
    return settings_folder(home, {}) / "Cursor/User"


@contextmanager
def editor_database(home: Path, place: str = "globalStorage"):
    folder = editor_folder(home) / place
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "state.vscdb", timeout=30)) as database:
        database.executescript(f"PRAGMA synchronous = OFF; {EDITOR_SCHEMA}")
        with database:
            yield database


def put(database, key, value, table="cursorDiskKV"):
    database.execute(f"INSERT INTO {table} VALUES (?, ?)", (key, json.dumps(value).encode()))


def put_header(database, chat_id, name, cwd, archived=0, subagent=0, scheme="file"):
    value = {"composerId": chat_id, "workspaceIdentifier": {"uri": {"scheme": scheme, "path": str(cwd)}}}
    row = chat_id, archived, subagent, json.dumps(value | ({"name": name} if name else {}))
    database.execute("INSERT OR REPLACE INTO composerHeaders VALUES (?, 'w', 1, 1, ?, ?, 0, 0, ?)", row)


def put_data(database, chat_id, name=None, turns=1):
    bubbles = [{"bubbleId": str(number), "type": 1} for number in range(turns)]
    data = {"composerId": chat_id, "fullConversationHeadersOnly": bubbles}
    put(database, f"composerData:{chat_id}", data | ({"name": name} if name else {}))


def chat_folder(config: Path, cwd, chat_id) -> Path:
    return config / "chats" / hashlib.md5(os.path.realpath(cwd).encode()).hexdigest() / chat_id


def write_meta(folder: Path, cwd, title=None, **fields):
    meta = {"schemaVersion": 1, "cwd": str(cwd), "hasConversation": True, **fields}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "meta.new").write_text(json.dumps(meta | ({"title": title} if title else {})))
    (folder / "meta.new").replace(folder / "meta.json")


def open_store(folder: Path, name="New Agent"):
    folder.mkdir(parents=True, exist_ok=True)
    store = sqlite3.connect(folder / "store.db", isolation_level=None)
    store.executescript("""
        PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL;
        CREATE TABLE IF NOT EXISTS blobs (id TEXT PRIMARY KEY, data BLOB);
        CREATE TABLE IF NOT EXISTS meta (key TEXT PRIMARY KEY, value TEXT);
    """)
    row = {"agentId": folder.name, "name": name, "blobEncryptionKey": ENCRYPTION_KEY}
    store.execute("INSERT OR IGNORE INTO meta VALUES ('0', ?)", (json.dumps(row).encode().hex(),))
    return store


def project_folder(home: Path, cwd) -> Path:
    return home / ".cursor/projects" / re.sub(r"[^A-Za-z0-9]+", "-", str(cwd)).strip("-")


def transcript(home: Path, cwd, chat_id) -> Path:
    path = project_folder(home, cwd) / "agent-transcripts" / chat_id / f"{chat_id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def transcript_line(role, text) -> str:
    text = f"<user_query>\n{text}\n</user_query>" if role == "user" else text
    return json.dumps({"role": role, "message": {"content": [{"type": "text", "text": text}]}}) + "\n"


def populate(home: Path, count: int, huge: int) -> None:
    """`count` chats, half on each surface; `huge` with a 100 MB transcript; and a corrupt file in each store."""
    ids = [str(uuid.UUID(int=number + 1)) for number in range(count)]
    folders = [home / "work" / f"project-{number}" for number in range(20)]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    open_store(model := home / ".cursor/model-store").close()
    store = (model / "store.db").read_bytes()
    with editor_database(home) as database:
        for number, chat_id in enumerate(ids):
            cwd, title = folders[number % len(folders)], f"Cursor chat {number}"
            if number % 2:
                put_header(database, chat_id, title, cwd)
                put_data(database, chat_id, title, turns=40)
            else:
                write_meta(folder := chat_folder(home / ".cursor", cwd, chat_id), cwd, title if number % 10 else None)
                (folder / "store.db").write_bytes(store)
            if number < huge:
                with transcript(home, cwd, chat_id).open("w") as file:
                    file.writelines([transcript_line("assistant", "x" * 100_000)] * 1000)
    for corrupt in (
        chat_folder(home / ".cursor", folders[0], "corrupt") / "store.db",
        editor_folder(home) / "workspaceStorage/corrupt/state.vscdb",
    ):
        corrupt.parent.mkdir(parents=True)
        corrupt.write_bytes(b"not a database" * 100)
