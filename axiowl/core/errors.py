"""Failures that cross process boundaries. Each text gives the cause and the next step."""


class AxiOwlError(Exception):
    """The request was understood and cannot be met. Repeating it unchanged will not help."""

    code = "error"


class BadRequest(AxiOwlError):
    """The request is malformed."""

    code = "bad_request"


class Interrupted(AxiOwlError):
    """The other side went away in mid-call: it may or may not have acted."""

    code = "interrupted"


class NotStarted(AxiOwlError):
    """The process that should act could not be started: it has certainly not acted."""

    code = "not_started"


class StoreError(AxiOwlError):
    """The store could not be read or written. Nothing of the request was stored."""

    code = "store"


def error_from(code: str, text: str) -> AxiOwlError:
    kinds = {kind.code: kind for kind in AxiOwlError.__subclasses__()}
    return kinds.get(code, AxiOwlError)(text)
