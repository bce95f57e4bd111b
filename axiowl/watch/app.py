"""The live view's screen and keys."""

from contextlib import closing
from typing import Any

import anyio.to_thread
from rich.text import Text
from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.message import Message as Event
from textual.widgets import DataTable, Footer, Input, Static, TabbedContent, TabPane

from axiowl import telling
from axiowl.core.agents import ME
from axiowl.core.errors import AxiOwlError
from axiowl.core.ids import new_message_id
from axiowl.core.messages import Message
from axiowl.core.text import for_terminal, one_line
from axiowl.history import History, Trace
from axiowl.system.paths import Layout
from axiowl.transports.caller import Caller
from axiowl.watch import tables
from axiowl.watch.feed import Feed, Picture

_DISCOVER_SECONDS = 5.0  # most providers do not say when a session opens or closes
_NO_RECIPIENT = "Press Enter on an agent to write to it, or on a letter to answer it"


class _News(Event):
    def __init__(self, picture: Picture) -> None:
        super().__init__()
        self.picture = picture


class Watch(App[None]):
    TITLE = "AxiOwl"
    CSS_PATH = "watch.tcss"
    AUTO_FOCUS = "#messages"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [
        Binding("t", "show('trace')", "Trace"),
        Binding("i", "show('inbox')", "Inbox"),
        Binding("c", "cancel", "Cancel"),
        Binding("r", "release", "Release"),
        Binding("escape", "show('trace')", "Back", show=False),
        Binding("q", "quit", "Quit"),
    ]

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self._layout, self._feed = layout, Feed(layout)
        self._picture = Picture([], [], [], {})
        self._recipient: dict[str, str] = {}
        self._agents = tables.Table("agents", "Agent", "Mail", "Provider")
        self._messages = tables.Table("messages", "Proven", "From → to", "Sent", "Body")
        self._letters = tables.Table("letters", "From", "Sent")
        self._answer = Input(placeholder=_NO_RECIPIENT, id="answer", select_on_focus=False)

    def compose(self) -> ComposeResult:
        self._agents.border_title, self._messages.border_title = "Agents", "Messages"
        yield Horizontal(self._agents, self._messages, id="top")
        with TabbedContent():
            with TabPane("Trace", id="trace"), VerticalScroll():
                yield Static("No messages yet.", id="trace-verdict")
                yield Static(id="trace-steps")
            with TabPane("Inbox", id="inbox"):
                yield Horizontal(self._letters, VerticalScroll(Static("No letters for `me` yet.", id="letter")))
        yield self._answer
        yield Footer()

    def on_mount(self) -> None:
        self._follow()
        self._discover()
        self.set_interval(_DISCOVER_SECONDS, self._discover)

    def on_unmount(self) -> None:
        self._feed.stop()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    @work(thread=True)
    def _follow(self) -> None:
        try:
            for picture in self._feed.pictures():
                self.post_message(_News(picture))
        except AxiOwlError as error:
            if self.is_running:
                self.notify(f"No more updates: {error}", severity="error", timeout=3600, markup=False)

    @work(group="discover", exclusive=True)
    async def _discover(self) -> None:
        await self._call("list_agents", {})

    @on(_News)
    def _on_news(self, news: _News) -> None:
        self._picture = news.picture
        self._draw()

    def _draw(self) -> None:
        if not self.is_running:  # news and workers outlast the widgets
            return
        agents, messages, inbox, bodies = self._picture
        self._agents.show(tables.agent_rows(agents, self._agents.size.width or 20))
        self._messages.show(tables.message_rows(messages, bodies, self._messages.size.width))
        self._letters.show(tables.inbox_rows(inbox))
        unread = sum(letter.unread for letter in inbox)
        self.query_one(TabbedContent).get_tab("inbox").label = f"Inbox ({unread} unread)" if unread else "Inbox"
        self._show_trace()
        self._show_letter()

    @on(DataTable.RowHighlighted, "#messages")
    def _on_message_chosen(self) -> None:
        self._show_trace()

    @work(group="trace", exclusive=True)
    async def _show_trace(self) -> None:
        if message := _among(self._picture.messages, self._messages.chosen):
            trace = await anyio.to_thread.run_sync(self._read_trace, message)
            if not self.is_running:
                return
            self.query_one("#trace-verdict", Static).update(Text("\n".join(telling.verdict(trace))))
            steps = [telling.heading(message), *telling.timeline(trace)]
            self.query_one("#trace-steps", Static).update(Text("\n".join(steps)))

    def _read_trace(self, message: Message) -> Trace:
        with closing(History(self._layout)) as history:
            return history.traces([message], message.message_id)[0]

    @on(DataTable.RowHighlighted, "#letters")
    @on(TabbedContent.TabActivated)
    def _show_letter(self) -> None:
        if self.is_running and (letter := _among(self._picture.inbox, self._letters.chosen)):
            heading = Text(f"{telling.heading(letter)}\n", "dim")
            self.query_one("#letter", Static).update(
                Text.assemble(heading, for_terminal(self._picture.bodies[letter.message_id]))
            )
            if letter.unread and self.query_one(TabbedContent).active == "inbox":
                self.run_worker(self._call("mark_read", {"message_ids": [letter.message_id]}))

    @on(DataTable.RowSelected, "#agents")
    def _write_to_agent(self) -> None:
        self._write_to(self._agents.chosen or "", f"To {self._agents.chosen}")

    @on(DataTable.RowSelected, "#letters")
    def _answer_letter(self) -> None:
        letter = _among(self._picture.inbox, self._letters.chosen)
        if letter and letter.sender_address:
            label = f"Answer {one_line(letter.sender_name)}"
            self._write_to(letter.sender_address, label, reply_to=letter.message_id, run_id=letter.run_id)

    def _write_to(self, address: str, label: str, **more: str) -> None:
        self._recipient = {"to": address, **more}
        self._answer.placeholder = f"{label}: Enter sends, Esc goes back"
        self._answer.focus()

    @on(Input.Submitted)
    async def _send(self, event: Input.Submitted) -> None:
        if not self._recipient:
            self.notify(_NO_RECIPIENT)
            return
        request = {**self._recipient, "sender": ME, "body": event.value.encode(), "message_id": new_message_id()}
        receipt = await self._call("send", request)
        if receipt and receipt["error"]:
            self.notify(f"Message not accepted: {receipt['error']}", severity="error", markup=False)
        elif receipt:
            self._answer.clear()

    def action_show(self, tab: str) -> None:
        self.query_one(TabbedContent).active = tab
        (self._letters if tab == "inbox" else self._messages).focus()

    async def action_cancel(self) -> None:
        if self._messages.has_focus and self._messages.chosen:
            if await self._call("cancel", {"message_id": self._messages.chosen}):
                self.notify("Withdrawn before delivery.")
        else:
            self.notify("Choose a message first; t goes to the list.")

    async def action_release(self) -> None:
        subject = self._agents.chosen if self._agents.has_focus else self._messages.chosen
        if subject and (result := await self._call("release", {"subject": subject})):
            self.notify(f"Released the {result['released']}: {result['subject']}", markup=False)

    async def _call(self, op: str, arguments: object) -> Any:
        """None if it failed, which is shown."""

        def call() -> Any:
            with Caller(self._layout) as caller:
                return caller.call(op, arguments)

        try:
            return await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
        except AxiOwlError as error:
            self.notify(one_line(str(error)), severity="error", markup=False)
            return None


def _among(messages: list[Message], message_id: str | None) -> Message | None:
    return next((message for message in messages if message.message_id == message_id), None)
