"""The tools as models are shown them. This text sits in every agent's context, so it is short."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from axiowl.core.limits import RECIPIENTS

ASK_SECONDS = 50  # most hosts give up on a call after a minute
LONGEST_ASK_SECONDS = 280

INSTRUCTIONS = (
    "Message other coding-agent sessions (Codex, Claude Code, others) by name: axiowl_send_message({to, body}). "
    "axiowl_ask({to, body}) also waits for the reply; axiowl_list_agents({}) shows who there is."
)


class SendArguments(Struct, rename="camel"):
    to: str | Annotated[list[str], Meta(max_length=RECIPIENTS)] = ""
    body: str = ""
    receipt_for_message_id: str | None = None
    run_id: str | None = None


class AskArguments(SendArguments, rename="camel"):
    timeout_seconds: Annotated[float, Meta(ge=0)] | None = None


class ListArguments(Struct):
    filter: str | None = None


class ReceiptArguments(Struct, rename="camel"):
    message_id: str


def _tool(name: str, description: str, required: list[str], **properties: Any) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, **({"required": required} if required else {})}
    # Claude Code would otherwise hide the tool behind a search.
    return {"name": name, "description": description, "inputSchema": schema, "_meta": {"anthropic/alwaysLoad": True}}


_TEXT = {"type": "string"}
_TO = {"anyOf": [_TEXT, {"type": "array", "items": _TEXT}], "description": "Name or address, or a list"}

TOOLS = (
    _tool(
        "axiowl_send_message",
        "Send a message to another agent session, in any tool. Success is a handoff receipt only: "
        "it does not prove delivery or a reply.",
        ["to", "body"],
        to=_TO,
        body=_TEXT,
        receiptForMessageId={**_TEXT, "description": "Id of the message you are answering"},
        runId=_TEXT,
    ),
    _tool(
        "axiowl_ask",
        "Send a message and wait for the reply. A later reply arrives as a message; do not ask again.",
        ["to", "body"],
        to=_TO,
        body=_TEXT,
        timeoutSeconds={"type": "number", "default": ASK_SECONDS},
        runId=_TEXT,
    ),
    _tool("axiowl_list_agents", "List the agents you can message, live ones first.", [], filter=_TEXT),
    _tool("axiowl_whoami", "Your own name and address.", []),
    _tool("axiowl_get_receipt", "What is proven about a message you sent.", ["messageId"], messageId=_TEXT),
    _tool("axiowl_read_inbox", "Fetch messages that wait for you.", []),
)
