"""Editing TOML a statement at a time.

tomlkit writes each statement. It is not given the whole file: it counts the comments above a table as
part of the table before, and would remove them with ours.
"""

import re
import tomllib
from typing import Any, NamedTuple

import tomlkit

from axiowl.install.document import Document, Keys, nested

_KEY = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^="'])*""")


class _Statement(NamedTuple):
    text: str
    table: Keys = ()
    keys: Keys = ()  # from the top of the file; none for a comment or a blank line

    @property
    def is_header(self) -> bool:
        return bool(self.keys) and self.keys == self.table

    def is_under(self, keys: Keys) -> bool:
        return self.keys[: len(keys)] == keys

    def holds(self, keys: Keys) -> bool:
        """Whether its value is at these keys or, as an inline table, around them."""
        return bool(self.keys) and not self.is_header and keys[: len(self.keys)] == self.keys


def _only_path(data: Any) -> Keys:
    if not isinstance(data, dict) or not data:
        return ()
    ((key, inner),) = data.items()
    return (key, *_only_path(inner))


def _split(text: str) -> list[_Statement]:
    statements = []
    pending = ""
    table: Keys = ()
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        pending += line
        try:
            data = tomllib.loads(pending)
        except tomllib.TOMLDecodeError:
            continue  # a value of several lines
        if not data:
            keys: Keys = ()
        elif pending.lstrip().startswith("["):
            keys = table = _only_path(data)
        else:
            name = _KEY.match(pending)
            assert name is not None
            keys = table + _only_path(tomllib.loads(f"{name[0]}= 0"))
        statements.append(_Statement(pending, table, keys))
        pending = ""
    return statements


def _inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(inner) for key, inner in value.items()})
        return table
    if isinstance(value, list):
        items = tomlkit.array()
        items.extend(map(_inline, value))
        return items
    return tomlkit.item(value)


def _dotted(keys: Keys) -> str:
    return ".".join(tomlkit.key(key).as_string() for key in keys)


class TomlDocument(Document):
    def _parse(self, text: str) -> dict[str, Any]:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"it is not valid TOML: {error}") from None

    def _with_value(self, keys: Keys, value: Any) -> str:
        statements = _split(self.text)
        if any(each.holds(keys) for each in statements):
            return self._with_rewritten(statements, keys, value)
        statements = self._without(statements, keys)
        parent = keys[:-1]
        siblings = [
            index
            for index, each in enumerate(statements)
            if each.keys and each.is_under(parent) and len(each.table) <= len(parent)
        ]
        if isinstance(value, dict) or (parent and not siblings):
            table, values = (keys, value) if isinstance(value, dict) else (parent, {keys[-1]: value})
            lines = [f"[{_dotted(table)}]", *(self._line((key,), inner) for key, inner in values.items())]
            return self._with_lines(statements, len(statements), ["", *lines] if statements else lines)
        if not siblings:
            return self._with_lines(statements, 0, [self._line(keys, value)])
        line = self._line(keys[len(statements[siblings[-1]].table) :], value)
        return self._with_lines(statements, siblings[-1] + 1, [line])

    def _without_value(self, keys: Keys) -> str:
        statements = _split(self.text)
        if any(each.holds(keys[:-1]) for each in statements):
            rest = {key: value for key, value in self.get(keys[:-1]).items() if key != keys[-1]}
            return self._with_rewritten(statements, keys[:-1], rest)
        return "".join(each.text for each in self._without(statements, keys))

    def _meaning(self, data: Any) -> Any:
        """A table that only its sub-tables imply goes with the last of them, so empty tables do not count."""
        if not isinstance(data, dict):
            return data
        return {key: kept for key, value in data.items() if (kept := self._meaning(value)) != {}}

    def _with_rewritten(self, statements: list[_Statement], keys: Keys, value: Any) -> str:
        """Change the one statement whose value holds these keys."""
        index, old = next((index, each) for index, each in enumerate(statements) if each.holds(keys))
        parsed = tomlkit.parse(old.text)
        holder: Any = parsed
        path = keys[len(old.table) :]
        while len(path) > 1 and path[0] in holder:
            holder, path = holder[path[0]], path[1:]
        holder[path[0]] = _inline(nested(path[1:], value))
        texts = [each.text for each in statements]
        texts[index] = parsed.as_string()
        return "".join(texts)

    @staticmethod
    def _without(statements: list[_Statement], keys: Keys) -> list[_Statement]:
        kept: list[_Statement] = []
        for each in statements:
            if not each.is_under(keys):
                kept.append(each)
            elif each.is_header and kept and not kept[-1].text.strip():
                kept.pop()  # the blank line that set it off
        return kept

    @staticmethod
    def _line(keys: Keys, value: Any) -> str:
        return f"{_dotted(keys)} = {_inline(value).as_string()}"

    def _with_lines(self, statements: list[_Statement], index: int, lines: list[str]) -> str:
        before, after = ("".join(each.text for each in part) for part in (statements[:index], statements[index:]))
        gap = self.newline if before and not before.endswith("\n") else ""
        return before + gap + "".join(line + self.newline for line in lines) + after
