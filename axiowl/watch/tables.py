"""The live view's three tables. Every cell is `Text`, so that nothing in a name or a body is markup."""

from collections.abc import Mapping, Sequence

from rich.text import Text
from textual.widgets import DataTable

from axiowl import telling
from axiowl.core.messages import Message
from axiowl.core.requests import AgentRow
from axiowl.core.text import one_line

Cells = tuple[Text, ...]


class Table(DataTable[Text]):
    def __init__(self, name: str, *labels: str) -> None:
        super().__init__(id=name, cursor_type="row", cell_padding=1, cursor_foreground_priority="renderable")
        self._labels = labels
        self._shown: dict[str, Cells] = {}

    @property
    def chosen(self) -> str | None:
        return list(self._shown)[self.cursor_row] if self.cursor_row < len(self._shown) else None

    def show(self, rows: Mapping[str, Cells]) -> None:
        """The cursor stays on its row, so that a key never acts on a row that slid under it."""
        if list(rows.items()) == list(self._shown.items()) and self.columns:
            return
        chosen, self._shown = self.chosen, dict(rows)
        with self.prevent(DataTable.RowHighlighted):
            self.clear(columns=True)
            self.add_columns(*self._labels)
            for key, cells in rows.items():
                self.add_row(*cells, key=key)
            if chosen and chosen in rows:
                self.move_cursor(row=list(rows).index(chosen))


def _cut(text: str, width: int) -> Text:
    cell = Text(one_line(text[: width * 8]))
    cell.truncate(width, overflow="ellipsis")
    return cell


def agent_rows(agents: Sequence[AgentRow], width: int) -> dict[str, Cells]:
    def name(agent: AgentRow) -> Text:
        text = agent.display_name + ("" if agent.node_id == "local" else f"@{agent.node_id}")
        return Text.assemble(("● ", "green") if agent.live else ("○ ", "dim"), _cut(text, min(24, width - 11)))

    return {
        agent.address: (name(agent), Text(str(agent.waiting or ""), "yellow"), Text(agent.provider, "dim"))
        for agent in agents
    }


def _ladder(message: Message) -> Text:
    """Accepted, at the provider, in the conversation, replied: a dot is filled only when it is proven."""
    rungs = message.state != "rejected", message.with_provider, message.seen, bool(message.reply_id)
    word = telling.furthest(message)
    style = "red" if word in ("rejected", "failed") else "green" if message.with_provider else "yellow"
    return Text("".join("●" if is_proven else "·" for is_proven in rungs) + f" {word}", style)


def message_rows(messages: Sequence[Message], bodies: Mapping[str, str], width: int) -> dict[str, Cells]:
    widest = max((len(telling.between(message)) for message in messages), default=0)
    between, is_narrow = min(widest, max(22, min(44, width - 60))), width < 70
    return {
        message.message_id: (
            _ladder(message),
            _cut(telling.between(message).replace(" -> ", " → ", 1), between),
            Text(telling.local_time(message.created_at, "%H:%M" if is_narrow else "%H:%M:%S"), "dim"),
            _cut(bodies[message.message_id] or message.error, max(10, width - between - 36)),
        )
        for message in messages
    }


def inbox_rows(letters: Sequence[Message]) -> dict[str, Cells]:
    return {
        letter.message_id: (
            Text.assemble(("● " if letter.unread else "  ", "yellow"), _cut(letter.sender_name, 14)),
            Text(telling.local_time(letter.created_at, "%H:%M"), "dim"),
        )
        for letter in letters
    }
