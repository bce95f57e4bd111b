"""Installing into providers, and uninstalling from them."""

from msgspec import Struct

from axiowl.core.agents import LOCAL
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Place
from axiowl.install.engine import Outcome, apply
from axiowl.install.ledger import Ledger
from axiowl.install.setup import LOCAL_PROVIDERS, installer_for, is_here, locate
from axiowl.providers.installer import Want
from axiowl.providers.spec import Provider
from axiowl.providers.table import PROVIDERS, providers_called
from axiowl.system.paths import Layout
from axiowl.transports.caller import Caller


class Result(Struct):
    provider: str
    title: str
    changes: list[dict[str, str]] = []
    notes: list[str] = []
    errors: list[str] = []
    restart_reason: str | None = None
    restart: list[str] = []  # the addresses of its live sessions


def set_up(caller: Caller, names: list[str], *, removing: bool, dry_run: bool) -> list[Result]:
    """With no names: each provider that is on this machine, or that we were installed into."""
    named = {provider.name: provider for name in names for provider in providers_called(name)}
    if elsewhere := [name for name, provider in named.items() if not provider.is_local]:
        raise AxiOwlError(f"there is nothing to install for {elsewhere[0]}; see `axiowl registry add-node --help`")
    places, ledger = locate(caller), Ledger.read(caller.layout)
    chosen = list(named.values()) or [
        provider
        for provider in LOCAL_PROVIDERS
        if is_here(provider, places[provider.name])
        or (removing and (ledger.paths_of(provider.name) or provider.is_present(places[provider.name])))
    ]
    results = [_set_up_one(provider, places[provider.name], caller.layout, removing, dry_run) for provider in chosen]
    _name_sessions_to_restart(caller, [result for result in results if result.restart_reason])
    return results


def _set_up_one(provider: Provider, place: Place, layout: Layout, removing: bool, dry_run: bool) -> Result:
    result = Result(provider.name, provider.title)

    def finish(outcome: Outcome) -> None:
        changed = bool(outcome.changes)
        result.changes, result.errors = [change._asdict() for change in outcome.changes], outcome.errors
        if not dry_run and not result.errors:
            result.notes = (installer.after_uninstall if removing else installer.after_install)(changed)
        if changed and not removing and not result.errors:
            result.restart_reason = installer.restart_reason()

    try:
        installer = installer_for(provider, place, layout)
        wants: list[Want] = []
        try:
            wants = installer.wants()
        except AxiOwlError:
            if not removing:  # the ledger alone is enough to undo
                raise
        apply(layout, provider.name, wants, removing=removing, dry_run=dry_run, then=finish)
    except (AxiOwlError, OSError) as error:
        result.errors.append(str(error))
    return result


def _name_sessions_to_restart(caller: Caller, results: list[Result]) -> None:
    wanted = [edge for result in results for edge in PROVIDERS[result.provider].edges]
    rows = caller.call("list_agents", {"edges": wanted}) if wanted else []
    for result in results:
        edges = PROVIDERS[result.provider].edges
        result.restart = [
            row["address"] for row in rows if row["live"] and row["node_id"] == LOCAL and row["provider"] in edges
        ]
