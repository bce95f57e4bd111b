"""Finding a person's last prompt in a transcript that grows, is half written, or is cut back."""

import json
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from axiowl.providers.prompts import Prompts


def record(moment, by):
    at = datetime.fromtimestamp(moment, UTC).isoformat()
    return json.dumps({"kind": "prompt", "by": by, "at": at}).encode() + b"\n"


def typed_at(row):
    return row["at"] if row.get("by") == "person" else ""


# Who writes a record, how many are taken back first, and whether a search meets it half written, or whole.
@given(st.lists(st.tuples(st.sampled_from(["person", "agent"]), st.integers(0, 2), st.booleans(), st.booleans())))
def test_it_agrees_with_reading_the_whole_transcript(tmp_path_factory, steps):
    path, prompts, rows = tmp_path_factory.getbasetemp() / "transcript", Prompts(b'"prompt"', typed_at), []

    def write(*, unfinished=b"", search):
        path.write_bytes(b"".join(record(*row) for row in rows) + unfinished)
        if search:
            assert prompts.person_spoke_at(path) == max((at for at, by in rows if by == "person"), default=0)

    for moment, (by, taken_back, when_torn, when_whole) in enumerate(steps, start=1):
        del rows[max(0, len(rows) - taken_back) :]
        write(unfinished=record(moment, by)[:30], search=when_torn)
        rows.append((moment, by))
        write(search=when_whole)


def test_a_record_is_read_once(tmp_path):
    path, read = tmp_path / "transcript", []
    prompts = Prompts(b'"prompt"', lambda row: read.append(row["at"]) or typed_at(row))
    assert prompts.person_spoke_at(path) == 0
    for moment in range(1, 51):
        with path.open("ab") as file:
            file.write(record(moment, "person" if moment == 1 else "agent"))
        assert prompts.person_spoke_at(path) == 1
    assert len(read) == 50
