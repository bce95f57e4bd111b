"""What an agent host leaves on disk: its own database for each session, and the Copilot runtime's folder.

The runtime knows a chat by an id of its own, which is the one that an MCP server is told.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from axiowl.core.agents import Permissions
from axiowl.providers.copilot.state import TRANSCRIPT, VSCODE_CLIENT, read_workspace
from axiowl.providers.records import json_object, query
from axiowl.providers.vscode_copilot import SESSIONS_FOLDER
from axiowl.providers.vscode_copilot.chats import ChatId


class Stored(NamedTuple):
    """Its methods read files: call them in a thread."""

    data: Path  # VS Code's user data folder
    copilot_home: Path

    def has(self, key: str) -> bool:
        return key == Path(key).name != "" and (self.data / SESSIONS_FOLDER / key).is_dir()

    def chat_of(self, runtime_id: str) -> ChatId | None:
        return ChatId.of_chat_uri(self._value(runtime_id, "peerChatBacking"))

    def belongs_to_cli(self, chat: ChatId) -> bool:
        """A host can be set to list the terminal's sessions too, under the runtime's own id."""
        try:
            return read_workspace(self.copilot_home / "session-state" / chat.session).client_name != VSCODE_CLIENT
        except (OSError, ValueError):
            return False

    def permissions(self, chat: ChatId) -> Permissions:
        config = json_object(self._value(chat.session, "configValues").encode())
        if config.get("autoApprove") in ("autoApprove", "autopilot") or config.get("mode") == "autopilot":
            return "unrestricted"
        return "guarded" if config else ""

    def transcript(self, chat: ChatId) -> Path:
        backing = self._value(f"{chat.chat}-{chat.encoded_session}", "agentHost.chatProviderData")
        if not backing and chat.is_default:
            backing = self._value(chat.session, "defaultChatProviderData")
        runtime_id = Path(str(json_object(backing.encode()).get("sdkSessionId") or chat.session)).name
        return self.copilot_home / "session-state" / runtime_id / TRANSCRIPT

    def holders(self, chat: ChatId) -> list[set[int]]:
        """For each process that has the chat open, its pid and those of its ancestors."""
        found = []
        for lock in self.transcript(chat).parent.glob("inuse.*.lock"):
            with suppress(psutil.Error, OSError, ValueError):
                process = psutil.Process(int(lock.name.split(".")[1]))
                is_writer = process.create_time() <= lock.stat().st_mtime + 2  # else the pid was given out again
                if is_writer and process.status() != psutil.STATUS_ZOMBIE:
                    found.append({each.pid for each in (process, *process.parents())})
        return found

    def _value(self, key: str, name: str) -> str:
        if not self.has(key):
            return ""
        database = self.data / SESSIONS_FOLDER / key / "session.db"
        try:
            rows = query(database, "SELECT value FROM session_metadata WHERE key = ?", name)
        except sqlite3.Error:
            return ""
        return str(rows[0][0] or "") if rows else ""
