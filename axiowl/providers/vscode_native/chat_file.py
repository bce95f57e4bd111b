"""One chat's file: a log of changes to its state (`.jsonl`), or that state as one object (`.json`).

VS Code saves it up to a minute late, and sometimes rewrites it, so it is always read from the start.
"""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct, field

from axiowl.core.limits import NAME_CHARACTERS
from axiowl.core.text import one_line
from axiowl.core.visible import OPENING
from axiowl.providers.surrogates import decode_leniently

RUNNING, COMPLETE, CANCELLED, FAILED, NEEDS_INPUT = range(5)
_SNAPSHOT, _SET, _PUSH, _DELETE = range(4)
_READ_BUFFER = 2**16


class _Part(Struct, rename="camel", gc=False):
    """Only the fields that matter here are named: the decoder skips the others, such as whole responses."""


class _Text(_Part):
    text: str = ""


class _ModelState(_Part):
    value: int = COMPLETE


class ChatRequest(_Part):
    request_id: str = ""
    timestamp: float = 0.0
    message: _Text = field(default_factory=_Text)
    model_state: _ModelState = field(default_factory=_ModelState)


class _Queued(_Part):
    request: ChatRequest = field(default_factory=ChatRequest)


class _Input(_Part):
    input_text: str | None = None
    permission_level: str | None = None


class Chat(_Part):
    requests: list[ChatRequest]
    custom_title: str | None = None
    pending_requests: list[_Queued] = []
    input_state: _Input = field(default_factory=_Input)

    def request_with(self, text: str) -> ChatRequest | None:
        return next((request for request in self.requests if text in request.message.text), None)

    def has_queued(self, text: str) -> bool:
        return any(text in queued.request.message.text for queued in self.pending_requests)


class _Change(_Part):
    kind: int
    k: tuple[str | int, ...] = ()
    v: Raw = Raw(b"null")
    i: int | None = None


class Summary(NamedTuple):
    """What is kept in memory about each chat."""

    title: str  # empty for a chat with no title and no request
    request_ids: tuple[str, ...]  # the first and the last few: a rollback may have removed some since
    last_state: int
    has_draft: bool
    approves_everything: bool
    person_spoke_at: float


_decode_change = partial(decode_leniently, msgspec.json.Decoder(_Change).decode)
_decode_chat = msgspec.json.Decoder(Chat).decode
_decode_requests = msgspec.json.Decoder(list[ChatRequest] | None).decode
_decode_queued = msgspec.json.Decoder(list[_Queued] | None).decode
_decode_word = msgspec.json.Decoder(str | None).decode


def read_chat(path: Path | str) -> Chat:
    """Raises `OSError`, or `ValueError` if the file is not a chat as we know it."""
    with open(path, "rb", buffering=_READ_BUFFER) as file:
        try:
            if str(path).endswith(".json"):
                return decode_leniently(_decode_chat, file.read())
            chat = _decode_chat(_decode_change(file.readline()).v)
            for line in file:
                if line.endswith(b"\n"):  # else it is still being written
                    chat = _apply(chat, _decode_change(line))
        except (msgspec.DecodeError, RecursionError) as error:
            raise ValueError(f"not a chat in a known form: {error}") from None
    return chat


def _apply(chat: Chat, change: _Change) -> Chat:
    if change.kind == _SNAPSHOT:
        return _decode_chat(change.v)
    keep = change.i if change.kind == _PUSH else 0
    match change.k:
        case ("customTitle",):
            chat.custom_title = _decode_word(change.v)
        case ("requests",):
            chat.requests = chat.requests[:keep] + (_decode_requests(change.v) or [])
        case ("pendingRequests",):
            chat.pending_requests = chat.pending_requests[:keep] + (_decode_queued(change.v) or [])
        case ("requests", int(index), "modelState") if change.kind == _SET and 0 <= index < len(chat.requests):
            chat.requests[index].model_state = msgspec.json.decode(change.v, type=_ModelState)
        case ("inputState",):
            chat.input_state = msgspec.json.decode(change.v, type=_Input | None) or _Input()
        case ("inputState", "inputText"):
            chat.input_state.input_text = _decode_word(change.v)
        case ("inputState", "permissionLevel"):
            chat.input_state.permission_level = _decode_word(change.v)
    return chat


def summarize(chat: Chat) -> Summary:
    requests = chat.requests
    opening = requests[0].message.text.lstrip().partition("\n")[0] if requests else ""
    typed = (request for request in reversed(requests) if not request.message.text.startswith(OPENING))
    return Summary(
        title=one_line(chat.custom_title or opening[:NAME_CHARACTERS]),
        request_ids=tuple(request.request_id for request in requests[:1] + requests[1:][-3:]),
        last_state=requests[-1].model_state.value if requests else COMPLETE,
        has_draft=bool(chat.input_state.input_text),
        approves_everything=chat.input_state.permission_level in ("autoApprove", "autopilot"),
        person_spoke_at=next((request.timestamp / 1000 for request in typed), 0.0),
    )
