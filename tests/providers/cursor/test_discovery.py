"""Reading Cursor's stores."""

import json

import pytest

from axiowl.core.hosts import Place
from axiowl.providers.cursor.editor import EditorChats
from axiowl.providers.cursor.proof import ProofFinder
from axiowl.providers.cursor.terminal import TerminalChats
from tests.providers.cursor import fixtures
from tests.providers.cursor.fixtures import chat_folder, editor_database, put, put_data, put_header, write_meta


@pytest.fixture
def place(tmp_path):
    return Place(env={"HOME": str(tmp_path)})


@pytest.fixture
def editor(tmp_path):
    return EditorChats(fixtures.editor_folder(tmp_path))


def listed(findings):
    return {session.session_id: (session.title, session.cwd) for session in findings.sessions}


def test_the_three_generations_of_the_index_are_merged(tmp_path, editor):
    with editor_database(tmp_path) as database:
        put_header(database, "table", "Header name", "/srv/app")
        put_header(database, "remote", "New Agent", "/srv/far", scheme="vscode-remote")
        older = [{"composerId": "item", "name": "From the item"}, {"composerId": "table", "name": "Stale"}, 7]
        put(database, "composer.composerHeaders", {"allComposers": older}, "ItemTable")
        for chat_id in ("remote", "item", "workspace"):
            put_data(database, chat_id)
        put_data(database, "table", "Data name")
    with editor_database(tmp_path, "workspaceStorage/w") as database:
        oldest = {"allComposers": [{"composerId": "workspace", "name": "Oldest"}, {"composerId": "item"}]}
        database.execute("INSERT INTO ItemTable VALUES ('composer.composerData', ?)", (json.dumps(oldest),))
    (editor.folder / "workspaceStorage/w/workspace.json").write_text('{"folder": "file:///srv/my%20app"}')
    assert listed(editor.all()) == {
        "table": ("Data name", "/srv/app"),
        "remote": ("", ""),
        "item": ("From the item", "/srv/my app"),
        "workspace": ("Oldest", "/srv/my app"),
    }


def test_archived_subagent_and_empty_chats_are_skipped_and_a_damaged_one_is_not(tmp_path, editor):
    with editor_database(tmp_path) as database:
        for chat_id, hidden in {"archived": (1, 0), "subagent": (0, 1), "empty": (0, 0), "damaged": (0, 0)}.items():
            put_header(database, chat_id, chat_id, "/srv", *hidden)
            put_data(database, chat_id, turns=chat_id != "empty")
        put_header(database, "no-data", None, "/srv")
        database.execute("INSERT INTO cursorDiskKV VALUES ('composerData:damaged', '{\"name\":')")
    assert listed(editor.all()) == {"damaged": ("damaged", "/srv")}


def test_a_rename_shows_while_it_is_only_in_the_wal(tmp_path, editor):
    with editor_database(tmp_path) as database:
        put_header(database, "chat", None, "/srv")
        for name in ("Before", "After"):
            put_data(database, "chat", name)
            database.commit()
            assert listed(editor.all()) == {"chat": (name, "/srv")}


def test_terminal_chats_are_read_from_every_root_and_from_the_hex_row(tmp_path, place):
    def folder(chat_id, config=".cursor"):
        return chat_folder(tmp_path / config, tmp_path, chat_id)

    write_meta(folder("titled", ".config/cursor"), tmp_path, "Titled")
    write_meta(folder("subagent"), tmp_path, "Helper", isSubagent=True)
    write_meta(folder("empty"), tmp_path, hasConversation=False)
    write_meta(folder("homeless"), tmp_path / "gone")
    for chat_id, name in {"hex": "Größe", "untitled": "New Agent"}.items():
        write_meta(folder(chat_id), tmp_path)
        fixtures.open_store(folder(chat_id), name).close()
    found = TerminalChats().all(place)
    titles = {session.session_id: session.title for session in found.sessions}
    assert titles == {"titled": "Titled", "hex": "Größe", "untitled": "", "homeless": ""}
    assert [session.session_id for session in found.sessions if "is gone" in session.problem] == ["homeless"]
    assert fixtures.ENCRYPTION_KEY not in repr(found)


def test_a_corrupt_file_hides_no_other_and_reading_leaves_no_file(tmp_path, place, editor):
    fixtures.populate(tmp_path, 40, 0)
    before = set(tmp_path.rglob("*"))
    for found in (editor.all(), TerminalChats().all(place)):
        assert len(found.sessions) == 20
        assert ["corrupt" in problem for problem in found.problems] == [True]
    assert set(tmp_path.rglob("*")) == before


def test_only_a_whole_user_line_is_proof_also_in_a_rewritten_transcript(tmp_path, place, editor):
    path, find = fixtures.transcript(tmp_path, "/srv/my_app", "chat"), ProofFinder(place, editor, "chat", "the-id")
    wanted = fixtures.transcript_line("user", "holds the-id")
    path.write_text(fixtures.transcript_line("assistant", "quotes the-id") * 5 + wanted[:-10])
    assert not find()
    path.write_text(wanted)
    assert "transcript" in find()


def test_only_a_user_bubble_of_that_chat_is_proof(tmp_path, place, editor):
    find = ProofFinder(place, editor, "chat", "the-id")
    with editor_database(tmp_path) as database:
        put(database, "bubbleId:chat:1", {"type": 2, "text": "the-id"})
        put(database, "bubbleId:chat2:1", {"type": 1, "text": "the-id"})
        database.commit()
        assert not find()
        put(database, "bubbleId:chat:2", {"type": 1, "text": "the-id"})
    assert "bubble" in find()
