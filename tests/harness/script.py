"""The directives that the scripted model obeys, wherever they stand in new input.

CALL <tool> <JSON object>   call the tool, under the name that this provider offers
REPLY WITH <rest of line>   answer through the tool call that the message spells out
HOLD <gate>                 keep the turn busy until the test opens `model.gate(<gate>)`
STEP <number>               do what `model.stage` put aside, to spare typing it
"""

import json
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

from tests.harness.waiting import wait_for

DIRECTIVE = re.compile(
    r"\b(?:CALL (?P<tool>[\w-]+) (?=\{)"
    r"|(?:REPLY WITH|Reply with exactly this phrase:) (?P<reply>[^\r\n]+)"
    r"|HOLD (?P<gate>[\w-]+)"
    r"|STEP (?P<step>\d+))"
)
REPLY_CALL = re.compile(r"If requested to, respond with this exact MCP tool call:\r?\n(?P<tool>[^\s(]+)\(")
_json_at = json.JSONDecoder().raw_decode


class ScriptError(Exception):
    """The model cannot do as it was told."""


@dataclass
class Call:
    tool: str
    arguments: dict
    exact: bool = False  # the name must be offered as it stands, with no prefix added
    text: str | None = None  # the result as the model saw it

    @property
    def data(self) -> dict:
        """The first JSON object in the result."""
        assert "{" in self.text, f"{self.tool} gave no JSON: {self.text}"
        return _json_at(self.text, self.text.index("{"))[0]


@dataclass
class Gate:
    name: str
    reached: bool = False
    interrupted: bool = False  # the provider hung up on the model while the gate was shut
    opened: threading.Event = field(default_factory=threading.Event)

    def open(self) -> None:
        self.opened.set()

    def wait_reached(self) -> None:
        wait_for(lambda: self.reached, f"the model to reach the gate {self.name}")


def directives(text: str, model) -> Iterator[Call | Gate]:
    position = 0
    while found := DIRECTIVE.search(text, position):
        position = found.end()
        if found["tool"]:
            # Skipping the arguments leaves any directive inside them to the recipient.
            arguments, position = _json_at(text, position)
            yield Call(found["tool"], arguments)
        elif found["reply"]:
            hint = REPLY_CALL.search(text, position)
            if not hint:
                raise ScriptError(f"asked to reply, but told of no tool call: {text[-500:]!r}")
            arguments = _json_at(text, hint.end())[0]
            yield Call(hint["tool"], arguments | {"body": found["reply"].strip()}, exact=True)
        elif found["gate"]:
            yield model.gate(found["gate"])
        else:
            yield from model.staged.pop(int(found["step"]), [])
