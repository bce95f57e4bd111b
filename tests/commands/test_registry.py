import csv
import io

import pytest

from tests.harness.driver import unique
from tests.harness.sandbox import Sandbox
from tests.harness.waiting import wait_for

COLUMNS = """agent_id display_name aliases provider provider_session_id node_id enabled sendable source
first_seen_at last_seen_at last_verified_at last_error""".split()  # noqa: SIM905


def view(sandbox, holding):
    path = sandbox.state / "registry" / "agents.tsv"
    wait_for(lambda: path.exists() and holding in path.read_text(), "the view to be current")
    return path.read_text()


def test_an_empty_registry_says_so_and_where_it_is(sandbox):
    assert str(sandbox.state / "registry" / "agents.tsv") in sandbox.run("list", "agents").stdout


def test_names_ignore_case_spaces_and_composition(shared, mailbox):
    row = mailbox("Café Bot", "--alias", "Straße")
    for typed in "  cafe\u0301 bot ", "STRASSE", row["agent_id"], row["address"]:
        assert shared.json("send", "--to", typed, "--from", "me", "--body", "x")["to_address"] == row["address"]
    assert "Café Bot | provider=mailbox | node=local" in shared.run("list", "agents").stdout


def test_disable_alias_rename_and_remove(shared, mailbox):
    row, new = mailbox(), unique("new")

    def listed(*options):
        return [each for each in shared.json("list", "agents", *options) if each["agent_id"] == row["agent_id"]]

    shared.run("registry", "disable", row["display_name"])
    assert (listed(), listed("--all")[0]["enabled"]) == ([], False)
    shared.run("registry", "enable", row["display_name"])
    shared.run("registry", "alias", row["display_name"], "pal")
    shared.run("rename", "pal", new)
    assert (listed()[0]["display_name"], listed()[0]["aliases"]) == (new, ["pal", row["display_name"]])
    assert shared.json("send", "--to", row["address"], "--from", "me", "--body", "x")["to"] == new
    shared.run("registry", "remove-agent", new)
    assert listed("--all") == []
    assert "always exists" in shared.run("registry", "remove-agent", "me", check=1).stderr


def test_no_cell_breaks_a_row_or_runs_as_a_formula(shared, mailbox):
    row = mailbox('=cmd|"x"\tand\nmore', "--alias", "@SUM(A1)")
    lines = view(shared, row["agent_id"]).splitlines()
    assert lines[0].split("\t")[: len(COLUMNS)] == COLUMNS
    assert {line.count("\t") for line in lines} == {lines[0].count("\t")}
    cells = next(each for each in csv.reader(lines, delimiter="\t") if each[0] == row["agent_id"])
    assert cells[1:3] == ['\'=cmd|"x" and more', "'@SUM(A1)"]


@pytest.fixture(scope="module")
def exported():
    with Sandbox() as sandbox:
        for name, alias in ('=Zoë, the "second"', "a,b"), ("Off", "-x\\y"):
            sandbox.run("registry", "add-agent", "--name", name, "--provider", "mailbox", "--alias", alias)
        sandbox.run("registry", "disable", "Off")
        return list(csv.reader(view(sandbox, "false").splitlines(), delimiter="\t"))


@pytest.mark.parametrize(
    ("separator", "encoding", "title"), [("\t", "utf-8", []), (";", "utf-8-sig", [["Agents"], []])]
)
def test_a_table_imports_as_a_spreadsheet_saved_it(sandbox, exported, separator, encoding, title):
    text = io.StringIO()
    rows = [[cell.upper() if cell in ("true", "false", *COLUMNS) else cell for cell in row] for row in exported]
    csv.writer(text, delimiter=separator).writerows([*title, *rows, [""] * 3])
    (sandbox.project / "table").write_text(text.getvalue(), encoding=encoding, newline="")
    for _ in range(2):
        sandbox.run("registry", "import", "table")
    found = {row["display_name"]: (row["aliases"], row["enabled"]) for row in sandbox.json("list", "agents", "--all")}
    assert found == {"me": ([], True), '=Zoë, the "second"': (["a,b"], True), "Off": (["-x\\y"], False)}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"display_name,provider,enabled\nGood,mailbox,\nBad,mailbox,maybe\n", "line 3: enabled is 'maybe'"),
        (b"display_name,provider,node_id\nGood,mailbox,\nBad,remote,nowhere\n", "no node is called 'nowhere'"),
        ("display_name\tprovider\nGood\tmailbox\n".encode("utf-16"), "not UTF-8"),
        (b"Good,mailbox\n", "no header row"),
    ],
    ids=["cell", "node", "utf-16", "header"],
)
def test_a_bad_table_is_named_and_changes_nothing(shared, content, words):
    (shared.project / "bad").write_bytes(content)
    assert words in shared.run("registry", "import", "bad", check=1).stderr
    assert "Good" not in shared.run("list", "agents", "--all").stdout
