"""The editor's chats, read from `state.vscdb`."""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from axiowl.core.agents import Findings, Session
from axiowl.providers.cursor import EDITOR
from axiowl.providers.records import json_object
from axiowl.providers.snapshots import (
    Remembered,
    Stored,
    database_stamp,
    local_folder,
    names_in,
    open_snapshot,
    text_at,
)

UNTITLED = "New Agent"
_DATA = "composerData:"
_USER_BUBBLE = 1


class _Header(NamedTuple):
    name: str
    cwd: str
    hidden: bool  # archived, or a subagent's
    updated: object = None


class _Data(msgspec.Struct, rename="camel"):
    name: str | None = None
    full_conversation_headers_only: list[msgspec.Raw] | None = None


def _header(record: dict[str, Any], cwd: str = "", hidden: bool = False, updated: object = None) -> _Header:
    if text_at(record, "workspaceIdentifier", "uri", "scheme") == "file":
        cwd = text_at(record, "workspaceIdentifier", "uri", "fsPath") or text_at(
            record, "workspaceIdentifier", "uri", "path"
        )
    hidden = hidden or bool(record.get("isArchived") or record.get("isSubagent"))
    return _Header(text_at(record, "name"), cwd, hidden, updated or record.get("lastUpdatedAt"))


def _listed_in(connection: sqlite3.Connection, key: str, cwd: str = "") -> dict[str, _Header]:
    row = connection.execute("SELECT CAST(value AS BLOB) FROM ItemTable WHERE key = ?", (key,)).fetchone()
    records = json_object(row[0] or b"").get("allComposers") if row else None
    listed = records if isinstance(records, list) else []
    return {chat_id: _header(record, cwd) for record in listed if (chat_id := text_at(record, "composerId"))}


class EditorChats:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._database = folder / "globalStorage/state.vscdb"
        self._indexes: Remembered[dict[str, _Header]] = Remembered()
        self._chats: Remembered[tuple[str, bool]] = Remembered()

    def all(self) -> Findings:
        if not self._database.exists():
            return Findings([])
        problems: list[str] = []
        try:
            headers = self._index(problems)
            with open_snapshot(self._database) as connection:
                # A rewritten row gets a new rowid, which the key's index gives without reading the value.
                rows = "SELECT key, rowid FROM cursorDiskKV WHERE key > ? AND key < 'composerData;'"
                versions = dict(connection.execute(rows, (_DATA,)))
                found = [
                    self._stored(connection, key, each, versions.get(_DATA + key)) for key, each in headers.items()
                ]
        except sqlite3.Error as error:
            return Findings([], (f"{self._database}: {error}",))
        return Findings([each.session for each in found if each.is_listed], tuple(problems))

    def ids(self) -> set[str]:
        with suppress(sqlite3.Error):
            return set(self._index([]))
        return set()

    def one(self, chat_id: str) -> Stored | None:
        """Raises `sqlite3.Error` if it cannot be told."""
        if not self._database.exists():
            return None
        with open_snapshot(self._database) as connection:
            row = connection.execute("SELECT rowid FROM cursorDiskKV WHERE key = ?", (_DATA + chat_id,)).fetchone()
            if header := self._index([]).get(chat_id):
                return self._stored(connection, chat_id, header, row and row[0])
            return Stored(Session(EDITOR, chat_id), False) if row else None

    def has_user_text(self, chat_id: str, text: str) -> bool:
        sql = "SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key > ? AND key < ? AND instr(value, ?)"
        with suppress(sqlite3.Error), open_snapshot(self._database) as connection:
            rows = connection.execute(sql, (f"bubbleId:{chat_id}:", f"bubbleId:{chat_id};", text))
            bubbles = (json_object(value) for (value,) in rows)
            return any(each.get("type") == _USER_BUBBLE and text in text_at(each, "text") for each in bubbles)
        return False

    def version(self) -> object:
        return database_stamp(self._database)

    def _stored(self, connection: sqlite3.Connection, chat_id: str, header: _Header, row: int | None) -> Stored:
        def read(_: str) -> tuple[str, bool]:
            sql = "SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?"
            try:
                data = msgspec.json.decode(connection.execute(sql, (_DATA + chat_id,)).fetchone()[0], type=_Data)
            except (msgspec.DecodeError, TypeError, UnicodeDecodeError, RecursionError):
                return "", True  # damaged: its header will do
            return data.name or "", data.full_conversation_headers_only != []

        if header.hidden:
            problem = "the chat is archived or a subagent's"
            return Stored(Session(EDITOR, chat_id, header.name, header.cwd, problem=problem), False)
        name, has_turns = self._chats.get(chat_id, (row, header), read) if row else ("", False)
        title = name or header.name
        return Stored(Session(EDITOR, chat_id, "" if title == UNTITLED else title, header.cwd), has_turns)

    def _index(self, problems: list[str]) -> dict[str, _Header]:
        """The three generations of the chat index. A newer one wins, and an older one fills its gaps."""
        merged = dict(self._indexes.get(str(self._database), self.version(), self._read_global))
        for name in names_in(self.folder / "workspaceStorage"):
            database = f"{self.folder}/workspaceStorage/{name}/state.vscdb"
            try:
                _merge(merged, self._indexes.get(database, database_stamp(database), _read_workspace))
            except sqlite3.Error as error:
                problems.append(f"{database}: {error}")
        return merged

    def _read_global(self, database: str) -> dict[str, _Header]:
        headers = {}
        with open_snapshot(database) as connection:
            if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'composerHeaders'").fetchone():
                columns = "composerId, CAST(value AS BLOB), isArchived OR isSubagent, lastUpdatedAt"
                for chat_id, value, hidden, updated in connection.execute(f"SELECT {columns} FROM composerHeaders"):
                    if isinstance(chat_id, str):
                        headers[chat_id] = _header(json_object(value or b""), "", bool(hidden), updated)
            _merge(headers, _listed_in(connection, "composer.composerHeaders"))
        return headers


def _read_workspace(database: str) -> dict[str, _Header]:
    if not Path(database).exists():
        return {}
    cwd = ""
    with suppress(OSError):
        cwd = local_folder(json_object(Path(database).with_name("workspace.json").read_bytes()).get("folder"))
    with open_snapshot(database) as connection:
        return _listed_in(connection, "composer.composerData", cwd)


def _merge(newer: dict[str, _Header], older: dict[str, _Header]) -> None:
    for chat_id, old in older.items():
        new = newer.get(chat_id, old)
        newer[chat_id] = new._replace(name=new.name or old.name, cwd=new.cwd or old.cwd)
