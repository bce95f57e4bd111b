"""What each tool does."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import anyio
import msgspec
from msgspec import Raw

from axiowl.core.calls import R, Request
from axiowl.core.errors import Interrupted
from axiowl.core.hosts import HostCall
from axiowl.core.ids import as_uuid
from axiowl.core.messages import Letter, Receipt
from axiowl.core.names import name_key
from axiowl.core.requests import AgentRow, GetReceipt, ListAgents, ReadInbox, Send, WhoAmI
from axiowl.mcp.exchange import Exchange
from axiowl.mcp.schemas import (
    ASK_SECONDS,
    LONGEST_ASK_SECONDS,
    AskArguments,
    ListArguments,
    ReceiptArguments,
    SendArguments,
)
from axiowl.transports.channel import Channel, decode
from axiowl.transports.eager import in_a_task

_LISTED = 40
_ALWAYS_SHOWN = ("accepted_by_axiowl", "accepted_by_provider", "replied", "provider", "waiting_for", "error")
_AGENT_FIELDS = ("display_name", "address", "provider", "live", "cwd")


class Result(NamedTuple):
    text: str
    data: dict[str, Any]
    is_error: bool = False


class ToolCall:
    def __init__(
        self, service: Channel, exchange: Exchange, key: str, host: HostCall, arguments: dict[str, Any]
    ) -> None:
        self._service, self._exchange = service, exchange
        self._key, self._host, self._arguments = key, host, arguments

    async def send_message(self) -> Result:
        return await self._send_to_each(msgspec.convert(self._arguments, SendArguments), wait=None)

    async def ask(self) -> Result:
        arguments = msgspec.convert(self._arguments, AskArguments, strict=False)
        await in_a_task()
        seconds = ASK_SECONDS if arguments.timeout_seconds is None else arguments.timeout_seconds
        return await self._send_to_each(arguments, wait=min(seconds, LONGEST_ASK_SECONDS))

    async def list_agents(self) -> Result:
        wanted = name_key(msgspec.convert(self._arguments, ListArguments).filter or "")
        rows = await self._ask(ListAgents())
        rows = [row for row in rows if not wanted or wanted in name_key(" ".join((*row.aliases, _agent_line(row))))]
        shown, omitted = rows[:_LISTED], max(0, len(rows) - _LISTED)
        text = "\n".join([*map(_agent_line, shown), *[f"{omitted} more; narrow it with filter."] * bool(omitted)])
        agents = [{field: getattr(row, field) for field in _AGENT_FIELDS} for row in shown]
        return Result(text or "No agent matches.", {"agents": agents, "omitted": omitted})

    async def whoami(self) -> Result:
        row = await self._ask(WhoAmI(self._host))
        fields = (*_AGENT_FIELDS, "agent_id", "provider_session_id", "node_id")
        return Result(_agent_line(row), {field: getattr(row, field) for field in fields})

    async def get_receipt(self) -> Result:
        receipt = await self._ask(GetReceipt(msgspec.convert(self._arguments, ReceiptArguments).message_id))
        data = _brief(receipt)
        return Result(", ".join(f"{name}: {value}" for name, value in data.items() if value is not None), data)

    async def read_inbox(self) -> Result:
        page = await self._ask(ReadInbox(host=self._host, read_key=self._key))
        text = "\n\n".join([*map(_letter_text, page.letters), *["More is waiting; call again."] * page.more])
        return Result(text or "No messages.", {"messages": msgspec.to_builtins(page.letters), "more": page.more})

    async def _send_to_each(self, arguments: SendArguments, wait: float | None) -> Result:
        if isinstance(arguments.to, str) or not arguments.to:
            receipt = await self._send(arguments, str(arguments.to or ""), arguments.run_id or "", wait)
            return Result(_describe(receipt, wait), _noted(receipt, wait), _went_wrong(receipt))
        run_id = arguments.run_id or f"run-{self._digest('')[:6].hex()}"
        receipts: dict[str, Receipt] = {}
        targets = {name_key(target): target for target in arguments.to}.values()

        async def send_one(target: str) -> None:
            receipts[target] = await self._send(arguments, target, run_id, wait)

        await in_a_task()
        async with anyio.create_task_group() as tasks:
            for target in targets:
                tasks.start_soon(send_one, target)
        text = "\n\n".join(f"To {target}: {_describe(receipts[target], wait)}" for target in targets)
        data = {"run_id": run_id, "receipts": [_noted(receipts[target], wait) for target in targets]}
        return Result(text, data, any(map(_went_wrong, receipts.values())))

    async def _send(self, arguments: SendArguments, target: str, run_id: str, wait: float | None) -> Receipt:
        is_waiting = wait is not None and self._exchange.has_input
        request = Send(
            to=target,
            body=arguments.body.encode(),
            host=self._host,
            message_id=as_uuid(self._digest(target)),
            run_id=run_id,
            reply_to=arguments.receipt_for_message_id or "",
            wait="reply" if is_waiting else "",
            timeout=wait or 0.0,
            claim_reply=is_waiting,
        )
        if not is_waiting:
            return await self._ask(request)
        so_far: list[Raw] = []
        with self._exchange.while_input_lasts():
            return await self._ask(request, so_far.append)
        if so_far:
            receipt: Receipt = decode(so_far[-1], Receipt)
            return receipt
        return await self._send(arguments, target, run_id, wait)

    def _digest(self, target: str) -> bytes:
        return hashlib.sha256(f"{self._key} {target}".encode()).digest()

    async def _ask(self, request: Request[R], on_item: Callable[[Raw], None] | None = None) -> R:
        try:
            return await self._service.ask(request, on_item)
        except Interrupted:  # an actor is restarting; every request made here is safe to repeat
            return await self._service.ask(request, on_item)


def _went_wrong(receipt: Receipt) -> bool:
    return receipt.state in ("rejected", "failed")


def _brief(receipt: Receipt) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(receipt)
    del fields["from"], fields["settled"]
    return {name: value for name, value in fields.items() if value or name in _ALWAYS_SHOWN}


def _noted(receipt: Receipt, wait: float | None) -> dict[str, Any]:
    """Some hosts show a model the structured result alone."""
    has_note = wait is not None and not receipt.reply and not _went_wrong(receipt)
    return _brief(receipt) | ({"note": _describe(receipt, wait)} if has_note else {})


def _describe(receipt: Receipt, wait: float | None) -> str:
    if receipt.state == "rejected":
        return f"Message not accepted: {receipt.error}"
    if receipt.state == "failed":
        return f"Message accepted by AxiOwl, but provider delivery failed. Reason: {receipt.error}"
    if receipt.reply:
        return _letter_text(receipt.reply)
    facts = f"Message ID: {receipt.message_id}. Delivery state: {receipt.state}."
    facts += f" Waiting for: {receipt.waiting_for}." if receipt.waiting_for else ""
    if wait is None:
        return f"AxiOwl handoff receipt: MCP/CLI request accepted by AxiOwl. {facts} Delivery is not implied."
    if receipt.replied:
        return f"It was answered; the reply reaches you as a message of its own. {facts}"
    return f"No reply yet; one that comes later reaches you as a message, so do not ask again. {facts}"


def _letter_text(letter: Letter) -> str:
    return f"Message {letter.message_id} from {letter.sender} ({letter.from_address}):\n{letter.body}"


def _agent_line(row: AgentRow) -> str:
    return " | ".join(
        filter(None, (row.display_name, row.address, row.provider, "live" if row.live else "closed", row.cwd))
    )
