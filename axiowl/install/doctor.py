"""`axiowl doctor`: the service first, since every other answer comes through it."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from axiowl.core.errors import AxiOwlError
from axiowl.core.ids import new_message_id
from axiowl.install.findings import RESTART, Finding, ImpatientCaller, failure, good, warning
from axiowl.install.provider_checks import check_provider
from axiowl.install.registry_checks import check_mail, check_rows
from axiowl.install.scratch_mailbox import reading, scratch_mailbox
from axiowl.install.setup import LOCAL_PROVIDERS, is_here, locate
from axiowl.providers.table import PROVIDERS
from axiowl.store import messages
from axiowl.store.database import Reader
from axiowl.system.paths import Layout
from axiowl.transports.caller import Caller

_SERVICE = "service"


def examine(layout: Layout) -> Iterator[Finding]:
    try:
        with ImpatientCaller(layout) as caller:
            yield _round_trip(caller)
            yield from _providers(caller)
            yield from check_rows(caller.call("list_agents", {"include_all": True, "refresh": False}))
            with closing(Reader(layout.store)) as reader:
                yield from check_mail(messages.select(reader, "WHERE phase != 'settled' ORDER BY seq"), time.time())
            # Last, so that it covers the edges that these checks started.
            yield from check_health(caller.call("status", {}), layout)
    except AxiOwlError as error:
        yield failure(_SERVICE, "answers", str(error), "axiowl service stop && axiowl service run")


def _round_trip(caller: Caller) -> Finding:
    body = f"axiowl doctor {new_message_id()}"
    with scratch_mailbox(caller, "doctor") as mailbox:
        started_at = time.monotonic()
        message = {"to": mailbox, "sender": mailbox, "body": body.encode(), "message_id": new_message_id()}
        receipt = caller.call("send", message)
        letters = caller.call("read_inbox", reading(mailbox))["letters"]
        milliseconds = (time.monotonic() - started_at) * 1000
    if [letter["body"] for letter in letters] != [body]:
        return failure(_SERVICE, "round trip", receipt["error"] or "a test message did not come back", RESTART)
    return good(_SERVICE, "round trip", f"a message was stored, delivered and read back in {milliseconds:.0f} ms")


def _providers(caller: Caller) -> Iterator[Finding]:
    places = locate(caller)
    chosen = [provider for provider in LOCAL_PROVIDERS if is_here(provider, places[provider.name])]
    absent = ", ".join(provider.title for provider in LOCAL_PROVIDERS if provider not in chosen)
    if caller.call("list_nodes", {}):
        chosen += [provider for provider in PROVIDERS.values() if not provider.is_local]
    with ThreadPoolExecutor(len(PROVIDERS)) as pool:
        for findings in pool.map(lambda each: check_provider(each, places[each.name], caller.layout), chosen):
            yield from findings
    if absent:
        yield (good if chosen else warning)("providers", "not on this machine", absent)


def check_health(status: dict[str, Any], layout: Layout) -> Iterator[Finding]:
    if status["store_error"]:
        yield failure("health", "store", status["store_error"], RESTART)
    troubled = [actor for actor in status["actors"] if actor["restarts"] or actor["state"] in ("down", "restarting")]
    for actor in troubled:
        detail = f"{actor['state']} after {actor['restarts']} crashes, the last: {actor['last_error']}"
        if actor["state"] in ("down", "restarting"):
            yield failure("health", actor["name"], f"{detail}; see {layout.service_log}", RESTART)
        else:
            yield warning("health", actor["name"], detail, "axiowl support-bundle")
    if not troubled:
        yield good("health", "actors", f"none has crashed (version {status['version']}, pid {status['pid']})")
