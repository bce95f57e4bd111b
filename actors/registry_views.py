"""Keeping the TSV views current without holding up the mail."""

import contextlib
import os
from collections.abc import Mapping

import anyio
import anyio.lowlevel

from axiowl.core.agents import Agent, Node
from axiowl.store import views
from axiowl.system.paths import Layout

_REST_SECONDS = 0.2
_RETRY_SECONDS = 5.0
_ROWS_AT_A_TIME = 16


class Views:
    def __init__(self, layout: Layout, agents: Mapping[str, Agent], nodes: Mapping[str, Node]) -> None:
        self._layout, self._agents, self._nodes = layout, agents, nodes
        self._lines: dict[str, tuple[Agent, bytes]] = {}
        self._stale = anyio.Event()
        self._stale.set()
        self._is_writing = False

    def mark_stale(self) -> None:
        self._stale.set()

    async def keep_current(self) -> None:
        if os.path.exists(self._layout.agents_view):  # probably right already; whoever started us goes first
            await anyio.sleep(_REST_SECONDS)
        while True:
            await self._stale.wait()
            self._stale, self._is_writing = anyio.Event(), True
            changed = [agent for agent in self._agents.values() if not self._is_current(agent)]
            for number, agent in enumerate(changed, 1):
                self._line(agent)
                if number % _ROWS_AT_A_TIME == 0:
                    await anyio.lowlevel.checkpoint()
            self._write()
            await anyio.sleep(_RETRY_SECONDS if self._is_writing else _REST_SECONDS)
            if self._is_writing:  # it failed, as when a spreadsheet has the file locked
                self._stale.set()

    def write_if_stale(self) -> None:
        if self._stale.is_set() or self._is_writing:
            self._write()

    def _is_current(self, agent: Agent) -> bool:
        return agent.agent_id in self._lines and self._lines[agent.agent_id][0] is agent

    def _line(self, agent: Agent) -> bytes:
        if not self._is_current(agent):
            self._lines[agent.agent_id] = agent, views.agent_line(agent)
        return self._lines[agent.agent_id][1]

    def _write(self) -> None:
        for removed in self._lines.keys() - self._agents.keys():
            del self._lines[removed]
        with contextlib.suppress(OSError):  # a view is only a copy; the store reports a full disk
            os.makedirs(self._layout.registry, 0o700, exist_ok=True)
            views.write_agents(self._layout.agents_view, map(self._line, self._agents.values()))
            views.write_nodes(self._layout.nodes_view, self._nodes.values())
            self._is_writing = False
