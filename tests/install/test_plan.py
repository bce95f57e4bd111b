"""The rules of editing, on generated files."""

import re
from pathlib import Path

import msgspec
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from axiowl.install.document import ABSENT, same
from axiowl.install.json_document import JsonDocument
from axiowl.install.ledger import FileRecord
from axiowl.install.plan import plan_file
from axiowl.install.toml_document import TomlDocument
from axiowl.providers.installer import Item, Value
from tests.install.texts import KEYS, VALUES, json_files, toml_files

FORMATS = {"json": (JsonDocument, json_files()), "toml": (TomlDocument, toml_files())}
each_format = pytest.mark.parametrize("suffix", FORMATS)


def run(path, content, record, wants, removing=False):
    stored = msgspec.json.decode(msgspec.json.encode(record), type=FileRecord)
    return plan_file(path, content, stored, "one", wants, removing=removing)


def has_room(document, keys):
    parents = [document.get(keys[:depth]) for depth in range(len(keys))]
    return all(parent is ABSENT or isinstance(parent, dict) for parent in parents)


def draw_case(data, suffix):
    kind, files = FORMATS[suffix]
    content, meaning = data.draw(files)
    document, keys = kind(content), data.draw(KEYS)
    assert same(document.data, meaning)
    assume(has_room(document, keys))
    return kind, Path(f"settings.{suffix}"), content, document, keys


@each_format
@given(data=st.data(), value=VALUES)
def test_a_value_is_set_once_and_undone_byte_for_byte(suffix, data, value):
    kind, path, content, _, keys = draw_case(data, suffix)
    wants = [Value(path, keys, value)]
    first = run(path, content, FileRecord(), wants)
    assert same(kind(first.content).get(keys), value)
    second = run(path, first.content, first.record, wants)
    assert (second.content, second.changes) == (first.content, [])
    assert run(path, second.content, second.record, wants, removing=True)[:2] == (content, FileRecord())


@each_format
@given(data=st.data())
def test_comments_and_line_ends_outlive_an_uninstall_after_the_user_has_edited(suffix, data):
    kind, path, content, document, keys = draw_case(data, suffix)
    wants = [Value(path, (*keys[:-1], "axiowl"), {"command": "/bin/axiowl", "args": ["mcp-server"], "env": {}})]
    if suffix == "json" and (document.get(keys) is ABSENT or isinstance(document.get(keys), list)):
        wants.append(Item(path, keys, {"command": "/bin/axiowl hook"}))
    installed = run(path, content, FileRecord(), wants)
    edited = installed.content + (document.newline + ("// note" if suffix == "json" else "# note")).encode()
    removed = run(path, edited, installed.record, wants, removing=True).content
    assert same(kind(removed).data, document.data)
    assert installed.content.count(b"note") == removed.count(b"note") - 1 == content.count(b"note")
    assert removed.startswith(document.bom.encode())
    if document.newline == "\r\n":
        assert not re.search(rb"(?<!\r)\n", installed.content + removed)


@each_format
@given(data=st.data())
def test_any_value_can_be_removed(suffix, data):
    kind, files = FORMATS[suffix]
    document = kind(data.draw(files)[0])
    assume(document.data)
    keys = (data.draw(st.sampled_from(list(document.data))),)
    if isinstance(inner := document.get(keys), dict) and inner and data.draw(st.booleans()):
        keys += (data.draw(st.sampled_from(list(inner))),)
    document.remove(keys)
    assert kind(document.content).get(keys) is ABSENT
