"""Reading chats from disk, with no VS Code."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from axiowl.providers.vscode_copilot.chats import ChatId
from axiowl.providers.vscode_native.chat_file import NEEDS_INPUT, read_chat, summarize
from axiowl.providers.vscode_native.library import Library, chat_folders
from tests.providers.vscode.fixtures import lines, populate, push, put, request, snapshot, workspace, write_chat

TEXTS = st.text(st.characters(codec="utf-8"), max_size=8)


@given(st.lists(st.tuples(st.sampled_from(["push", "cut", "title", "untitle", "rewrite", "reply"]), TEXTS)), st.data())
def test_the_log_folds_to_the_state_that_it_was_written_from(tmp_path_factory, steps, data):
    requests, title, changes = [], None, [snapshot()]
    for step, text in steps:
        if step == "push":
            requests.append(request(text))
            changes.append(push(requests[-1], "requests"))
        elif step == "cut":
            del requests[data.draw(st.integers(0, len(requests))) :]
            changes.append({"kind": 2, "k": ["requests"], "i": len(requests)})
        elif step in ("title", "untitle"):
            title = text if step == "title" else None
            changes.append(put(title, "customTitle") if step == "title" else {"kind": 3, "k": ["customTitle"]})
        elif step == "rewrite":
            changes = [snapshot(*requests, customTitle=title)]
        elif requests:
            changes.append(push({"value": text}, "requests", len(requests) - 1, "response"))
    path = tmp_path_factory.getbasetemp() / "folded.jsonl"
    unfinished = lines(put("half written", "customTitle"))
    path.write_text(lines(*changes) + unfinished[: data.draw(st.integers(0, len(unfinished) - 1))])
    chat = read_chat(path)
    assert chat.custom_title == title
    assert [each.message.text for each in chat.requests] == [each["message"]["text"] for each in requests]


def test_a_summary_tells_state_permissions_and_when_a_person_spoke(tmp_path):
    ours = request("Message from x\n\nhello") | {"timestamp": 1_900_000_000_000}
    changes = [
        put({"value": NEEDS_INPUT}, "requests", 1, "modelState"),
        put("autopilot", "inputState", "permissionLevel"),
    ]
    summary = summarize(read_chat(write_chat(tmp_path, snapshot(request("\n Fix\tit\nplease"), ours), *changes)))
    assert (summary.title, summary.last_state, summary.approves_everything) == ("Fix it", NEEDS_INPUT, True)
    assert (summary.person_spoke_at, summary.has_draft) == (1_800_000_000, False)
    drafted = write_chat(tmp_path, snapshot(), put("half a", "inputState", "inputText"))
    assert summarize(read_chat(drafted)).has_draft


def test_half_an_emoji_in_a_response_spoils_nothing(tmp_path):
    """JavaScript cuts strings anywhere."""
    path = write_chat(tmp_path, snapshot(request("One", answer="\ud83d")), put("Cut \ud83d", "customTitle"))
    assert summarize(read_chat(path)).title == "Cut \ufffd"


def test_every_build_is_discovered_and_a_damaged_file_spoils_no_other(sandbox):
    builds = (".config/Code", ".config/Code - Insiders", ".config/VSCodium", ".local/share/code-server")
    for build in builds:
        folder = workspace(sandbox.home, "/pröjects/a b", build)
        write_chat(folder, snapshot(request("First prompt")), put(f"In {build}", "customTitle"))
    write_chat(folder, snapshot())
    (folder / "old.json").write_text(json.dumps(snapshot(request("Older form"))["v"]))
    (folder / "damaged.jsonl").write_text("{\n")
    write_chat(sandbox.home / builds[0] / "User/globalStorage/emptyWindowChatSessions", snapshot(request("No folder")))
    [found] = sandbox.json("discover", "vscode-native", check=False)
    assert ["damaged.jsonl" in problem for problem in found["problems"]] == [True]
    rows = {row["display_name"]: (row["cwd"], row["live"]) for row in sandbox.json("list", "agents")}
    titles = [*(f"In {build}" for build in builds), "Older form"]
    assert rows == {"me": rows["me"], "No folder": ("", False), **dict.fromkeys(titles, ("/pröjects/a b", False))}

    message_id = sandbox.json("send", "--from", "me", "--to", "Older form", "--body", "hello")["message_id"]
    receipt = sandbox.wait_receipt(message_id, waiting_for=bool)
    assert receipt["state"] == "accepted_by_axiowl"
    assert "no active AxiOwl VS Code native bridge for operation" in receipt["waiting_for"]


def test_a_changed_file_is_read_again(tmp_path):
    populate(tmp_path, 60, 0)
    library, folders = Library(), list(chat_folders([tmp_path / ".config/Code"]))
    found, _ = library.scan(folders)
    assert {saved.summary.title for saved in found} == {f"Chat {number}" for number in range(60)}
    with open(found[0].path, "a") as file:
        file.write(lines(put("Renamed", "customTitle")))
    assert library.find(found[0].session_id, folders).summary.title == "Renamed"


@pytest.mark.parametrize("session_id", ["../outside", "a\0b", ""])
def test_an_id_is_never_a_path(tmp_path, session_id):
    write_chat(tmp_path, snapshot(request("Outside")), session_id="outside")
    (tmp_path / "chats").mkdir()
    assert Library().find(session_id, [str(tmp_path / "chats")]) is None


@given(st.uuids().map(str), st.sampled_from(["default", "peer-1"]))
def test_a_hosted_chat_has_one_id_in_all_its_forms(session, name):
    chat = ChatId(session, name)
    assert ChatId.parse(str(chat)) == ChatId.of_chat_uri(chat.chat_uri) == chat
