"""Finding a message in a chat's records."""

from contextlib import suppress
from pathlib import Path

from axiowl.core.hosts import Place
from axiowl.providers.cursor import cursor_home
from axiowl.providers.cursor.editor import EditorChats
from axiowl.providers.records import json_object
from axiowl.providers.snapshots import Remembered, names_in, stamp


class ProofFinder:
    def __init__(self, place: Place, editor: EditorChats, chat_id: str, message_id: str) -> None:
        self._projects = Path(place.env.get("CURSOR_DATA_DIR") or cursor_home(place), "projects")
        self._editor, self._chat_id, self._message_id = editor, chat_id, message_id
        self._looked: Remembered[bool] = Remembered()

    def __call__(self) -> str:
        for project in names_in(self._projects):  # the rule for a project's name is not certain
            stem = f"{self._projects}/{project}/agent-transcripts/{self._chat_id}"
            for path in (f"{stem}/{self._chat_id}.jsonl", f"{stem}.jsonl"):
                if (version := stamp(path)) and self._looked.get(path, version, self._is_in_transcript):
                    return "a user line of the chat's transcript holds the message id"
        if self._looked.get(self._chat_id, self._editor.version(), self._is_in_bubbles):
            return "a user bubble of the chat holds the message id"
        return ""

    def _is_in_bubbles(self, chat_id: str) -> bool:
        return self._editor.has_user_text(chat_id, self._message_id)

    def _is_in_transcript(self, path: str) -> bool:
        # The file is rewritten in place: an offset would be wrong, and a memory map could lose its pages.
        needle = self._message_id.encode()
        with suppress(OSError), open(path, "rb") as file:
            return any(needle in line and json_object(line).get("role") == "user" for line in file)
        return False
