"""Every command's first word, with the module that declares it. Only that module is loaded to run it."""

import sys

from axiowl.cli.command import Command

MODULES = {
    "send": "send",
    "inbox": "inbox",
    "receipt": "messages",
    "cancel": "messages",
    "release": "messages",
    "trace": "trace",
    "log": "log",
    "watch": "watch",
    "list": "listing",
    "discover": "listing",
    "create": "sessions",
    "rename": "sessions",
    "registry": "registry",
    "install": "install",
    "uninstall": "install",
    "status": "status",
    "doctor": "doctor",
    "provider": "smoke_test",
    "support-bundle": "support_bundle",
    "service": "service",
    "mcp-server": "mcp_server",
    "hook": "hook",
    "relay-session": "relay_session",
    "delivery-worker": "delivery_worker",
}

# Help for the words that only lead to other commands.
GROUPS = {
    "list": "List agents or nodes.",
    "registry": "Add, change and remove agents and nodes by hand.",
    "provider": "Test providers end to end.",
    "service": "Start, stop and inspect the background service.",
}


def commands_starting_with(word: str) -> list[Command]:
    if word not in MODULES:
        return []
    name = f"axiowl.cli.{MODULES[word]}"
    __import__(name)
    return [each for each in vars(sys.modules[name]).values() if isinstance(each, Command) and each.words[0] == word]
