"""The edge for Copilot sessions in VS Code's agent host. It needs no extension and never touches a window."""

import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from anyio import to_thread
from msgspec.structs import replace

from axiowl.core.agents import Caller, Findings, Session
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Check, HostCall
from axiowl.core.messages import Message
from axiowl.providers.bridge import watch_tool_result
from axiowl.providers.copilot import SESSION_VARIABLE
from axiowl.providers.copilot.state import TRANSCRIPT, events_with, person_spoke_at
from axiowl.providers.edge import Attempt, Edge, Host
from axiowl.providers.resume import marker_of
from axiowl.providers.vscode_copilot import EDITOR_SCHEME, delivery
from axiowl.providers.vscode_copilot.catalog import Catalog, Known
from axiowl.providers.vscode_copilot.chats import PROVIDER_ID, ChatId, ChatState, is_signed_in, open_chat, open_session
from axiowl.providers.vscode_copilot.protocol import (
    NO_SUCH_SESSION,
    AgentHost,
    Connection,
    HostGone,
    Refused,
    connected,
)
from axiowl.providers.vscode_copilot.stored import Stored
from axiowl.providers.vscode_native import conversation_of

_NO_HOST = "no agent host of this VS Code is open to other programs; start desktop VS Code (code-server has none)"
_SIGN_IN_SECONDS = 20.0  # for a window to hand a new host its login; a turn that starts earlier fails


class NoHost(AxiOwlError):
    """No host that we may use is running. The text is what a message waits for."""


