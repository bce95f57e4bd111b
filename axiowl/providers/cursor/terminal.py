"""The terminal program's chats: `<config>/chats/<hash of the folder>/<id>/`."""

import hashlib
import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from axiowl.core.agents import Findings, Session
from axiowl.core.hosts import Place
from axiowl.providers.cursor import TERMINAL, config_folder, cursor_home
from axiowl.providers.cursor.editor import UNTITLED
from axiowl.providers.launching import without_folder
from axiowl.providers.records import json_object
from axiowl.providers.snapshots import Remembered, Stored, database_stamp, names_in, open_snapshot, stamp, text_at
from axiowl.providers.spec import user_home

STORE = "store.db"


def chat_roots(place: Place) -> list[Path]:
    folders = config_folder(place), cursor_home(place), user_home(place) / ".config/cursor"
    return [folder / "chats" for folder in dict.fromkeys(folders)]


def config_holding(place: Place, chat_id: str, cwd: str) -> Path | None:
    """Where a resume in `cwd` would find this chat. Anywhere else it would silently begin another."""
    group = hashlib.md5(os.fsencode(os.path.realpath(cwd)), usedforsecurity=False).hexdigest()
    return next((root.parent for root in chat_roots(place) if (root / group / chat_id / STORE).exists()), None)


class TerminalChats:
    def __init__(self) -> None:
        self._chats: Remembered[Stored | None] = Remembered()

    def all(self, place: Place) -> Findings:
        sessions: dict[str, Session] = {}
        problems = []
        for group in _groups(place):
            for chat_id in names_in(group):
                chat = self._chat(folder := f"{group}/{chat_id}")
                if chat is None and os.path.exists(f"{folder}/{STORE}"):
                    problems.append(f"{folder}: neither meta.json nor {STORE} can be read")
                elif chat and chat.is_listed:
                    sessions.setdefault(chat_id, chat.session)
        gone = {cwd for cwd in {each.cwd for each in sessions.values()} if cwd and not os.path.isdir(cwd)}
        return Findings(
            [_without_folder(each) if each.cwd in gone else each for each in sessions.values()], (*problems,)
        )

    def one(self, place: Place, chat_id: str) -> Stored | None:
        for group in _groups(place):
            if os.path.isdir(folder := f"{group}/{chat_id}") and (chat := self._chat(folder)):
                is_gone = chat.session.cwd and not os.path.isdir(chat.session.cwd)
                return chat._replace(session=_without_folder(chat.session)) if is_gone else chat
        return None

    def _chat(self, folder: str) -> Stored | None:
        version = stamp(f"{folder}/meta.json")
        return self._chats.get(folder, version or database_stamp(f"{folder}/{STORE}"), _read)


def _groups(place: Place) -> list[str]:
    return [f"{root}/{name}" for root in chat_roots(place) for name in names_in(root)]


def _without_folder(session: Session) -> Session:
    return replace(session, problem=without_folder(session.cwd))


def _read(folder: str) -> Stored | None:
    meta: dict[str, Any] = {}
    with suppress(OSError), open(f"{folder}/meta.json", "rb") as file:
        meta = json_object(file.read())
    title = text_at(meta, "title") or _stored_name(f"{folder}/{STORE}")
    if not meta and title is None:
        return None
    problem = "the chat is a subagent's" if meta.get("isSubagent") else ""
    title = "" if title in (None, UNTITLED) else title
    session = Session(TERMINAL, os.path.basename(folder), title or "", text_at(meta, "cwd"), problem=problem)
    return Stored(session, not problem and meta.get("hasConversation") is not False)


def _stored_name(store: str) -> str | None:
    """Only the name is taken from this row, which can hold an encryption key."""
    with suppress(sqlite3.Error, ValueError, TypeError), open_snapshot(store) as connection:
        (hexadecimal,) = connection.execute("SELECT value FROM meta WHERE key = '0'").fetchone()
        return text_at(json_object(bytes.fromhex(hexadecimal)), "name")
    return None
