"""Reading Antigravity's stores."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axiowl.providers.antigravity.conversations import Conversations, ProofFinder
from tests.providers.antigravity import fixtures
from tests.providers.antigravity.fixtures import put_summary, summaries


@pytest.fixture
def data(tmp_path):
    return tmp_path / ".gemini" / fixtures.APP


def titles(data):
    return {session.session_id: session.title for session in Conversations(data).all().sessions}


def write_steps(path, *steps):
    with path.open("a") as file:
        file.writelines(json.dumps(step) + "\n" for step in steps)


def test_names_come_from_the_annotation_then_the_title_then_the_preview(data):
    with summaries(data) as database:
        put_summary(database, "annotated", "/srv/my app", "Title", "Preview")
        put_summary(database, "titled", None, "Title", "Preview")
        put_summary(database, "previewed", None, "", "Preview")
        put_summary(database, "nameless", None, "", "Message from me\n\nsecret")
        put_summary(database, "subagent", parent="titled")
        put_summary(database, "empty", steps=0)
    fixtures.write_title(data, "annotated", 'Größe "x"')
    assert titles(data) == {"annotated": 'Größe "x"', "titled": "Title", "previewed": "Preview", "nameless": ""}
    session = Conversations(data).one("annotated").session
    assert (session.provider, session.cwd) == ("antigravity", "/srv/my app")  # whatever `app_data_dir` says


@settings(max_examples=30)
@given(title=st.text())
def test_any_title_survives_its_escapes(tmp_path_factory, title):
    data = tmp_path_factory.getbasetemp() / "titles"
    fixtures.store(data, "id").touch()
    fixtures.write_title(data, "id", title)
    assert titles(data) == {"id": title}


def test_rows_that_are_only_in_the_wal_are_read(data):
    with summaries(data) as database:
        put_summary(database, "fresh", title="Fresh")
        database.commit()
        assert titles(data) == {"fresh": "Fresh"}


def test_a_corrupt_file_hides_no_other_and_reading_leaves_no_file(tmp_path):
    fixtures.populate(tmp_path, 40, 0)
    fixtures.store(tmp_path / ".gemini" / fixtures.IDE, "old").with_suffix(".pb").touch()
    before = set(tmp_path.rglob("*"))
    found = [
        Conversations(tmp_path / ".gemini" / name).all() for name in (fixtures.APP, fixtures.IDE, fixtures.TERMINAL)
    ]
    assert [(len(each.sessions), len(each.problems)) for each in found] == [(20, 0), (1, 1), (20, 0)]
    assert set(tmp_path.rglob("*")) == before


def test_a_step_that_the_model_wrote_is_no_proof(data):
    find = ProofFinder([path := fixtures.transcript(data, "id")], "the-id")
    write_steps(path, {"source": "MODEL", "type": "PLANNER_RESPONSE", "content": "the-id"}, {"source": "SYSTEM"})
    assert not find()
    write_steps(path, {"source": "SYSTEM", "type": "SYSTEM_MESSAGE", "content": "content=the-id"})
    assert find()


def test_our_own_prompts_are_not_a_person_speaking(data):
    def step(source, text, minute):
        return {"source": source, "content": f"<USER_REQUEST>{text}", "created_at": f"1970-01-01T00:0{minute}:00Z"}

    steps = step("USER_EXPLICIT", "hi", 1), step("USER_EXPLICIT", "Message from me", 2), step("SYSTEM_SDK", "hi", 3)
    write_steps(fixtures.transcript(data, "id"), *steps)
    assert Conversations(data).person_spoke_at("id") == 60
