"""The chats of an agent host: how they are addressed, and what their state says."""

import base64
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct

from axiowl.providers.vscode_copilot.protocol import ROOT, Connection

T = TypeVar("T")

PROVIDER_ID = "copilotcli"
_SESSION_SCHEME, _CHAT_SCHEME, _DEFAULT = f"{PROVIDER_ID}:/", "ahp-chat://", "default"


class ChatId(NamedTuple):
    """A session has a default chat and may have more. AxiOwl's id for those is `<session>/<chat>`."""

    session: str
    chat: str = _DEFAULT

    def __str__(self) -> str:
        return self.session if self.is_default else f"{self.session}/{self.chat}"

    @classmethod
    def parse(cls, session_id: str) -> "ChatId":
        session, _, chat = session_id.partition("/")
        return cls(session, chat or _DEFAULT)

    @classmethod
    def of_session_uri(cls, uri: str, chat: str = _DEFAULT) -> "ChatId | None":
        return cls(uri.removeprefix(_SESSION_SCHEME), chat) if uri.startswith(_SESSION_SCHEME) else None

    @classmethod
    def of_chat_uri(cls, uri: str) -> "ChatId | None":
        chat, _, encoded = uri.removeprefix(_CHAT_SCHEME).partition("/")
        try:
            return cls.of_session_uri(base64.urlsafe_b64decode(f"{encoded}===").decode(), chat)
        except ValueError:
            return None

    @property
    def is_default(self) -> bool:
        return self.chat == _DEFAULT

    @property
    def session_uri(self) -> str:
        return _SESSION_SCHEME + self.session

    @property
    def encoded_session(self) -> str:
        return base64.urlsafe_b64encode(self.session_uri.encode()).decode().rstrip("=")

    @property
    def chat_uri(self) -> str:
        return f"{_CHAT_SCHEME}{self.chat}/{self.encoded_session}"


class _State(Struct, rename="camel"):
    pass


class Listed(_State):
    resource: str
    title: str = ""
    working_directories: list[str] = []


class Listing(_State):
    items: list[Listed]


class SessionState(_State):
    title: str
    default_chat: str


class _Prompt(_State):
    text: str = ""
    model: Any = None
    agent: Any = None


class _ResponsePart(_State):
    resumable: bool = False


class Turn(_State):
    """Or a queued message."""

    id: str
    message: _Prompt
    started_at: str = ""
    response_parts: list[_ResponsePart] = []


class ChatState(_State):
    resource: str
    turns: list[Turn]
    turns_next_cursor: str | None = None  # set if older turns were left out
    active_turn: Turn | None = None
    queued_messages: list[Turn] = []
    steering_message: Turn | None = None
    draft: _Prompt | None = None  # with what the window's pickers show; unlike a turn's agent, it is kept on disk

    @property
    def all_turns(self) -> list[Turn]:
        return [*self.turns, *filter(None, [self.active_turn])]

    @property
    def pending(self) -> list[Turn]:
        return [*self.queued_messages, *filter(None, [self.steering_message])]

    @property
    def is_stalled(self) -> bool:
        """The host starts nothing from the queue while a failed turn can still be retried."""
        last = self.turns[-1].response_parts if self.turns and not self.active_turn else []
        return any(part.resumable for part in last)

    @property
    def selections(self) -> dict[str, Any]:
        """A message that names no custom agent would switch the session back to the default one."""
        last = next((turn.message for turn in reversed(self.all_turns)), _Prompt())
        if self.draft and (self.draft.model or self.draft.agent):
            last = self.draft
        return {name: value for name, value in (("model", last.model), ("agent", last.agent)) if value}


class _Agent(_State):
    provider: str
    models: list[Any] = []


class _RootState(_State):
    agents: list[_Agent]


class _Snapshot(Struct, Generic[T]):
    state: T


class _Subscribed(Struct, Generic[T]):
    snapshot: _Snapshot[T]


async def is_signed_in(connection: Connection) -> bool:
    answer: _Subscribed[_RootState] = await connection.call("subscribe", ROOT, _Subscribed[_RootState])
    return any(agent.models for agent in answer.snapshot.state.agents if agent.provider == PROVIDER_ID)


async def open_session(connection: Connection, chat: ChatId) -> SessionState:
    """Subscribing also loads a session that the host had put away."""
    answer: _Subscribed[SessionState] = await connection.call("subscribe", chat.session_uri, _Subscribed[SessionState])
    return answer.snapshot.state


async def open_chat(connection: Connection, chat: ChatId) -> ChatState:
    session = await open_session(connection, chat)
    channel = session.default_chat if chat.is_default else chat.chat_uri
    answer: _Subscribed[ChatState] = await connection.call("subscribe", channel, _Subscribed[ChatState])
    return answer.snapshot.state
