"""The fixed operations of the bridge extension, which `operations.cjs` answers."""

from msgspec import Struct

from axiowl.core.calls import Request

# The outcomes after which nothing was submitted and a later try may work, with what is being waited for.
OBSTACLES = {
    "typing": "the person is typing in that VS Code window; it is delivered when they pause",
    "working": (
        "the person may be typing in a terminal or another view of that VS Code window; it is delivered when they "
        "click into an editor or a chat, leave the window, or pause for about a minute"
    ),
    "busy": "the chat's turn is still running or awaits an approval; it is delivered when the turn ends",
    "editing": "the person is editing an earlier request in that chat; it is delivered when they finish",
    "draft": "a chat box holds a draft, which VS Code before 1.133 would erase; it is delivered when that is sent",
    "present": (
        "the person may be writing a draft, which VS Code before 1.133 would erase; it is delivered when they "
        "leave the window or pause for a minute or two"
    ),
    "unfocused": "VS Code did not move the focus to that chat; it is delivered when someone clicks into it",
    "unresponsive": "the chat's VS Code window does not answer; it is delivered when the window is back",
}


class Window(Struct, frozen=True):
    """What a bridge says of its window."""

    data: str  # the user data folder
    chats: str  # the folder of its chats' files
    folders: tuple[str, ...]
    program: str
    approves_everything: bool
    started_at: float


class Target(Struct, frozen=True):
    """How a window can tell one chat from all others."""

    session_id: str
    request_ids: tuple[str, ...]
    title: str
    may_have_draft: bool = True  # as of the last save


class Outcome(Struct, frozen=True):
    """`kind` is a key of `OBSTACLES`, one that the operation names, or one of these, with nothing submitted:

    not_current  another chat is the current one, and the focus was not to be moved
    missing      the window did not open that chat
    broken       a command failed; `detail` says how
    """

    kind: str
    detail: str = ""


class Submit(Request[Outcome], frozen=True):
    """`entered` (`detail` is the new request's id), `strayed` into another chat, or `unconfirmed`."""

    message_id: str
    target: Target
    text: str
    may_open: bool  # whether the focus may be moved to the chat for a moment


class Recall(Request[Outcome], frozen=True):
    """The outcome of this message's last `Submit` here, or `never_asked`."""

    message_id: str


class Look(Request[Outcome], frozen=True):
    """`current` if this chat was the last to have the focus there."""

    target: Target


class AwaitChance(Request[Outcome], frozen=True):
    """Answers once a `Submit` would no longer meet this obstacle. It moves no focus."""

    target: Target
    obstacle: str
    may_open: bool


class Retitle(Request[Outcome], frozen=True):
    """`unconfirmed`: the chat's file tells."""

    target: Target
    title: str


class NewChat(Request[Outcome], frozen=True):
    """`unconfirmed`: a new file tells."""

    title: str
