"""One other node: its links, and keeping ours to it open."""

import math
from collections.abc import Awaitable, Callable

import anyio

from axiowl.core.agents import Node
from axiowl.transports.link import Link
from axiowl.transports.ssh import LinkFailure

_STEADY_SECONDS = 10.0  # a link that lasted this long starts the pauses anew


def pause_after(failure: LinkFailure, down_for: float) -> float:
    """Servers ban clients that keep offering a bad key, so a refusal is repeated far less often."""
    return min(max(5.0, down_for), 600.0) if failure.needs_person else min(max(0.25, down_for / 10), 60.0)


class Peer:
    def __init__(self, node: Node, on_change: Callable[["Peer"], None], *, has_answered: bool) -> None:
        self.node, self._on_change = node, on_change
        self.failure: LinkFailure | None = None  # of our last call to it
        self.known_as = ""
        self.is_removed = False
        # Messages that it may or may not have, oldest first, each with the link that it left on.
        self.unconfirmed: dict[str, Link | None] = {}
        self._links: dict[bool, Link] = {}  # by whether it is inbound
        self._is_wanted = self._has_answered = has_answered  # until it has, it is only called when needed
        self._is_dialling = False
        self._changed = anyio.Event()
        self._dialling, self._pause = anyio.CancelScope(), anyio.CancelScope()

    @property
    def link(self) -> Link | None:
        links = (self._links.get(is_inbound) for is_inbound in (False, True))
        return next((link for link in links if link and not link.closed_because), None)

    @property
    def waiting_for(self) -> str:
        name = self.node.node_id
        if not self.node.host:
            return f"node {name} to connect: its link is down, and only it can open one"
        if self.failure:
            return f"the link to node {name}, which is down: {self.failure}"
        return f"the link to node {name}, which is being opened"

    def use(self, link: Link) -> None:
        if earlier := self._links.get(link.is_inbound):
            earlier.close("the same node opened a newer link")
        self._links[link.is_inbound] = link
        if not link.is_inbound:
            self.failure = None
        self.note_change()

    def note_change(self) -> None:
        self._changed.set()
        self._changed = anyio.Event()
        self._on_change(self)

    async def next_change(self) -> None:
        await self._changed.wait()

    def want(self, *, at_once: bool) -> None:
        if at_once or self._pause.deadline == math.inf:
            self._pause.cancel()
        self._is_wanted = True

    async def reach(self) -> Link:
        """The link, after one more try if there is none."""
        # A try that is under way may have begun before its cause was mended.
        for _ in range(2 if self._is_dialling else 1):
            if self.link is None and self.node.host and not self.is_removed:
                self.want(at_once=True)
                await self.next_change()
        if self.link is None:
            absent = LinkFailure("it is not connected, and only it can open the link", "run `axiowl doctor` there")
            raise self.failure or absent
        return self.link

    def move(self, node: Node) -> None:
        old, self.node = self.node, node
        if _route(old) != _route(node):
            self.failure = None
            self._dialling.cancel()
            self._pause.cancel()

    def remove(self) -> None:
        self.is_removed = True
        for link in self._links.values():
            link.close("the node was removed")
        self._dialling.cancel()
        self._pause.cancel()
        self.note_change()

    async def keep_calling(self, call: Callable[["Peer"], Awaitable[LinkFailure]]) -> None:
        """`call` lasts as long as the link does."""
        down_since = None
        while not self.is_removed:
            if not (self._is_wanted and self.node.host):
                await self._sit_out(math.inf)
                continue
            began, self._is_dialling = anyio.current_time(), True
            with anyio.CancelScope() as self._dialling:
                self.failure = await call(self)
            self._is_dialling = False
            was_up, now = self._links.pop(False, None) is not None, anyio.current_time()
            if down_since is None or (was_up and now > began + _STEADY_SECONDS):
                down_since = now
            self._has_answered |= was_up
            if self.failure and not self.is_removed:
                self._is_wanted = self._has_answered
                self.note_change()
                await self._sit_out(pause_after(self.failure, now - down_since))

    async def _sit_out(self, seconds: float) -> None:
        with anyio.move_on_after(seconds) as self._pause:
            await anyio.sleep_forever()


def _route(node: Node) -> tuple[object, ...]:
    return node.host, node.user, node.key, node.port, node.program
