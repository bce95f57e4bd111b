"""Who is who: how this machine introduces itself, and which node a caller is."""

import hashlib
import hmac
import os
import re
import socket
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from axiowl.core.agents import LOCAL, Node
from axiowl.core.errors import AxiOwlError
from axiowl.providers.remote.protocol import Hello
from axiowl.system.files import replace_file


class _Record(Struct):
    secret: str
    machines: dict[str, str] = {}  # by node: who answered when we last called it
    callers: dict[str, str] = {}  # by node: a digest of the token that it calls us with


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _as_node_id(name: str) -> str:
    plain = re.sub(r"[^a-z0-9_.-]+", "-", name.lower()).strip("_.-")[:50]
    return "node" if plain in ("", LOCAL) else plain


class Acquaintances:
    def __init__(self, path: Path, node_name: str) -> None:
        self._path = path
        self._name = node_name or socket.gethostname().partition(".")[0]
        try:
            self._record = msgspec.json.decode(path.read_bytes(), type=_Record)
        except (FileNotFoundError, msgspec.DecodeError):
            self._record = _Record(os.urandom(32).hex())
            self._save()
        self.machine = self._derive("machine")

    def hello_to(self, node_id: str) -> Hello:
        return Hello(_as_node_id(self._name), self.machine, self._derive(f"token for {node_id}"))

    def has_answered(self, node_id: str) -> bool:
        return node_id in self._record.machines

    def note_answer(self, node_id: str, machine: str) -> None:
        if self._record.machines.get(node_id) != machine:
            self._record.machines[node_id] = machine
            self._save()

    def name_caller(self, hello: Hello, nodes: Mapping[str, Node], pinned: str, *, has_shell: bool) -> str:
        """The caller's node id, which may be a new one. A name that is taken is never given to another."""
        if hello.machine == self.machine:
            raise AxiOwlError(
                "that node is this AxiOwl itself; remove the node, or if its state folder is a copy of this one, "
                f"delete {self._path.name} there and stop its service"
            )
        callers, digest = self._record.callers, _digest(hello.token)
        name = pinned or next((node_id for node_id, known in callers.items() if known == digest), "")
        if not name:
            name = self._first_name(hello, nodes, digest, has_shell=has_shell)
        if callers.get(name) != digest:
            self._record.callers = {**{key: each for key, each in callers.items() if each != digest}, name: digest}
            self._save()
        return name

    def _first_name(self, hello: Hello, nodes: Mapping[str, Node], digest: str, *, has_shell: bool) -> str:
        name = _as_node_id(hello.name)
        node = nodes.get(name)
        # The name of a node that we call is only for a caller who could edit the registry anyway.
        is_same_machine = has_shell and self._record.machines.get(name, hello.machine) == hello.machine
        if name in self._record.callers or (node and node.host and not is_same_machine):
            name = f"{name}-{digest[:6]}"
            if name in nodes or name in self._record.callers:
                raise AxiOwlError(f"the name {name} is taken there; set another node_name in config.toml")
            node = None
        would_escape = node is None or not (node.exposes or has_shell)
        if would_escape and any(each.exposes for each in nodes.values()):
            raise AxiOwlError(
                f"it limits what nodes may reach, and cannot tell that this one is {name}; "
                "there, give our key the forced command `axiowl relay-session --stdio --peer NAME`"
            )
        return name

    def forget(self, node_id: str) -> None:
        if any([self._record.machines.pop(node_id, None), self._record.callers.pop(node_id, None)]):
            self._save()

    def _derive(self, purpose: str) -> str:
        return hmac.new(self._record.secret.encode(), purpose.encode(), "sha256").hexdigest()

    def _save(self) -> None:
        replace_file(str(self._path), msgspec.json.encode(self._record), durable=True)
