"""The edge's side of its sidecars, and what `agentapi` answers."""

from typing import Any

import anyio
from msgspec import Struct

from axiowl.core.calls import Request
from axiowl.core.errors import AxiOwlError
from axiowl.providers.records import json_object
from axiowl.transports.channel import Call

THE_APP = 0  # in place of an `agy`'s pid
_ANSWER_SECONDS = 40.0


class OfferAgentApi(Request[None], frozen=True):
    """Stays open while the sidecar serves. It is answered when another has taken its place."""

    agy_pid: int = THE_APP


class Ran(Struct, frozen=True):
    output: bytes = b""
    not_started: str = ""


class RunAgentApi(Request[Ran], frozen=True):
    arguments: list[str]


class Refused(AxiOwlError):
    """`agentapi` certainly did nothing."""


# Errors that come before anything is sent. Any other may have come after.
_REFUSALS = ("is not set", "missing CSRF token", "invalid CSRF token", "connection refused")


async def run_agentapi(sidecar: Call, *arguments: str) -> dict[str, Any]:
    """What it printed, which may be an error with exit code 0; empty if the outcome is not known."""
    ran = Ran()
    with anyio.move_on_after(_ANSWER_SECONDS):
        try:
            ran = await sidecar.channel.ask(RunAgentApi(list(arguments)))
        except AxiOwlError:
            return {}
    if ran.not_started:
        raise Refused(ran.not_started)
    answer = json_object(ran.output)
    # Only known words are passed on: an error could quote the message.
    if refusal := next((each for each in _REFUSALS if each in str(answer.get("error"))[:300]), None):
        raise Refused(f"agentapi said: {refusal}")
    return answer
