"""Someone else's settings file, as text that is changed in place and as little as possible."""

import copy
import json
from abc import ABC, abstractmethod
from bisect import bisect_left
from typing import Any, NamedTuple

Keys = tuple[str, ...]
ABSENT: Any = object()
_BOM = "\ufeff"


class Splice(NamedTuple):
    start: int
    end: int
    text: str

    def apply(self, whole: str) -> str:
        return whole[: self.start] + self.text + whole[self.end :]

    @classmethod
    def between(cls, before: str, after: str) -> "Splice":
        start = _shared_length(before, after)
        shared_end = _shared_length(before[start:][::-1], after[start:][::-1])
        return cls(start, len(before) - shared_end, after[start : len(after) - shared_end])


def _shared_length(one: str, other: str) -> int:
    return bisect_left(range(len(one)), True, key=lambda index: not other.startswith(one[: index + 1]))


def same(one: Any, other: Any) -> bool:
    """Equality in which `true` is not 1 and NaN is itself."""
    if one is ABSENT or other is ABSENT:
        return one is other
    return json.dumps(one, sort_keys=True, default=str) == json.dumps(other, sort_keys=True, default=str)


def nested(keys: Keys, value: Any) -> Any:
    return {keys[0]: nested(keys[1:], value)} if keys else value


class Document(ABC):
    """Each edit is parsed again and compared with what was meant. A `ValueError` says what is wrong with the file."""

    def __init__(self, content: bytes) -> None:
        text = content.decode()
        self.bom = _BOM if text.startswith(_BOM) else ""
        self.text = text.removeprefix(_BOM)
        self.newline = "\r\n" if self.text.partition("\n")[0].endswith("\r") else "\n"
        self.data = self._parse(self.text)
        self.undo: list[Splice] = []  # oldest first; they hold only what an edit took away

    @property
    def content(self) -> bytes:
        return (self.bom + self.text).encode()

    @property
    def is_blank(self) -> bool:
        return "".join(self.text.split()) in ("", "{}")

    def get(self, keys: Keys) -> Any:
        value: Any = self.data
        for key in keys:
            if not isinstance(value, dict) or key not in value:
                return ABSENT
            value = value[key]
        return value

    def set(self, keys: Keys, value: Any) -> None:
        for depth in range(1, len(keys)):
            if (holder := self.get(keys[:depth])) is not ABSENT and not isinstance(holder, dict):
                raise ValueError(f"{'.'.join(keys[:depth])} does not hold named settings")
        meant, parent = self._draft(keys[:-1])
        parent[keys[-1]] = value
        self._adopt(self._with_value(keys, value), meant)

    def remove(self, keys: Keys) -> None:
        meant, parent = self._draft(keys[:-1])
        del parent[keys[-1]]
        self._adopt(self._without_value(keys), meant)

    def append(self, keys: Keys, item: Any) -> None:
        if self.get(keys) is ABSENT:
            self.set(keys, [item])
            return
        meant, items = self._draft(keys)
        if not isinstance(items, list):
            raise ValueError(f"{'.'.join(keys)} is not a list")
        items.append(item)
        self._adopt(self._with_item(keys, item), meant)

    def remove_item(self, keys: Keys, index: int) -> None:
        meant, items = self._draft(keys)
        del items[index]
        self._adopt(self._without_item(keys, index), meant)

    def rewind(self, earlier: list[Splice]) -> None:
        """Take back these edits and its own, provided that the text then means what it means now."""
        text = self.text
        for splice in reversed(earlier + self.undo):
            text = splice.apply(text)
        if same(self._meaning(self._parse(text)), self._meaning(self.data)):
            self.text = text

    def _draft(self, keys: Keys) -> tuple[dict[str, Any], Any]:
        """A copy of the data, and its part at these keys, which is free to change."""
        whole = part = dict(self.data)
        for key in keys:
            part[key] = copy.copy(part.get(key, {}))
            part = part[key]
        return whole, part

    def _adopt(self, text: str, meant: dict[str, Any]) -> None:
        data = self._parse(text)
        if not same(self._meaning(data), self._meaning(meant)):
            raise ValueError("it is written in a way that AxiOwl cannot edit safely")
        self.undo.append(Splice.between(text, self.text))
        self.text, self.data = text, data

    def _meaning(self, data: Any) -> Any:
        return data

    @abstractmethod
    def _parse(self, text: str) -> dict[str, Any]: ...

    @abstractmethod
    def _with_value(self, keys: Keys, value: Any) -> str: ...

    @abstractmethod
    def _without_value(self, keys: Keys) -> str: ...

    def _with_item(self, keys: Keys, item: Any) -> str:
        return self._with_value(keys, [*self.get(keys), item])

    def _without_item(self, keys: Keys, index: int) -> str:
        items = self.get(keys)
        return self._with_value(keys, items[:index] + items[index + 1 :])
