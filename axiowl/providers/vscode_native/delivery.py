"""Getting a message into one chat, and proving it.

A message is never left in VS Code's own queue, where nothing would show it and a submit could cancel an
approval: until the chat is free it waits with AxiOwl. Proof is its request in the window's live export of
that chat, or else in the chat's file.
"""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

import anyio

from axiowl.core.errors import AxiOwlError
from axiowl.providers.bridge import Bridge, BridgedEdge
from axiowl.providers.edge import Attempt
from axiowl.providers.records import pauses
from axiowl.providers.vscode_native.chat_file import CANCELLED, NEEDS_INPUT, RUNNING, read_chat
from axiowl.providers.vscode_native.chats import EDGE_NAME, NO_BRIDGE, SAVE_SECONDS, Chats, window_of
from axiowl.providers.vscode_native.library import Saved
from axiowl.providers.vscode_native.operations import OBSTACLES, AwaitChance, Look, Outcome, Recall, Submit, Target

METHOD = "vscode_bridge_submit"
_RETRY_SECONDS = 30.0  # if nothing wakes the message sooner
_FIRST_LOOK_SECONDS = 3.0  # at a busy chat; each later pause is twice as long
_TRUST_SECONDS = 55.0  # in a file that says busy: a browser tab without the focus saves nothing
_NOT_SUBMITTED = (*OBSTACLES, "not_current", "missing", "broken")


class NotNow(AxiOwlError):
    """The chat cannot be reached at present. The text is what a message waits for."""


class Route(NamedTuple):
    bridge: Bridge
    target: Target
    saved: Saved | None


class _Busy(NamedTuple):
    since: float
    looked_at: float