class AgentHostEdge(Edge):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._catalog = Catalog(host)

    async def discover(self, live_only: bool) -> Findings:
        return await self._catalog.discover(live_only)

    async def session(self, session_id: str) -> Session | None:
        chat, found = ChatId.parse(session_id), await super().session(session_id)
        if not found or not (store := self._catalog.store_of(chat)):
            return None
        return replace(found, permissions=await to_thread.run_sync(store.permissions, chat))

    async def identify(self, call: HostCall) -> Caller | None:
        if not (found := await to_thread.run_sync(self._chat_behind, call)):
            return None
        store, chat, source = found
        if not (session := await self.session(str(chat))):
            parent = self._catalog.get(chat.session) or Known(str(store.data), cwd=call.cwd)
            known = replace(parent, title="")
            self._catalog.note(str(chat), known)
            session = await self.session(str(chat)) or known.as_session(str(chat), live=True)
        return Caller(session, source, await to_thread.run_sync(lambda: person_spoke_at(store.transcript(chat))))

    def _chat_behind(self, call: HostCall) -> tuple[Stored, ChatId, str] | None:
        if conversation := conversation_of(call):
            session, _, peer = conversation.removeprefix(EDITOR_SCHEME).partition("#")
            chat = ChatId.parse(f"{session}/{peer}")
            store = self._catalog.store_of(chat)
            return (store, chat, "_meta.vscode.conversationId") if store else None
        runtime_id = call.env.get(SESSION_VARIABLE, "")
        for store in self._catalog.stores():
            if backed := store.chat_of(runtime_id):
                return store, backed, SESSION_VARIABLE
            if store.has(runtime_id) and not store.belongs_to_cli(ChatId(runtime_id)):  # the two ids are one
                return store, ChatId(runtime_id), SESSION_VARIABLE
        return None

    async def deliver(self, attempt: Attempt) -> None:
        may_have_it = False
        try:
            async with self._chat(attempt.message.session_id) as (connection, chat):
                is_young = 0 <= time.time() - connection.host.announced_at < _SIGN_IN_SECONDS
                if is_young and not await is_signed_in(connection):
                    raise NoHost("VS Code is starting; it is delivered once its agent host has signed in")
                may_have_it = True
                await delivery.enqueue(attempt, connection, chat)
                await delivery.follow(attempt, connection, chat)
        except (NoHost, HostGone) as error:
            if may_have_it:
                raise  # `recover` follows
            attempt.defer(str(error))
        except Refused as error:
            is_unknown = error.number == NO_SUCH_SESSION
            attempt.fail(f"{error}; run `axiowl discover vscode-copilot`" if is_unknown else str(error))

    async def recover(self, attempt: Attempt) -> None:
        """A host keeps its queue in memory, so what neither it nor the transcript shows is lost."""
        message, marker = attempt.message, marker_of(attempt)
        if transcript := await self._transcript(message.session_id):
            prompts = events_with(transcript, "user.message", message.message_id)
            if await to_thread.run_sync(any, (marker in str(prompt.get("content")) for prompt in prompts)):
                return attempt.seen(delivery.METHOD, f"user.message with this message in {TRANSCRIPT}")
        with suppress(NoHost):
            async with self._chat(message.session_id) as (connection, chat):
                if await delivery.rejoin(attempt, connection, chat):
                    return None
        return attempt.defer("the agent host does not have it, as after a restart; it is sent again", retry_in=0)

    async def confirm_returned(self, attempt: Attempt) -> None:
        message = attempt.message
        if not (transcript := await self._transcript(message.session_id)):
            return

        async def is_turn_over() -> bool:
            try:
                async with self._chat(message.session_id) as (_, chat):
                    return chat.active_turn is None
            except AxiOwlError:
                return False

        def is_recorded() -> bool:
            return any(events_with(transcript, "tool.execution_complete", message.message_id))

        await watch_tool_result(attempt, is_recorded, is_turn_over, TRANSCRIPT)

    async def withdraw(self, message: Message) -> bool:
        with suppress(AxiOwlError):
            async with self._chat(message.session_id) as (connection, chat):
                return await delivery.withdraw(message, connection, chat)
        return False

    async def create(self, edge: str, name: str, cwd: str) -> Session:
        if not (host := next(iter(self._catalog.hosts()), None)):
            raise NoHost(_NO_HOST)
        chat = ChatId(str(uuid.uuid4()))
        where = {"workingDirectories": [Path(cwd).as_uri()], "config": {"isolation": "folder"}}
        async with connected(host) as connection:
            await connection.call("createSession", chat.session_uri, provider=PROVIDER_ID, **where)
            return await self._name(connection, chat, name, cwd)

    async def rename(self, session: Session, name: str) -> Session:
        chat = ChatId.parse(session.session_id)
        if not chat.is_default:
            raise AxiOwlError("it is one of several chats of a session, and only the session has a title")
        async with connected(await self._host_of(chat)) as connection:
            return await self._name(connection, chat, name, session.cwd)

    async def check(self) -> list[Check]:
        problems, hosts = (await self.discover(live_only=True)).problems, self._catalog.hosts()
        if problems:
            return [
                Check("agent host", False, "; ".join(problems), "axiowl discover vscode-copilot  # after a restart")
            ]
        return [Check("agent host", True, ", ".join(map(str, hosts)) or "none is open: messages wait until one is")]

    async def _name(self, connection: Connection, chat: ChatId, name: str, cwd: str) -> Session:
        await open_session(connection, chat)
        await connection.dispatch(chat.session_uri, type="session/titleChanged", title=name)
        known = Known(str(connection.host.data), (await open_session(connection, chat)).title, cwd)
        self._catalog.note(str(chat), known)
        return known.as_session(str(chat), live=True)

    async def _transcript(self, session_id: str) -> Path | None:
        chat = ChatId.parse(session_id)
        store = self._catalog.store_of(chat)
        return await to_thread.run_sync(store.transcript, chat) if store else None

    async def _host_of(self, chat: ChatId) -> AgentHost:
        """Loading a chat that another process has open would fork it."""
        store = self._catalog.store_of(chat)
        hosts = [host for host in self._catalog.hosts() if not store or host.data == store.data]
        if not hosts:
            raise NoHost(_NO_HOST)
        holders = await to_thread.run_sync(store.holders, chat) if store else []
        fitting = (host for host in hosts if not holders or any(host.entry.pid in family for family in holders))
        if not (host := next(fitting, None)):
            raise NoHost("the session is open in a program other than VS Code's agent host; close it there")
        return host

    @asynccontextmanager
    async def _chat(self, session_id: str) -> AsyncIterator[tuple[Connection, ChatState]]:
        chat = ChatId.parse(session_id)
        async with connected(await self._host_of(chat)) as connection:
            yield connection, await open_chat(connection, chat)


EDGE = AgentHostEdge
