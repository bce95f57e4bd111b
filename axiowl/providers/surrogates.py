"""JSON from JavaScript, which cuts strings anywhere and so writes half characters that msgspec refuses."""

import re
from collections.abc import Callable
from typing import TypeVar

import msgspec

T = TypeVar("T")

_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def decode_leniently(decode: Callable[[bytes], T], content: bytes) -> T:
    """Each half of a surrogate pair that stands alone is read as U+FFFD."""
    try:
        return decode(content)
    except msgspec.DecodeError:
        return decode(_ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], content))