class Delivery:
    def __init__(self, edge: BridgedEdge, chats: Chats) -> None:
        self._edge, self._chats = edge, chats
        self._found_busy: dict[str, _Busy] = {}
        self._last_entered: dict[str, tuple[str, int]] = {}  # our request, and until when a save may lack it
        self.waiting_for_window: set[str] = set()

    async def route_to(self, session_id: str) -> Route:
        """Raises `NotNow`, or another `AxiOwlError` if there is no such chat."""
        await self._edge.within_grace(lambda: self._edge.bridges or None)
        try:
            saved = await self._chats.find(session_id)
        except (OSError, ValueError) as error:
            raise NotNow(f"the chat's file cannot be read ({error}); `axiowl doctor` shows the version") from None
        if saved:
            folder, summary = saved.folder, saved.summary
            ours, entered_at = self._last_entered.get(session_id, ("", 0))
            known = summary.request_ids if saved.stamp[0] > entered_at else (*summary.request_ids, ours)
            target = Target(session_id, known, summary.title, summary.has_draft)
        elif unsaved := self._chats.unsaved(session_id):
            if not (unsaved.folder and unsaved.request_id):
                raise NotNow("VS Code has not saved this new chat yet, which takes up to a minute")
            folder, target = unsaved.folder, Target(session_id, (unsaved.request_id,), "")
        elif self._edge.bridges:
            raise AxiOwlError(f"VS Code has no chat {session_id}; run `axiowl discover vscode-native` to see its chats")
        else:
            folder, target = "", Target(session_id, (), "")
        holders = await self._edge.within_grace(lambda: self._chats.holders_of(folder) or None)
        if not holders:
            self.waiting_for_window.add(session_id)
            where = self._chats.project_of(folder) or "the chat's workspace"
            raise NotNow(f"{NO_BRIDGE}; open {where} in VS Code, or if it is open, run `axiowl install vscode`")
        return Route(holders[0] if len(holders) == 1 else await _choose(holders, target), target, saved)

    async def deliver(self, attempt: Attempt) -> None:
        session_id = attempt.message.session_id
        try:
            route = await self.route_to(session_id)
        except NotNow as reason:
            return attempt.defer(str(reason))
        except AxiOwlError as error:
            return attempt.fail(str(error))
        # Opening a busy chat again and again, only to look, would make the window flicker.
        busy, now = self._found_busy.get(session_id), time.monotonic()
        may_open = not (busy and _is_running(route.saved) and now - busy.looked_at < _TRUST_SECONDS)
        outcome = await route.bridge.channel.ask(
            Submit(attempt.message.message_id, route.target, attempt.text, may_open)
        )
        if outcome.kind in ("busy", "not_current"):
            busy = busy or _Busy(now, now)
            self._found_busy[session_id] = busy._replace(looked_at=now) if outcome.kind == "busy" else busy
            return self._wait(attempt, route, "busy", max(_FIRST_LOOK_SECONDS, now - busy.since))
        if outcome.kind in OBSTACLES:
            return self._wait(attempt, route, outcome.kind, _RETRY_SECONDS)
        self._found_busy.pop(session_id, None)
        if outcome.kind in _NOT_SUBMITTED:
            return attempt.fail(f"{refusal(outcome, route.bridge)}; nothing was submitted")
        return await self._conclude(attempt, outcome)

    async def recover(self, attempt: Attempt) -> None:
        """A bridge remembers what it was asked. If its window is gone, only the file can tell."""
        message, saved = attempt.message, await self._chats.find_readable(attempt.message.session_id)
        unsaved = self._chats.unsaved(message.session_id)
        folder = saved.folder if saved else unsaved.folder if unsaved else ""
        holders = await self._edge.within_grace(lambda: self._chats.holders_of(folder) or None) or []
        for bridge in holders:
            outcome = await bridge.channel.ask(Recall(message.message_id))
            if outcome.kind not in (*_NOT_SUBMITTED, "never_asked"):
                return await self._conclude(attempt, outcome)
        if saved and await self._look_in_file(attempt, saved) == "seen":
            return None
        was_there = [bridge for bridge in holders if window_of(bridge).started_at < message.attempted_at]
        if was_there and message.state == "accepted_by_axiowl" and not self._chats.is_shared(folder):
            return attempt.defer("delivery was interrupted before anything was submitted", retry_in=0)
        return await self._conclude(attempt, Outcome("unconfirmed"))

    async def confirm_returned(self, attempt: Attempt) -> None:
        message, began = attempt.message, time.time_ns()
        with anyio.move_on_after(SAVE_SECONDS):
            async for saved in self._each_save(message.session_id):
                if await anyio.to_thread.run_sync(saved.mentions, message.message_id):
                    return attempt.seen(message.method, f"a tool result in {saved.path}")
                if saved.stamp[0] > began and saved.summary.last_state == CANCELLED:
                    return attempt.defer("the turn that asked for it was cancelled", retry_in=0)
        return None

    def _wait(self, attempt: Attempt, route: Route, obstacle: str, seconds: float) -> None:
        seconds = min(seconds, _RETRY_SECONDS)
        attempt.defer(OBSTACLES[obstacle], retry_in=seconds)
        self._edge.host.tasks.start_soon(self._wake_at_next_chance, route, obstacle, seconds)

    async def _wake_at_next_chance(self, route: Route, obstacle: str, seconds: float) -> None:
        session_id = route.target.session_id

        async def watch_file() -> None:
            async for saved in self._each_save(session_id):
                if saved != route.saved and not _is_running(saved):
                    watchers.cancel_scope.cancel()

        with anyio.move_on_after(seconds), suppress(AxiOwlError):
            async with anyio.create_task_group() as watchers:
                watchers.start_soon(watch_file)
                with suppress(AxiOwlError):  # the window has closed, which is news too
                    await route.bridge.channel.ask(
                        AwaitChance(route.target, obstacle, obstacle in ("typing", "working"))
                    )
                watchers.cancel_scope.cancel()
            await self._edge.host.wake(EDGE_NAME, session_id)

    async def _conclude(self, attempt: Attempt, outcome: Outcome) -> None:
        if outcome.kind == "entered":
            self._last_entered[attempt.message.session_id] = (outcome.detail, time.time_ns() + 2 * 10**9)
            return attempt.seen(METHOD, f"{outcome.detail} in the window's export of this chat")
        if outcome.kind == "strayed":
            return attempt.fail(
                f"another chat was selected at the moment of the submit and got the message, as {outcome.detail}; "
                "send it again"
            )
        attempt.unverified(METHOD, "no request shows it yet", "VS Code to save the chat, which takes up to a minute")
        with anyio.move_on_after(SAVE_SECONDS) as patience:
            async for saved in self._each_save(attempt.message.session_id):
                found = await self._look_in_file(attempt, saved)
                if found == "seen":
                    return None
                if found == "queued":  # a turn began at the moment of the submit
                    patience.deadline = float("inf")
                else:
                    patience.deadline = min(patience.deadline, anyio.current_time() + SAVE_SECONDS)
        return attempt.give_up("the chat's file never showed the message")

    async def _look_in_file(self, attempt: Attempt, saved: Saved) -> str:
        try:
            chat = await anyio.to_thread.run_sync(read_chat, saved.path)
        except (OSError, ValueError):
            return ""
        if request := chat.request_with(attempt.text):
            attempt.seen(METHOD, f"{request.request_id} in {saved.path}")
            return "seen"
        if chat.has_queued(attempt.text):
            attempt.accepted(METHOD, f"queued in {saved.path}", waiting_for="the chat's running turn to end")
            return "queued"
        return ""

    async def _each_save(self, session_id: str) -> AsyncIterator[Saved]:
        last = None
        async for _ in pauses(first=0.05):
            if (saved := await self._chats.find_readable(session_id)) and saved != last:
                last = saved
                yield saved


def refusal(outcome: Outcome, bridge: Bridge) -> str:
    program = window_of(bridge).program
    if outcome.kind in OBSTACLES:
        return OBSTACLES[outcome.kind].partition(";")[0] + "; try again later"
    if outcome.kind == "missing":
        return f"{program} did not open that chat; if it still exists, click into it and try again"
    return f"a chat command of {program} failed ({outcome.detail}); check that chat is enabled there"


def _is_running(saved: Saved | None) -> bool:
    return saved is not None and saved.summary.last_state in (RUNNING, NEEDS_INPUT)


async def _choose(holders: list[Bridge], target: Target) -> Bridge:
    """Opening a chat in a second window would fork it, so of several windows only one that shows it will do."""
    answers = [(bridge, (await bridge.channel.ask(Look(target))).kind) for bridge in holders]
    showing = [bridge for bridge, kind in answers if kind == "current"]
    candidates = showing or [bridge for bridge, kind in answers if kind != "unresponsive"]
    if len(candidates) != 1:
        raise NotNow("several VS Code windows can open this chat; click into it in just one, or close the others")
    return candidates[0]
