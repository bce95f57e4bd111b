import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from axiowl.core import enrolment, refusals
from axiowl.core.agents import Agent, Session
from axiowl.core.errors import AxiOwlError
from axiowl.core.names import Directory, Match, looks_like_session_id, name_key
from axiowl.core.requests import NewAgent

UUID = "01a2d668-0000-7000-8000-000000000001"
titles = st.sampled_from(["", "Reviewer", "reviewer ", "Zoë", "a:b", "x@y", UUID]) | st.text(max_size=20)
sessions = st.builds(Session, st.just("tool"), st.sampled_from(["s1", "s2", "s3", UUID]), titles, live=st.booleans())


def see(directory, session):
    directory.put(row := enrolment.observed(directory, session, "discovery", 1.0))
    return row


@given(st.text())
def test_a_name_matches_however_it_is_composed_or_padded(name):
    assert name_key(unicodedata.normalize("NFD", name)) == name_key(f" {unicodedata.normalize('NFC', name)}\t")


@given(st.lists(sessions, max_size=12))
def test_every_address_ever_shown_reaches_its_own_row(sightings):
    directory = Directory({})
    shown = [see(directory, session) for session in sightings]
    assert len(directory.rows) == len({session.session_id for session in sightings})
    for row in shown:
        assert directory.match(row.address).only.agent_id == row.agent_id
        assert row.display_name
        assert not looks_like_session_id(row.display_name)


@given(st.lists(st.tuples(st.booleans(), st.booleans(), st.booleans()), min_size=1, max_size=5))
def test_a_name_goes_to_the_one_best_row_or_to_none(flags):
    rows = [
        Agent(f"id{number}", "Twin", "tool", f"s{number}", enabled=enabled, sendable=sendable, live=live)
        for number, (enabled, sendable, live) in enumerate(flags)
    ]
    usable = [row for row in rows if row.reachable]
    expected = [row for row in usable if row.live] or usable
    best = Directory({}, rows).match("twin").best
    assert list(best) == expected or not (expected or any(row.reachable for row in best))


@given(st.lists(sessions, max_size=8))
def test_discovery_never_overwrites_what_the_user_set(sightings):
    directory = Directory({})
    directory.put(enrolment.added(directory, NewAgent("Mine", "tool", "s1", "", ("pet",), False), True, 1.0))
    for session in sightings:
        see(directory, session)
    row = directory.match("s1").only
    assert (row.display_name, row.aliases, row.enabled) == ("Mine", ("pet",), False)


def test_a_renamed_session_keeps_its_old_name_unless_another_has_it():
    directory = Directory({})
    assert see(directory, Session("codex", "s1", cwd="/src/myrepo")).display_name == "codex-myrepo"
    see(directory, Session("codex", "s1", "Old", live=True))
    first = see(directory, Session("codex", "s1", "New", live=True))
    assert directory.match("old").only == first
    second = see(directory, Session("codex", "s2", "Old", live=True))
    assert directory.match("old").only == second


def test_an_id_outranks_a_title_that_imitates_it():
    directory = Directory({})
    real = see(directory, Session("tool", "s1", "Real"))
    for number, title in enumerate((real.address, real.agent_id, "s1")):
        see(directory, Session("tool", f"other{number}", title, live=True))
        assert directory.match(title).only == real


def test_the_refusals_that_only_odd_rows_reach():
    row = Agent("id1", "", "tool", "s1")
    assert refusals.sender_problem("s1", Match((row,))).startswith("registered sender matched but has no display name")
    gone = Match((replace(row, display_name="Gone", sendable=False, last_error="its folder has vanished"),))
    with pytest.raises(AxiOwlError, match=r"^target evidence was found but no sendable exact target row.*vanished"):
        refusals.chosen_target("Gone", gone, was_missing=True)
