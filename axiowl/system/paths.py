"""Where AxiOwl keeps its state."""

import os
import sys


def home_state_root() -> str:
    """The state root of a process that sees neither AXIOWL_HOME nor XDG_STATE_HOME."""
    if sys.platform == "win32":
        return os.path.join(os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local"), "AxiOwl")
    return os.path.join(os.path.expanduser("~"), ".axiowl")


def state_root() -> str:
    if chosen := os.environ.get("AXIOWL_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    if sys.platform != "win32" and (xdg := os.environ.get("XDG_STATE_HOME")):
        return os.path.abspath(os.path.join(xdg, "axiowl"))
    return home_state_root()


class Layout:
    """The files under one state root."""

    def __init__(self, root: str | None = None) -> None:
        join = os.path.join
        self.root = os.path.abspath(root) if root else state_root()
        self.config = join(self.root, "config.toml")
        self.store = join(self.root, "store.sqlite3")
        self.places = join(self.root, "places.json")
        self.registry = join(self.root, "registry")
        self.agents_view = join(self.registry, "agents.tsv")
        self.nodes_view = join(self.registry, "nodes.tsv")
        self.logs = join(self.root, "logs")
        self.delivery_log = join(self.logs, "delivery.jsonl")
        self.events_log = join(self.logs, "events.jsonl")
        self.create_log = join(self.logs, "create-lifecycle.jsonl")
        self.service_log = join(self.logs, "service.log")
        self.runtime = join(self.root, "runtime")
        self.endpoint = join(self.runtime, "endpoint")
        self.lock = join(self.runtime, "service.lock")
