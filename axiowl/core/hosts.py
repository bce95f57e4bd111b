"""What providers' programs tell us about themselves, and where those programs are."""

from typing import Any

from msgspec import Struct


class HostCall(Struct, frozen=True, omit_defaults=True):
    """What an MCP host supplied with one tool call. No part of it but `arguments` comes from a model."""

    client_name: str = ""
    meta: dict[str, Any] = {}  # the call's `_meta`
    env: dict[str, str] = {}  # of the shim: only variables that some provider declares, and no secret
    parent_pid: int = 0
    cwd: str = ""
    mailbox: str = ""  # `axiowl mcp-server --mailbox NAME`
    request_id: str = ""
    tool: str = ""
    stamps: dict[str, Any] = {}  # arguments outside the tool's schema, where a hook or plugin may add proof
    arguments_digest: str = ""  # see `digest_arguments`


class Place(Struct, frozen=True, omit_defaults=True):
    """Where one provider is on this machine, as recorded from a person's shell."""

    program: str = ""  # absolute; empty if it was not found
    env: dict[str, str] = {}  # all that its program is run with: general variables, PATH, and its own


class Check(Struct, frozen=True):
    """One line of `axiowl doctor`."""

    name: str
    ok: bool
    detail: str
    fix: str = ""  # the command that mends a failure


def digest_arguments(arguments: dict[str, Any]) -> str:
    """Lets a provider's hook and the MCP call that follows it be matched, without keeping the body."""
    import hashlib
    import json

    return hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).hexdigest()
