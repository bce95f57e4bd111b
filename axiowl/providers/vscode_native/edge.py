"""The edge for VS Code's own chats.

It reads the chats' files, and asks the bridge extension in the window that has a chat to submit to it.
"""

import os
import time
from collections.abc import Awaitable, Callable

import anyio

from axiowl.core.agents import Caller, Findings, Session
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Check, HostCall
from axiowl.providers.bridge import Bridge, BridgedEdge
from axiowl.providers.edge import Attempt, Host
from axiowl.providers.records import pauses
from axiowl.providers.vscode_native import conversation_of
from axiowl.providers.vscode_native.chats import EDGE_NAME, NO_BRIDGE, Chats, window_of
from axiowl.providers.vscode_native.delivery import Delivery, refusal
from axiowl.providers.vscode_native.library import Saved
from axiowl.providers.vscode_native.operations import NewChat, Outcome, Retitle
from axiowl.system.hooking import program_above_launchers

_PAUSE_SECONDS = 100.0  # for the person to pause; in a terminal of that window, it shows only after 70 s
_TITLE_SECONDS = 30.0  # VS Code saves a new title at once


class NativeEdge(BridgedEdge):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._chats = Chats(host, lambda: self.bridges)
        self._delivery = Delivery(self, self._chats)

    async def bridge_changed(self, bridge: Bridge, before: tuple[str, ...]) -> None:
        window = window_of(bridge)
        if bridge.is_connected:
            self._chats.note_window(window)
        found = await self._chats.saved_in(window.chats)
        self.host.announce(*(self._chats.session(saved) for saved in found if saved.summary.title))
        waiting, self._delivery.waiting_for_window = self._delivery.waiting_for_window, set()
        for session_id in waiting:
            await self.host.wake(EDGE_NAME, session_id)

    async def discover(self, live_only: bool) -> Findings:
        return await self._chats.discover(live_only)

    async def session(self, session_id: str) -> Session | None:
        await self.within_grace(lambda: self.bridges or None)
        if saved := await self._chats.find_readable(session_id):
            return self._chats.session(saved)
        return self._chats.unsaved_session(session_id) if self._chats.unsaved(session_id) else None

    async def identify(self, call: HostCall) -> Caller | None:
        session_id, source = conversation_of(call), "_meta.vscode.conversationId"
        if ":" in session_id:  # the address of a session of another kind
            return None
        await self.within_grace(lambda: self.bridges or None)
        if (saved := await self._chats.find_readable(session_id)) and saved.summary.title:
            return Caller(self._chats.session(saved), source, saved.summary.person_spoke_at)
        host_pid = program_above_launchers(call.parent_pid)
        self._chats.note_unsaved(session_id, host_pid, str(call.meta.get("vscode.requestId") or ""))
        return Caller(self._chats.unsaved_session(session_id), source)

    async def deliver(self, attempt: Attempt) -> None:
        await self._delivery.deliver(attempt)

    async def recover(self, attempt: Attempt) -> None:
        await self._delivery.recover(attempt)

    async def confirm_returned(self, attempt: Attempt) -> None:
        await self._delivery.confirm_returned(attempt)

    async def create(self, edge: str, name: str, cwd: str) -> Session:
        bridge = await self.within_grace(lambda: self._window_on(cwd))
        if not bridge:
            raise AxiOwlError(f"{NO_BRIDGE}; open {cwd} in VS Code, or if it is open, run `axiowl install vscode`")
        folder = window_of(bridge).chats
        earlier = {saved.session_id for saved in await self._chats.saved_in(folder)}
        await _when_not_typing(bridge, lambda: bridge.channel.ask(NewChat(name)))
        return await self._saved_as(name, folder, lambda saved: saved.session_id not in earlier)

    async def rename(self, session: Session, name: str) -> Session:
        bridge, target, _ = await self._delivery.route_to(session.session_id)
        await _when_not_typing(bridge, lambda: bridge.channel.ask(Retitle(target, name)))
        return await self._saved_as(name, window_of(bridge).chats, lambda saved: saved.session_id == target.session_id)

    async def check(self) -> list[Check]:
        await self.within_grace(lambda: self.bridges or None)
        windows = map(window_of, self.bridges)
        open_now = "; ".join(f"{', '.join(each.folders) or 'no folder'} ({each.program})" for each in windows)
        return [Check("windows with the bridge", True, open_now or "none: messages wait until a window is opened")]

    def _window_on(self, cwd: str) -> Bridge | None:
        """The window on this folder or, failing that, on the nearest folder above it."""
        wanted = os.path.join(os.path.realpath(cwd), "")
        roots = {os.path.realpath(each): bridge for bridge in self.bridges[::-1] for each in window_of(bridge).folders}
        nearest = max((root for root in roots if wanted.startswith(os.path.join(root, ""))), key=len, default=None)
        return roots[nearest] if nearest else None

    async def _saved_as(self, title: str, folder: str, is_it: Callable[[Saved], bool]) -> Session:
        with anyio.move_on_after(_TITLE_SECONDS):
            async for _ in pauses():
                for saved in await self._chats.saved_in(folder):
                    if saved.summary.title == title and is_it(saved):
                        return self._chats.session(saved)
        raise AxiOwlError(f"VS Code did not save a chat called {title!r}; look for it in that window's list of chats")


async def _when_not_typing(bridge: Bridge, operation: Callable[[], Awaitable[Outcome]]) -> None:
    deadline = time.monotonic() + _PAUSE_SECONDS
    async for _ in pauses(first=0.25):
        outcome = await operation()
        if outcome.kind == "unconfirmed":
            return
        if outcome.kind not in ("typing", "working", "present") or time.monotonic() > deadline:
            raise AxiOwlError(refusal(outcome, bridge))


EDGE = NativeEdge
