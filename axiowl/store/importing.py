"""Reading a table of agents back, as `agents.tsv` has it or as a spreadsheet saved it."""

import csv
import io
import re

from axiowl.core.errors import AxiOwlError
from axiowl.core.requests import NewAgent
from axiowl.store.views import GUARDED_STARTS

_MAX_CHARACTERS = 20_000_000
_HEADER_WITHIN_ROWS = 20
_REQUIRED = ("display_name", "provider")
_TRUTHS = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+")
_ALIAS = re.compile(r"(?:\\.|[^,])+")


def read_agents(path: str) -> list[NewAgent]:
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            text = file.read(_MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise AxiOwlError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' and import that") from None
    except OSError as error:
        raise AxiOwlError(f"cannot read {path}: {error.strerror}; check the path") from None
    if "\0" in text:
        raise AxiOwlError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' and import that")
    if len(text) > _MAX_CHARACTERS:
        raise AxiOwlError(f"{path} is over the limit of {_MAX_CHARACTERS:,} characters; split it")
    for separator in "\t,;|":
        if (agents := _read_with(separator, text, path)) is not None:
            return agents
    raise AxiOwlError(f"{path} has no header row with the columns {' and '.join(_REQUIRED)}; see registry/agents.tsv")


def _column(cell: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", cell.lower()))


def _read_with(separator: str, text: str, path: str) -> list[NewAgent] | None:
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    agents = []
    try:
        for cells in rows:
            if not header:
                if set(_REQUIRED) <= set(map(_column, cells)):
                    header = [_column(cell) for cell in cells]
                elif rows.line_num > _HEADER_WITHIN_ROWS:
                    return None
            elif any(cell.strip() for cell in cells) and [_column(cell) for cell in cells] != header:
                agents.append(_agent(header, cells))
    except (csv.Error, ValueError) as error:
        if not header:
            return None
        raise AxiOwlError(f"{path}, line {rows.line_num}: {error}; correct it and import again") from None
    return agents if header else None


def _agent(header: list[str], cells: list[str]) -> NewAgent:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise ValueError("the row has more cells than the header")
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"the header has the column {twice[0]} twice")
    row = {name: _unguarded(cell.strip()) for name, cell in zip(header, cells, strict=False)}
    for name in _REQUIRED:
        if not row.get(name):
            raise ValueError(f"{name} is empty")
    enabled, session = row.get("enabled", "").lower(), row.get("provider_session_id", "")
    if enabled and enabled not in _TRUTHS:
        raise ValueError(f"enabled is {enabled!r}, not true or false")
    if _ROUNDED_NUMBER.fullmatch(session):
        raise ValueError(f"the session id {session} was rounded as a number; format that column as text")
    aliases = (re.sub(r"\\([\\,])", r"\1", alias).strip() for alias in _ALIAS.findall(row.get("aliases", "")))
    node = row.get("node_id", "")
    return NewAgent(
        row["display_name"], row["provider"], session, node, tuple(filter(None, aliases)), _TRUTHS.get(enabled)
    )


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(GUARDED_STARTS) else cell
