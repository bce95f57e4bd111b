"""Printing: JSON for programs, and for people text that cannot drive their terminal."""

import _json
import sys

from axiowl.core.text import for_terminal


def to_json(data: object) -> str:
    # The json package would cost a third of a send's time to import; this is the encoder inside it.
    encoder = _json.make_encoder(None, _refuse, _json.encode_basestring_ascii, None, ": ", ", ", False, False, False)
    return "".join(encoder(data, 0))


def _refuse(value: object) -> None:
    raise TypeError(f"{type(value).__name__} is not JSON")


class Output:
    def __init__(self, json: bool) -> None:
        self.json = json

    def show(self, data: object, text: str) -> None:
        """The command's result. `data` is made of dicts, lists and scalars."""
        if self.json:
            print(to_json(data), flush=True)
        else:
            self.say(text)

    def say(self, text: str) -> None:
        """Text for people only."""
        if text and not self.json:
            print(for_terminal(text), flush=True)

    def progress(self, text: str) -> None:
        """What is going on, for someone who is watching."""
        if sys.stderr.isatty():
            self.warn(text)

    def warn(self, text: str) -> None:
        print(for_terminal(text), file=sys.stderr, flush=True)

    def error(self, text: str) -> None:
        if self.json:
            self.show({"error": text}, "")
        else:
            self.warn(f"axiowl: {text}")
