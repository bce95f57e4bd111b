"""One Codex installation as it is now: its files and its servers, seen together."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

from anyio.abc import TaskGroup

from axiowl.core.agents import Session
from axiowl.core.hosts import Place
from axiowl.providers.codex.home import Home
from axiowl.providers.codex.rollout import OURS
from axiowl.providers.codex.servers import Servers
from axiowl.providers.codex.threads import Thread, Threads, from_server
from axiowl.providers.records import query

_QUEUED = """
    SELECT json_extract(payload_json, '$.UserInput.client_id'), id FROM queued_items
    WHERE thread_id = ? ORDER BY queue_order
"""


class Codex:
    def __init__(self, place: Place, tasks: TaskGroup, changed: Callable[[str, bool], None]) -> None:
        self.home = Home(place)
        self.threads = Threads(self.home)
        self.servers = Servers(self.home, tasks, changed)

    def thread(self, thread_id: str) -> Thread | None:
        described = self.servers.loaded.get(thread_id, {})
        return self.threads.get(thread_id) or (from_server(described) if "id" in described else None)

    def is_live(self, thread_id: str) -> bool:
        return thread_id in self.servers.loaded or self.home.is_held(thread_id)

    def session(self, thread_id: str) -> Session | None:
        thread = self.thread(thread_id)
        return thread.session(self.is_live(thread_id)) if thread and not thread.is_helper else None

    def rollout(self, thread_id: str) -> Path | None:
        thread = self.thread(thread_id)
        return Path(thread.rollout) if thread and thread.rollout else None

    async def queued(self, thread_id: str) -> dict[str, str]:
        """Our messages in the thread's queue, in order: each one's id, with the id that Codex gave it."""
        try:
            return _ours(query(self.home.database("queue"), _QUEUED, thread_id))
        except sqlite3.Error:
            return await self.ask_queued(thread_id)

    async def ask_queued(self, thread_id: str) -> dict[str, str]:
        """The same from a server, which first finishes whatever it was asked before."""
        async with self.servers.any() as server:
            items = await server.every("thread/queue/list", threadId=thread_id)
        return _ours([(item.get("clientUserMessageId"), item["id"]) for item in items])


def _ours(items: list[tuple[str | None, str]]) -> dict[str, str]:
    return {client.removeprefix(OURS): item for client, item in items if client and client.startswith(OURS)}
