"""The discovery actor: asks the edges which sessions there are, and tells the registry."""

import time
from collections.abc import Callable

import anyio
from anyio.abc import TaskGroup

from axiowl.actors.actor import Actor, Surroundings, ask_child
from axiowl.actors.messages import FindSessions, GetPlace, MovePlace, Observe, Refresh, to_child
from axiowl.actors.places import Places
from axiowl.core.agents import MAILBOX
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Place
from axiowl.core.requests import Discover, Discovered, ListNodes, Locate
from axiowl.providers.spec import Provider
from axiowl.providers.table import PROVIDERS, providers_called
from axiowl.transports.bus import Port
from axiowl.transports.dispatch import as_answer, handles
from axiowl.transports.eager import Eager, in_a_task

_PASS_SECONDS = 60.0


class _Pass:
    def __init__(self, provider: str, live_only: bool) -> None:
        self.live_only = live_only
        self.started_at: float | None = None  # None while it waits for the pass before it
        self.done = anyio.Event()
        self.cancel: Callable[[], None]
        self.result = Discovered(provider, True, error="its edge did not answer in time; see `axiowl status`")


class Discovery(Actor):
    name = "discovery"

    def __init__(self, around: Surroundings, port: Port, tasks: TaskGroup) -> None:
        super().__init__(around, port, tasks)
        self._places = Places(around.layout.places, around.starter_env)
        self._latest: dict[str, _Pass] = {}

    @handles(GetPlace)
    def get_place(self, request: GetPlace) -> Place:
        return self._places.of(PROVIDERS[request.provider])

    @handles(Locate)
    def locate(self, request: Locate) -> dict[str, Place]:
        try:
            self._places.record(request.env)
        except OSError as error:
            raise AxiOwlError(f"cannot record where the providers are: {error}; check the disk") from None
        places = {name: self._places.of(provider) for name, provider in PROVIDERS.items()}
        for name, place in places.items():
            self.port.start(to_child(name, MovePlace(place), only_if_running=True), lambda *_: None)
        return places

    @handles(Discover)
    async def discover(self, request: Discover) -> list[Discovered]:
        what = request.what.strip().lower()
        providers = PROVIDERS.values() if what == "all" else [] if what == MAILBOX else providers_called(what)
        return await self.refresh(Refresh(tuple(each.name for each in providers), deadline=_PASS_SECONDS))

    @handles(Refresh, eager=True)
    async def refresh(self, request: Refresh) -> list[Discovered]:
        passes = [self._pass_for(PROVIDERS[name], request) for name in request.providers]
        if not all(each.done.is_set() for each in passes):
            await in_a_task()
            with anyio.move_on_after(request.deadline):
                for each in passes:
                    if not each.done.is_set():
                        await each.done.wait()
        return [each.result for each in passes]

    def _pass_for(self, provider: Provider, request: Refresh) -> _Pass:
        """One pass runs per provider, and everyone who needs a newer one shares the next."""
        latest = self._latest.get(provider.name)
        if latest and latest.started_at is None:
            latest.live_only &= request.live_only
            return latest
        is_enough = latest and (request.live_only or not latest.live_only)
        if latest and is_enough and time.monotonic() - (latest.started_at or 0) < request.max_age:
            return latest
        new = self._latest[provider.name] = _Pass(provider.name, request.live_only)
        running = Eager(self.tasks, self._run_pass(provider, new, latest))
        new.cancel = running.cancel
        running.step()
        return new

    async def _run_pass(self, provider: Provider, this: _Pass, before: _Pass | None) -> None:
        if before and not before.done.is_set():
            await in_a_task()
            with anyio.move_on_after((before.started_at or 0) + _PASS_SECONDS - time.monotonic()):
                await before.done.wait()
            before.cancel()
        this.started_at = time.monotonic()
        try:
            has_sessions = before is not None and before.result.live > 0
            this.result = await self._look(provider, this.live_only, is_present=has_sessions and this.live_only)
        except Exception as error:
            reason = error if isinstance(error, OSError) else as_answer(error)
            this.result = Discovered(provider.name, True, error=str(reason))
        finally:
            this.done.set()

    async def _look(self, provider: Provider, live_only: bool, *, is_present: bool) -> Discovered:
        if provider.is_local:
            is_present = is_present or provider.is_present(self._places.of(provider))
        else:
            is_present = bool(await self.port.ask(ListNodes()))
        if not is_present:
            return Discovered(provider.name, present=False)
        findings = await ask_child(self.port, provider.name, FindSessions(live_only))
        new = await self.port.ask(Observe(provider.name, findings, "live" if live_only else "all"))
        live = sum(session.live for session in findings.sessions)
        return Discovered(provider.name, True, len(findings.sessions), live, new, findings.problems)
