"""When a person last typed in a session. Every send asks, so only what a transcript has gained is searched."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from axiowl.providers.records import json_object, lines_containing, size_of

_RECENT_BYTES = 16 * 2**20
_ENDING_BYTES = 1024
_TRANSCRIPTS = 1000


@dataclass
class _Search:
    offset: int = 0
    ending: bytes = b""  # what stood before the offset; if that has changed, the file was rewritten
    spoke_at: float = 0.0


class Prompts:
    """`needle` is in every prompt's record. `typed_at` gives a record's ISO time, or nothing if no person typed it."""

    def __init__(self, needle: bytes, typed_at: Callable[[dict[str, Any]], str]) -> None:
        self._needle, self._typed_at = needle, typed_at
        self._search_of = lru_cache(_TRANSCRIPTS)(lambda _transcript: _Search())

    def person_spoke_at(self, transcript: Path) -> float:
        """0 if the transcript does not show it."""
        last = self._search_of(transcript)
        try:
            if _bytes_before(transcript, last.offset) != last.ending:
                last.offset, last.ending, last.spoke_at = 0, b"", 0.0
            ending = _bytes_before(transcript, size := size_of(transcript))
            spoke_at = self._newest(transcript, last.offset) or last.spoke_at
        except OSError:
            return last.spoke_at
        if ending.endswith(b"\n"):  # else the last record is half written, and must be read again
            last.offset, last.ending, last.spoke_at = size, ending, spoke_at
        return spoke_at

    def _newest(self, transcript: Path, after: int) -> float:
        for line in lines_containing(transcript, self._needle, within_last=_RECENT_BYTES, after=after):
            with suppress(ValueError, OverflowError):
                return max(datetime.fromisoformat(self._typed_at(json_object(line))).timestamp(), 0.0)
        return 0.0


def _bytes_before(path: Path, offset: int) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(offset - file.seek(max(0, offset - _ENDING_BYTES)))
