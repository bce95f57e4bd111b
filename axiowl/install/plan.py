"""What one file should become. No I/O: bytes and a ledger record go in, and new ones come out."""

import copy
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import UNSET

from axiowl.install.document import ABSENT, Document, Keys, same
from axiowl.install.ledger import Entry, FileRecord
from axiowl.install.recognise import is_our_file, is_our_item, is_our_value, names_us
from axiowl.providers.installer import Item, OwnFile, Value, Want

Action = Literal["add", "update", "remove", "restore"]


class Change(NamedTuple):
    action: Action
    path: str
    setting: str = ""  # empty for a whole file; never a value of the user's


class Plan(NamedTuple):
    content: bytes | None  # None: no file
    record: FileRecord
    changes: list[Change]


def plan_file(
    path: Path, content: bytes | None, record: FileRecord, owner: str, wants: Sequence[Want], *, removing: bool
) -> Plan:
    """When `removing`, the wants only help to recognise what the ledger does not list."""
    record = copy.deepcopy(record)
    own = next((want for want in wants if isinstance(want, OwnFile)), None)
    if own or (not wants and record.entries[0].kind == "file"):
        return _plan_own_file(path, content, record, owner, own, removing)
    settings = [want for want in wants if not isinstance(want, OwnFile)]
    return _SharedFile(path, content, record, owner).plan(settings, removing)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _plan_own_file(
    path: Path, content: bytes | None, record: FileRecord, owner: str, want: OwnFile | None, removing: bool
) -> Plan:
    entry = record.entries[0] if record.entries else None
    others = [each for each in entry.owners if each != owner] if entry else []
    is_ours = content is None or is_our_file(path, content) or (entry is not None and entry.value == _digest(content))
    if want is None or removing:
        if entry and others:
            entry.owners = others
            return Plan(content, record, [])
        if content is not None and is_ours:
            return Plan(None, FileRecord(), [Change("remove", str(path))])
        return Plan(content, FileRecord(), [])
    if not is_ours:
        if content != want.content:
            raise ValueError("AxiOwl needs that name for a file of its own")
        return Plan(content, record, [])
    record.entries = [Entry("file", (), _digest(want.content), sorted([*others, owner]))]
    changes = [] if content == want.content else [Change("add" if content is None else "update", str(path))]
    return Plan(want.content, record, changes)


def _open(path: Path, content: bytes) -> Document:
    if path.suffix == ".toml":
        from axiowl.install.toml_document import TomlDocument

        return TomlDocument(content)
    from axiowl.install.json_document import JsonDocument

    return JsonDocument(content)


def _is_for(entry: Entry, want: Value | Item) -> bool:
    if isinstance(want, Value):
        return entry.kind == "value" and entry.keys == want.keys
    return entry.kind == "item" and entry.keys == want.keys and same(entry.value, want.item)


