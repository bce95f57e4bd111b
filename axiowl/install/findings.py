"""The lines of `axiowl doctor`, and asking a service that may never answer."""

import threading
from typing import Any, Literal

from msgspec import Struct

from axiowl.core.errors import AxiOwlError, Interrupted
from axiowl.system.paths import Layout
from axiowl.transports.caller import Caller

RESTART = "axiowl service stop && axiowl service start"
_ANSWER_SECONDS = 75.0  # longer than the service gives a discovery pass


class Finding(Struct, frozen=True):
    """A warning is `ok`: it needs no action, but may explain a surprise."""

    section: str
    name: str
    ok: bool
    level: Literal["ok", "warning", "failure"]
    detail: str
    fix: str = ""


def good(section: str, name: str, detail: str) -> Finding:
    return Finding(section, name, True, "ok", detail)


def warning(section: str, name: str, detail: str, fix: str = "") -> Finding:
    return Finding(section, name, True, "warning", detail, fix)


def failure(section: str, name: str, detail: str, fix: str) -> Finding:
    return Finding(section, name, False, "failure", detail, fix)


class ImpatientCaller(Caller):
    def __init__(self, layout: Layout, seconds: float = _ANSWER_SECONDS) -> None:
        super().__init__(layout)
        self.seconds = seconds

    def next(self) -> tuple[int, bool, Any]:
        timer = threading.Timer(self.seconds, self.interrupt)
        timer.start()
        try:
            return super().next()
        except Interrupted:
            if self._interrupted:
                raise AxiOwlError(f"no answer in {self.seconds:g} s") from None
            raise
        finally:
            timer.cancel()
