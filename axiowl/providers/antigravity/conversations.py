"""The conversations of one data folder: their summaries, titles and transcripts."""

import codecs
import re
import sqlite3
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from axiowl.core.agents import Findings, Session
from axiowl.core.visible import OPENING
from axiowl.providers.antigravity import edge_of
from axiowl.providers.prompts import Prompts
from axiowl.providers.records import Tail, json_object
from axiowl.providers.snapshots import Remembered, Stored, local_folder, names_in, open_snapshot, stamp, text_at

_TITLE = re.compile(rb'(?:^|\s)title\s*:\s*"((?:[^"\\]|\\.)*)"')
_COLUMNS = """conversation_id, title, substr(preview, 1, 60), workspace_uris,
    parent_conversation_id != '' OR nesting_depth > 0, step_count"""
_RECENT_BYTES = 16 * 2**20


def _typed_at(step: dict[str, Any]) -> str:
    typed = text_at(step, "content").removeprefix("<USER_REQUEST>").lstrip()
    is_typed = step.get("source") == "USER_EXPLICIT" and not typed.startswith(OPENING)
    return text_at(step, "created_at") if is_typed else ""


_PROMPTS = Prompts(b'"USER_EXPLICIT"', _typed_at)


class Conversations:
    def __init__(self, folder: Path) -> None:
        self.folder, self.edge = folder, edge_of(Path(folder.name))
        self._summaries = folder / "conversation_summaries.db"
        self._titles: Remembered[str] = Remembered()

    def all(self) -> Findings:
        titled, problems = set(names_in(self.folder / "annotations")), []
        if self._summaries.exists():
            try:
                rows = self._query(f"SELECT {_COLUMNS} FROM conversation_summaries")
                wanted = filter(_is_listed, rows)
                return Findings([self._session(row, f"{row[0]}.pbtxt" in titled) for row in wanted])
            except sqlite3.Error as error:
                problems.append(f"{self._summaries}: {error}")
        ids = {name[:-3] for name in names_in(self.folder / "conversations") if name.endswith((".db", ".pb"))}
        return Findings([Session(self.edge, each, self._title(each)) for each in sorted(ids)], tuple(problems))

    def one(self, conversation_id: str) -> Stored | None:
        if row := self._row(_COLUMNS, conversation_id):
            return Stored(self._session(row, True), _is_listed(row))
        if self.is_stored(conversation_id):
            session = Session(self.edge, conversation_id, self._title(conversation_id))
            return Stored(session, not self._summaries.exists())
        return None

    def is_stored(self, conversation_id: str) -> bool:
        return any((self.folder / "conversations" / f"{conversation_id}{end}").exists() for end in (".db", ".pb"))

    def says_idle(self, conversation_id: str) -> bool:
        return "CASCADE_RUN_STATUS_IDLE" in (self._row("status", conversation_id) or ())

    def transcript(self, conversation_id: str) -> Path:
        return self.folder / "brain" / conversation_id / ".system_generated/logs/transcript_full.jsonl"

    def person_spoke_at(self, conversation_id: str) -> float:
        """The summary's own time would also count the prompts of our headless runs."""
        return _PROMPTS.person_spoke_at(self.transcript(conversation_id))

    def _row(self, columns: str, conversation_id: str) -> Any:
        with suppress(sqlite3.Error, IndexError):
            sql = f"SELECT {columns} FROM conversation_summaries WHERE conversation_id = ?"
            return self._query(sql, conversation_id)[0]
        return None

    def _query(self, sql: str, *values: str) -> list[Any]:
        with open_snapshot(self._summaries) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            return connection.execute(sql, values).fetchall()

    def _session(self, row: Any, may_be_titled: bool) -> Session:
        conversation_id, title, preview, workspaces, is_subagent, _ = row
        title = (self._title(conversation_id) if may_be_titled else "") or title or preview or ""
        if not isinstance(title, str) or title.startswith(OPENING):
            title = ""
        problem = "the conversation is a subagent's" if is_subagent else ""
        return Session(self.edge, conversation_id, title, _first_folder(workspaces), problem=problem)

    def _title(self, conversation_id: str) -> str:
        path = f"{self.folder}/annotations/{conversation_id}.pbtxt"
        return self._titles.get(path, stamp(path), _read_title)


def _is_listed(row: Any) -> bool:
    conversation_id, _, _, _, is_subagent, steps = row
    return isinstance(conversation_id, str) and bool(steps) and not is_subagent


def _read_title(path: str) -> str:
    with suppress(OSError, ValueError), open(path, "rb") as file:
        if found := _TITLE.search(file.read(2**16)):
            # C escapes stand for the bytes of UTF-8.
            return codecs.decode(found[1], "unicode_escape").encode("latin-1").decode(errors="replace")
    return ""


@lru_cache(maxsize=4096)
def _first_folder(workspaces: str | None) -> str:
    with suppress(msgspec.DecodeError, IndexError):
        return local_folder(msgspec.json.decode(workspaces or "", type=list[str])[0])
    return ""


class ProofFinder:
    """Looks through the transcripts' recent part once, and then through what they gain."""

    def __init__(self, transcripts: list[Path], message_id: str, *, in_tool_result: bool = False) -> None:
        self._tails = [Tail(path) for path in transcripts]
        for tail in self._tails:
            tail.offset = max(0, tail.offset - _RECENT_BYTES)
        self._needle, self._in_tool_result = message_id.encode(), in_tool_result

    def __call__(self) -> str:
        for tail in self._tails:
            for step in (json_object(line) for line in tail.read() if self._needle in line):
                is_result = self._in_tool_result and step.get("type") != "PLANNER_RESPONSE"
                if step and (step.get("source") not in (None, "MODEL") or is_result):
                    return "a step of the transcript that the model did not write holds the message id"
        return ""
