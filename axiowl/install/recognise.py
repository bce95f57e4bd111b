"""Telling our entries from the user's where the ledger is silent."""

import json
import re
from pathlib import Path
from typing import Any

from axiowl.install.document import ABSENT, Keys, same

_NAME = "axiowl"
# A command line up to our program's name. One that chains other commands is the user's.
_PROGRAM = re.compile(rf"""^(?:& )?[^;&|]*{_NAME}(?:\.exe)?["']?(?=\s|$)""", re.IGNORECASE)


def names_us(value: Any) -> bool:
    return _NAME in json.dumps(value, default=str).lower()


def is_our_value(keys: Keys, found: Any, wanted: Any) -> bool:
    if found is ABSENT:
        return False
    if names_us(keys):
        return same(found, wanted) or names_us(found)
    return is_our_item(found, wanted)


def is_our_item(found: Any, wanted: Any) -> bool:
    """Whether it is what we would write, were we installed somewhere else."""
    return names_us(wanted) and same(_from_anywhere(found), _from_anywhere(wanted))


def is_our_file(path: Path, content: bytes) -> bool:
    return names_us([path.name, path.parent.name]) or _NAME.encode() in content.lower()


def _from_anywhere(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _from_anywhere(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_from_anywhere(inner) for inner in value]
    return _PROGRAM.sub(_NAME, value) if isinstance(value, str) else value
