"""The model APIs that providers speak. Each module has `PATH`, `parse` and an `Answer`.

An `Answer` encodes one streamed response: any number of `remark`s, then `say` or `call`.
"""

import json
from dataclasses import dataclass, field


@dataclass
class Request:
    """What a request to the model comes to, whichever API carried it."""

    session_id: str
    is_side_job: bool  # such as making up a title
    tools: dict[str, object]  # the name that the model is shown -> what the API needs to call it
    after: str = ""  # identifies the model's last answer in the history
    inputs: list[tuple[str, str | None]] = field(default_factory=list)  # since then: (text, id of its call)
    hidden_prefixes: list[str] = field(default_factory=list)  # of tools that are callable but not listed

    def note_answer(self, answer: object) -> None:
        self.after, self.inputs = json.dumps(answer, sort_keys=True), []


def texts(content: str | list | None) -> list[str]:
    """The text in a message's content, which every API gives as a string or as a list of blocks."""
    if isinstance(content, str):
        return [content]
    return [block["text"] for block in content or [] if "text" in block]


def named_events(*events: dict) -> str:
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
