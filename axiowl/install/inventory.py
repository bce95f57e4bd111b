"""How many rows each provider has in the registry."""

from collections import Counter
from typing import Any

from msgspec import Struct

from axiowl.core.agents import LOCAL, MAILBOX
from axiowl.install.setup import LOCAL_PROVIDERS, is_here, locate
from axiowl.transports.caller import Caller


class Stock(Struct):
    provider: str
    present: bool
    rows: int
    local_sendable: int
    edges: dict[str, int]  # the local sendable rows again, by edge
    ok: bool


class Inventory(Struct):
    ok: bool
    providers: list[Stock]
    mailboxes: int
    remote_rows: int
    rows_with_no_edge: int


def take_inventory(caller: Caller) -> Inventory:
    places = locate(caller)
    rows: list[dict[str, Any]] = caller.call("list_agents", {"include_all": True})
    local = [row for row in rows if row["node_id"] == LOCAL]
    known = Counter(row["provider"] for row in local)
    sendable = Counter(row["provider"] for row in local if row["enabled"] and row["sendable"])
    stocks = []
    for provider in LOCAL_PROVIDERS:
        count = sum(known.pop(edge, 0) for edge in provider.edges)
        edges = {edge: sendable[edge] for edge in provider.edges}
        present = bool(count) or is_here(provider, places[provider.name])
        stocks.append(Stock(provider.name, present, count, sum(edges.values()), edges, any(edges.values())))
    here = [stock.ok for stock in stocks if stock.present]
    mailboxes = known.pop(MAILBOX, 0)
    return Inventory(bool(here) and all(here), stocks, mailboxes, len(rows) - len(local), known.total())
