"""Questions to OpenCode's SQLite file, which all of a user's OpenCode processes share."""

import re
import sqlite3
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from axiowl.core.errors import AxiOwlError
from axiowl.core.visible import OPENING
from axiowl.providers.records import open_database, query

_PLACEHOLDER_TITLE = re.compile(r"New session - \d{4}-\d\d-\d\dT.*")


def _field(table: str, path: str) -> str:
    """SQL for one field of a row's JSON. A damaged row has none, and so spoils no answer."""
    return f"iif(json_valid({table}.data), json_extract({table}.data, '$.{path}'), NULL)"


_IS_PROMPT = f"{_field('message', 'role')} = 'user'"
_PARTS = "SELECT 1 FROM part WHERE part.message_id = message.id"


class Row(NamedTuple):
    session_id: str
    title: str
    directory: str


class Manner(NamedTuple):
    """How a session's last prompt ran. A prompt that left these out would get the defaults, such as `build`."""

    directory: str
    agent: str | None
    provider_id: str | None
    model_id: str | None
    variant: str | None

    def as_options(self) -> list[str]:
        model = self.model_id and f"{self.provider_id}/{self.model_id}"
        options = {"agent": self.agent, "model": model, "variant": self.variant}
        return [f"--{option}={value}" for option, value in options.items() if value]


class Fate(NamedTuple):
    """What has become of a stored prompt."""

    is_answered: bool  # a model has begun to answer it, or a prompt after it
    is_tried: bool  # a turn for it was started, whatever came of that
    is_last: bool


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._kept: sqlite3.Connection | None = None
        self._keeper = threading.get_ident()  # other threads open their own, and hold up nobody

    def keep_open(self, is_wanted: bool) -> None:
        """Opening it takes a millisecond. Only while OpenCode runs, so that the file is not replaced meanwhile."""
        if self._kept:
            self._kept.close()
        self._kept = None
        with suppress(sqlite3.Error):
            self._kept = open_database(self.path) if is_wanted else None

    def _query(self, sql: str, *values: object) -> list[Any]:
        try:
            if threading.get_ident() == self._keeper and self._kept:
                return self._kept.execute(sql, values).fetchall()
            return query(self.path, sql, *values)
        except sqlite3.Error as error:
            if not self.path.exists():
                return []
            raise AxiOwlError(f"{self.path} cannot be read ({error}); check that OpenCode itself starts") from None

    def sessions(self, *only: str) -> list[Row]:
        """Neither subagents' sessions nor archived ones."""
        among = f" AND id IN ({', '.join('?' * len(only))})" if only else ""
        # As bytes, because one title that is not UTF-8 would fail the whole query.
        sql = f"""SELECT id, CAST(title AS BLOB), CAST(directory AS BLOB) FROM session
                  WHERE parent_id IS NULL AND time_archived IS NULL{among}"""
        rows = []
        for session_id, stored_title, directory in self._query(sql, *only):
            title = (stored_title or b"").decode(errors="replace")
            title = "" if _PLACEHOLDER_TITLE.fullmatch(title) else title
            rows.append(Row(session_id, title, (directory or b"").decode(errors="replace")))
        return rows

    def root_of(self, session_id: str) -> str:
        """A subagent speaks for the session that started it."""
        sql = """WITH RECURSIVE line(id, parent_id) AS (
                     SELECT id, parent_id FROM session WHERE id = ?
                     UNION SELECT session.id, session.parent_id FROM session JOIN line ON session.id = line.parent_id)
                 SELECT id FROM line WHERE parent_id IS NULL"""
        return next((root for (root,) in self._query(sql, session_id)), session_id)

    def manner(self, session_id: str) -> Manner | None:
        """None if there is no such session."""
        paths = ("agent", "model.providerID", "model.modelID", "model.variant")
        agent, *model = (_field("message", path) for path in paths)
        sql = f"""SELECT directory, coalesce({agent}, session.agent), {", ".join(model)}
                  FROM session LEFT JOIN message
                  ON message.id = (SELECT id FROM message WHERE session_id = ?1 AND {_IS_PROMPT}
                                   ORDER BY time_created DESC, id DESC LIMIT 1)
                  WHERE session.id = ?1"""
        return next((Manner(*row) for row in self._query(sql, session_id)), None)

    def find_prompt(self, session_id: str, marker: str, known_id: str = "") -> str:
        """The id of the prompt whose text holds `marker`, or nothing."""
        sql = f"""SELECT id FROM message WHERE session_id = ? AND {"id = ?" if known_id else "? = ''"} AND {_IS_PROMPT}
                  AND EXISTS ({_PARTS} AND instr({_field("part", "text")}, ?)) ORDER BY time_created DESC LIMIT 1"""
        return next((found for (found,) in self._query(sql, session_id, known_id, marker)), "")

    def fate(self, session_id: str, prompt_id: str) -> Fate | None:
        """None if the prompt is gone."""
        sql = f"""SELECT id, {_IS_PROMPT}, {_field("message", "parentID")},
                         EXISTS ({_PARTS} AND {_field("part", "type")} = 'step-start')
                  FROM message WHERE session_id = ? AND time_created >= (SELECT time_created FROM message WHERE id = ?)
                  ORDER BY time_created, id"""
        rows = self._query(sql, session_id, prompt_id)
        prompts = [row_id for row_id, is_prompt, _, _ in rows if is_prompt]
        if prompt_id not in prompts:
            return None
        # Of several prompts that waited together, only the last is an answer's parent.
        since = prompts[prompts.index(prompt_id) :]
        answers = [has_begun for _, _, parent, has_begun in rows if parent in since]
        return Fate(any(answers), bool(answers), len(since) == 1)

    def has_tool_result(self, session_id: str, text: str) -> bool:
        sql = f"""SELECT 1 FROM part WHERE message_id IN
                      (SELECT id FROM message WHERE session_id IN (SELECT id FROM session
                                                     WHERE id = ?1 OR parent_id = ?1)
                       ORDER BY time_created DESC LIMIT 200)
                  AND instr(data, ?2) AND instr({_field("part", "state.output")}, ?2) LIMIT 1"""
        return bool(self._query(sql, session_id, text))

    def person_spoke_at(self, session_id: str) -> float:
        sql = f"""SELECT time_created FROM message WHERE session_id = ? AND {_IS_PROMPT}
                  AND EXISTS ({_PARTS} AND {_field("part", "synthetic")} IS NOT 1
                              AND instr(ltrim({_field("part", "text")}, char(10)), ?) != 1)
                  ORDER BY time_created DESC LIMIT 1"""
        return next((at / 1000 for (at,) in self._query(sql, session_id, OPENING)), 0.0)
