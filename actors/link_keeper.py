"""Keeping the edge for other machines running and told of the nodes: mail may wait for us on the far side."""

from collections.abc import Callable, Mapping

import anyio
from anyio.abc import TaskGroup
from msgspec import Raw

from axiowl.actors.messages import to_child
from axiowl.core.agents import REMOTE, Node
from axiowl.core.relaying import KeepLinks
from axiowl.transports.bus import Port
from axiowl.transports.wire import ERROR

_PAUSE_SECONDS = 0.5


class LinkKeeper:
    def __init__(self, nodes: Mapping[str, Node], port: Port, tasks: TaskGroup) -> None:
        self._nodes, self._port, self._tasks = nodes, port, tasks
        self._end_call: Callable[[], None] = lambda: None
        if nodes:
            self.tell_edge()

    def tell_edge(self) -> None:
        self._end_call()
        request = to_child(REMOTE, KeepLinks(list(self._nodes.values())), only_if_running=not self._nodes)
        self._end_call = self._port.start(request, self._on_answer)

    def _on_answer(self, kind: int, _code: str, _payload: Raw) -> None:
        if kind == ERROR and self._nodes:
            self._tasks.start_soon(self._try_again)

    async def _try_again(self) -> None:
        await anyio.sleep(_PAUSE_SECONDS)
        self.tell_edge()
