"""Editing JSON that may have comments and trailing commas."""

import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

from axiowl.install.document import Document, Keys, Splice, nested

_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
# Each passes over long stretches at a time, since a settings file can have megabytes.
_COMMENTS = re.compile(rf'(?:{_STRING}|[^"/]+){{1,999}}|({_COMMENT})', re.DOTALL)
_TRAILING_COMMAS = re.compile(rf'(?:{_STRING}|[^",\[{{]+|[\[{{]\s*,?|,(?!\s*[\]}}])){{1,999}}|(,)')
_COMMENTS_TO_LINE_END = re.compile(r"(?:[ \t]|/\*(?:(?!\*/).)*\*/)*(?://[^\r\n]*)?(?=[\r\n])", re.DOTALL)
_FILLER = re.compile(r"[\s,:]*")
_decode_at = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    key: str | None
    start: int
    value_start: int
    end: int


class _Container(NamedTuple):
    opening: int
    members: list[_Member]
    closing: int


@lru_cache(2)
def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of the pattern's group, so that every position stays what it was."""
    return pattern.sub(lambda found: re.sub(r"[^\r\n]", " ", found[1]) if found[1] else found[0], text)


class JsonDocument(Document):
    def _parse(self, text: str) -> dict[str, Any]:
        strict = _blank(_TRAILING_COMMAS, _blank(_COMMENTS, text))
        try:
            data = json.loads(strict) if strict.strip() else {}
        except json.JSONDecodeError as error:
            raise ValueError(
                f"it is not valid JSON ({error.msg} at line {error.lineno}, column {error.colno})"
            ) from None
        if not isinstance(data, dict):
            raise ValueError("it does not hold a JSON object")
        return data

    def _with_value(self, keys: Keys, value: Any) -> str:
        if not _blank(_COMMENTS, self.text).strip():
            gap = self.newline if self.text and not self.text.endswith("\n") else ""
            return (
                self.text + gap + json.dumps(nested(keys, value), indent=2).replace("\n", self.newline) + self.newline
            )
        source = _Source(self.text, self.newline)
        container = source.find(())
        for depth, key in enumerate(keys, 1):
            member = source.member(container, key)
            if member is None:
                return source.add(container, key, nested(keys[depth:], value))
            if depth < len(keys):
                container = source.read(member.value_start)
        assert member is not None
        return source.replace(member, value)

    def _without_value(self, keys: Keys) -> str:
        text = self.text
        while True:  # a key may be there twice
            source = _Source(text, self.newline)
            container = source.find(keys[:-1])
            if not (member := source.member(container, keys[-1])):
                return text
            text = source.drop(container, member)

    def _with_item(self, keys: Keys, item: Any) -> str:
        source = _Source(self.text, self.newline)
        return source.add(source.find(keys), None, item)

    def _without_item(self, keys: Keys, index: int) -> str:
        source = _Source(self.text, self.newline)
        container = source.find(keys)
        return source.drop(container, container.members[index])


class _Source:
    """Where things are in a well-formed text. Each edit returns the new text."""

    def __init__(self, text: str, newline: str) -> None:
        self.text, self.newline = text, newline
        self.uncommented = _blank(_COMMENTS, text)
        self.strict = _blank(_TRAILING_COMMAS, self.uncommented)
        indented = re.search(r'^[ \t]+(?=")', text, re.MULTILINE)
        self.step = indented[0] if indented else "  "

    def find(self, keys: Keys) -> _Container:
        container = self.read(self._next(0))
        for key in keys:
            member = self.member(container, key)
            assert member is not None
            container = self.read(member.value_start)
        return container

    def read(self, opening: int) -> _Container:
        members = []
        position = self._next(opening + 1)
        while self.strict[position] not in "]}":
            key, value_start = None, position
            if self.strict[opening] == "{":
                key, after_key = _decode_at(self.strict, position)
                value_start = self._next(after_key)
            end = _decode_at(self.strict, value_start)[1]
            members.append(_Member(key, position, value_start, end))
            position = self._next(end)
        return _Container(opening, members, position)

    @staticmethod
    def member(container: _Container, key: str) -> _Member | None:
        """Of two with one key, the last counts."""
        return next((each for each in reversed(container.members) if each.key == key), None)

    def replace(self, member: _Member, value: Any) -> str:
        indent = self._indent(member.start) if self._starts_line(member.start) else None
        return Splice(member.value_start, member.end, self._render(None, value, indent)).apply(self.text)

    def add(self, container: _Container, key: str | None, value: Any) -> str:
        if not container.members:
            return self._add_first(container, key, value)
        last = container.members[-1]
        comma = self._comma_after(last)
        position = last.end if comma is None else comma + 1
        if self._starts_line(last.start):
            indent = self._indent(last.start)
            position, added = self._past_comments(position), self.newline + indent + self._render(key, value, indent)
        else:
            added = " " + self._render(key, value, None)
        if comma is not None:
            return Splice(position, position, added + ",").apply(self.text)
        return Splice(last.end, position, "," + self.text[last.end : position] + added).apply(self.text)

    def _add_first(self, container: _Container, key: str | None, value: Any) -> str:
        outer = self._indent(container.opening)
        added = self.newline + outer + self.step + self._render(key, value, outer + self.step)
        position = self._past_comments(container.opening + 1)
        if "\n" not in self.text[position : container.closing]:
            added += self.newline + outer
        return Splice(position, position, added).apply(self.text)

    def drop(self, container: _Container, member: _Member) -> str:
        comma = self._comma_after(member)
        if comma is None and len(container.members) > 1:
            comma = self._comma_after(container.members[-2])
        start = len(self.text[: member.start].rstrip(" \t"))
        end = member.end + (comma == member.end)
        if self._starts_line(member.start):
            if re.compile(r"[ \t]*[\r\n]").match(self.text, end):
                start -= 2 if self.text.endswith("\r\n", 0, start) else 1
            else:
                start = member.start  # what follows on this line must not join a comment on the line above
        cuts = [Splice(start, end, "")]
        if comma is not None and comma != member.end:
            cuts.append(Splice(comma, comma + 1, ""))
        inside = container.opening + 1
        if len(container.members) == 1 and not (self.text[inside:start] + self.text[end : container.closing]).strip():
            cuts = [Splice(inside, container.closing, "")]
        text = self.text
        for cut in sorted(cuts, reverse=True):
            text = cut.apply(text)
        return text

    def _render(self, key: str | None, value: Any, indent: str | None) -> str:
        """On one line if there is no indent."""
        text = json.dumps(value, ensure_ascii=False, indent=None if indent is None else self.step)
        name = "" if key is None else json.dumps(key, ensure_ascii=False) + ": "
        return name + text.replace("\n", self.newline + (indent or ""))

    def _next(self, position: int) -> int:
        filler = _FILLER.match(self.strict, position)
        assert filler is not None
        return filler.end()

    def _comma_after(self, member: _Member) -> int | None:
        comma = self.uncommented.find(",", member.end, self._next(member.end))
        return comma if comma >= 0 else None

    def _past_comments(self, position: int) -> int:
        """A comment at the end of a line stays with that line."""
        rest = _COMMENTS_TO_LINE_END.match(self.text, position)
        return rest.end() if rest else position

    def _line_up_to(self, position: int) -> str:
        return self.text[self.text.rfind("\n", 0, position) + 1 : position]

    def _starts_line(self, position: int) -> bool:
        return not self._line_up_to(position).strip()

    def _indent(self, position: int) -> str:
        line = self._line_up_to(position)
        return line[: len(line) - len(line.lstrip(" \t"))]
