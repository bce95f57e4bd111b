"""Accepting a message: once only, within the loop guard, and on disk before the receipt."""

from msgspec.structs import replace

from axiowl.actors.delivery.attempts import Attempts
from axiowl.actors.delivery.lanes import Lanes
from axiowl.actors.delivery.ledger import Ledger
from axiowl.actors.delivery.waiters import Waiter, Waiters
from axiowl.actors.messages import Admit, Event
from axiowl.core import loop_guard
from axiowl.core.agents import LOCAL, MAILBOX
from axiowl.core.climbing import climbs
from axiowl.core.errors import StoreError
from axiowl.core.limits import TOOL_RESULT_BYTES
from axiowl.core.messages import Message, Receipt, as_tool_result
from axiowl.core.progress import Stage
from axiowl.core.settings import Settings
from axiowl.store import messages as table
from axiowl.transports.channel import Call
from axiowl.transports.dispatch import as_answer, handles

_MCP_BOUNDARY = "mcp_tool_call_reached_axiowl_and_cli_returned_to_host"


class Intake:
    def __init__(self, ledger: Ledger, lanes: Lanes, attempts: Attempts, waiters: Waiters, settings: Settings) -> None:
        self._ledger, self._lanes, self._attempts = ledger, lanes, attempts
        self._waiters, self._settings = waiters, settings

    @handles(Admit)
    def admit(self, request: Admit, call: Call) -> None:
        message = request.message
        if self._twin_is_unsaved(message):
            self._ledger.writer.write([], lambda _: self._admit_again(request, call))
        elif earlier := self._accepted_before(message):
            self._repeat(request, earlier, call)
        elif message.state == "rejected":
            self._reject(request, call)
        else:
            if request.mcp_call is not None:
                chain = self._lanes.chain_in_flight(message) or self._ledger.chain(message.sender_id)
                message = replace(message, hops=loop_guard.next_hop(chain, request.person_spoke_at, message.created_at))
            if message.hops > self._settings.max_hops:
                self._reject(_refused(request, loop_guard.refusal(message, self._settings.max_hops)), call)
            else:
                self._accept(request, message, call)

    def _admit_again(self, request: Admit, call: Call) -> None:
        try:
            if not self._ledger.is_closed:
                self.admit(request, call)
        except Exception as error:
            call.fail(as_answer(error))

    def _twin_is_unsaved(self, message: Message) -> bool:
        unsaved, key = self._ledger.unsaved, (message.sender_id, message.idempotency_key)
        return message.message_id in unsaved or (
            bool(message.idempotency_key)
            and any((each.sender_id, each.idempotency_key) == key for each in unsaved.values())
        )

    def _accepted_before(self, message: Message) -> Message | None:
        if table.was_accepted(self._ledger.reader, message.message_id):
            return self._ledger.get(message.message_id)
        if message.idempotency_key and message.sender_id:
            earlier = table.by_key(self._ledger.reader, message.sender_id, message.idempotency_key)
            return earlier and self._ledger.open.get(earlier.message_id, earlier)
        return None

    def _repeat(self, request: Admit, earlier: Message, call: Call) -> None:
        message = request.message
        has_same_id = earlier.message_id == message.message_id
        # Under its own id it is the same send, even if its target's name has moved on since.
        has_same_target = has_same_id or message.target_id in ("", earlier.target_id)
        if earlier.body_sha256 == message.body_sha256 and has_same_target:
            self._ledger.log(earlier, [], [Event("send_repeated")])
            self._answer(request, earlier, self._waiters.receipt(earlier), call)
            return
        what = "message id" if has_same_id else "idempotency key"
        refused = _refused(request, f"this {what} belongs to {earlier.message_id}, a different message; use a new one")
        if has_same_id:
            call.done(Receipt.of(refused.message))
        else:
            self._reject(refused, call)

    def _reject(self, request: Admit, call: Call) -> None:
        # It keeps no key, so that the key can be used once the cause is mended.
        message = replace(request.message, idempotency_key="", is_proven_reply=False)
        self._ledger.add(message, None, [], lambda _: self._tell_rejected(request, call))

    def _tell_rejected(self, request: Admit, call: Call) -> None:
        message = request.message
        fields = {"reason": message.error, "target": message.target_name, "sender": message.sender_name}
        self._ledger.log(message, request.stages, _events(request, message, Event("send_rejected", fields)))
        call.done(Receipt.of(message))

    def _accept(self, request: Admit, message: Message, call: Call) -> None:
        answered = self._answered_by(message)
        message = replace(message, is_proven_reply=answered is not None)
        receipt = Receipt.of(message)
        is_first_reply = answered is not None and not answered.reply_id
        is_returnable = message.provider == MAILBOX or not (
            message.body_bytes > TOOL_RESULT_BYTES or climbs(message, request.target_permissions, self._settings)
        )
        claimant = self._waiters.take_claim(message.reply_to) if is_first_reply else None
        asker = claimant if is_returnable else None

        def stored(error: StoreError | None) -> None:
            if error:
                if claimant:
                    claimant.claims_reply = True
                self._tell_rejected(_refused(request, str(error)), call)
                return
            self._ledger.log_accepted(saved, request.stages, _events(request, message, _accepted(message)))
            latest = self._ledger.open.get(message.message_id, saved)
            self._answer(request, latest, replace(receipt, waiting_for=self._lanes.waiting_for(latest) or None), call)
            if answered:
                self._note_reply(latest, asker)

        also = [table.save_reply(message.reply_to, message.message_id)] if answered else []
        saved = self._ledger.add(as_tool_result(message) if asker else message, request.body, also, stored)

    def _answered_by(self, reply: Message) -> Message | None:
        """The message that this one is a proven reply to."""
        asked = self._ledger.get(reply.reply_to) if reply.reply_to and reply.is_proven_reply else None
        if asked is None or asked.state == "rejected" or asked.sender_id != reply.target_id:
            return None
        # Which of its sessions replied is for the other node to prove.
        is_far = reply.sender_node_id != LOCAL and asked.node_id == reply.sender_node_id
        return asked if is_far or asked.target_id == reply.sender_id else None

    def _note_reply(self, reply: Message, asker: Waiter | None) -> None:
        was_returned = asker is not None and asker.call.is_open
        if asked := self._ledger.get(reply.reply_to):
            if asked.message_id in self._ledger.open:
                asked = self._ledger.open[asked.message_id] = replace(
                    asked, reply_id=asked.reply_id or reply.message_id
                )
            self._ledger.log(asked, [Stage("reply_received", reply.message_id)], [])
            self._ledger.changed(asked)
        if asker:
            self._attempts.after_return(reply, was_returned=was_returned)

    def _answer(self, request: Admit, message: Message, receipt: Receipt, call: Call) -> None:
        if request.wait:
            call.emit(receipt)
            self._waiters.add(message, Waiter(call, request.wait, request.claim_reply), request.timeout)
        else:
            call.done(receipt)


def _accepted(message: Message) -> Event:
    fields = {
        "delivery_receipt": "axiowl_only",
        "receipt_boundary": "after_target_resolution_before_delivery_worker_or_provider",
        "target": message.target_name,
        "sender": message.sender_name,
        "provider": message.provider,
        "body_sha256": message.body_sha256,
        "body_bytes": message.body_bytes,
    }
    return Event("message_accepted_by_axiowl", fields)


def _events(request: Admit, message: Message, outcome: Event) -> list[Event]:
    events = [*request.events, outcome]
    if request.mcp_call is not None:
        fields = {**request.mcp_call, "outcome": message.state, "receipt_boundary": _MCP_BOUNDARY}
        events.append(Event("mcp_inbound_send_receipt", fields))
    return events


def _refused(request: Admit, reason: str) -> Admit:
    message = replace(request.message, state="rejected", phase="settled", error=reason)
    stages = [stage for stage in request.stages if stage.name != "route_resolved"]
    return replace(request, message=message, stages=[*stages, Stage("route_resolved", reason, ok=False)])