class _SharedFile:
    def __init__(self, path: Path, content: bytes | None, record: FileRecord, owner: str) -> None:
        self.path, self.content, self.record, self.owner = path, content, record, owner
        self.document = _open(path, content or b"")
        self.changes: list[Change] = []

    def plan(self, wants: list[Value | Item], removing: bool) -> Plan:
        record, document = self.record, self.document
        unlisted = [want for want in wants if not self._entry(want)]
        kept = [] if removing else wants
        stale = [entry for entry in record.entries if not any(_is_for(entry, want) for want in kept)]
        for entry in stale:
            self._release(entry)
        for want in kept:
            if isinstance(want, Value):
                self._put_value(want)
            else:
                self._put_item(want)
        for want in unlisted if removing else []:
            if isinstance(want, Value) and is_our_value(want.keys, self._get(want.keys), want.value):
                self._restore(want.keys, UNSET)
        for want in wants:
            if isinstance(want, Item):
                self._remove_unlisted_items(want)
        self._remove_empty_containers(unlisted if removing else [])

        earlier = record.undo if record.digest == _digest(self.content or b"") else []
        if not record.entries:
            document.rewind(earlier)
            is_gone = document.is_blank and (self.content is None or bool(record.made_as))
            return Plan(None if is_gone else document.content, FileRecord(), self.changes)
        if document.undo:
            record.undo, record.digest = earlier + document.undo, _digest(document.content)
        return Plan(document.content, record, self.changes)

    def _get(self, keys: Keys) -> Any:
        return self.document.get(keys)

    def _items(self, keys: Keys) -> list[Any]:
        items = self._get(keys)
        return items if isinstance(items, list) else []

    def _entry(self, want: Value | Item) -> Entry | None:
        return next((entry for entry in self.record.entries if _is_for(entry, want)), None)

    def _claim(self, want: Value | Item) -> Entry:
        if not (entry := self._entry(want)):
            entry = Entry("value" if isinstance(want, Value) else "item", want.keys, want[2], [])
            self.record.entries.append(entry)
        entry.owners = sorted({*entry.owners, self.owner})
        return entry

    def _note(self, action: Action, keys: Keys, item: Any = None) -> None:
        setting = ".".join(keys) + (f": {item}" if isinstance(item, str) else "")
        self.changes.append(Change(action, str(self.path), setting))

    def _note_new_containers(self, keys: Keys) -> None:
        made = self.record.made_containers
        paths = (keys[:depth] for depth in range(1, len(keys) + 1))
        made += [path for path in paths if self._get(path) is ABSENT and path not in made]

    def _put_value(self, want: Value) -> None:
        found, listed = self._get(want.keys), self._entry(want)
        is_users = not (
            found is ABSENT or (listed and same(found, listed.value)) or is_our_value(want.keys, found, want.value)
        )
        if is_users and (want.only_if_absent or same(found, want.value)):
            return
        entry = self._claim(want)
        if want.only_if_absent and found is not ABSENT:
            return
        entry.value = want.value
        if is_users:
            entry.old = found
        if not same(found, want.value):
            self._note_new_containers(want.keys[:-1])
            self.document.set(want.keys, want.value)
            self._note("add" if found is ABSENT else "update", want.keys)

    def _put_item(self, want: Item) -> None:
        if not any(same(item, want.item) for item in self._items(want.keys)):
            self._note_new_containers(want.keys)
            self.document.append(want.keys, want.item)
            self._note("add", want.keys, want.item)
        elif not (self._entry(want) or names_us(want.item)):
            return  # the user had it first
        self._claim(want)

    def _release(self, entry: Entry) -> None:
        if self.owner not in entry.owners:
            return
        entry.owners.remove(self.owner)
        if entry.owners:
            return
        self.record.entries.remove(entry)
        found = self._get(entry.keys)
        if entry.kind == "item":
            self._remove_items(entry.keys, lambda item: same(item, entry.value))
        elif same(found, entry.value) or is_our_value(entry.keys, found, entry.value):
            self._restore(entry.keys, entry.old)

    def _restore(self, keys: Keys, old: Any) -> None:
        if old is UNSET:
            self.document.remove(keys)
        else:
            self.document.set(keys, old)
        self._note("remove" if old is UNSET else "restore", keys)

    def _remove_unlisted_items(self, want: Item) -> None:
        self._remove_items(
            want.keys, lambda item: is_our_item(item, want.item) and not self._entry(want._replace(item=item))
        )

    def _remove_items(self, keys: Keys, is_ours: Callable[[Any], bool]) -> None:
        for index, item in reversed(list(enumerate(self._items(keys)))):
            if is_ours(item):
                self.document.remove_item(keys, index)
                self._note("remove", keys, item)

    def _remove_empty_containers(self, unlisted: list[Value | Item]) -> None:
        paths = {want.keys[:depth] for want in unlisted for depth in range(1, len(want.keys) + 1)}
        for keys in sorted({*self.record.made_containers, *filter(names_us, paths)}, reverse=True):
            if self._get(keys) in ({}, []) and not any(entry.keys == keys for entry in self.record.entries):
                self.document.remove(keys)
