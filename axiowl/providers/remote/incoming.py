"""What another node may do here. Every request is made in the name that its link was given."""

from typing import Any

from msgspec import Raw

from axiowl.core.calls import Request
from axiowl.core.messages import Receipt
from axiowl.core.progress import Stage
from axiowl.core.relaying import CancelRelayed, FollowRelayed, FollowStages, RosterFor
from axiowl.core.requests import Relayed, Send
from axiowl.providers.remote.protocol import SHARED_STAGES, AskRoster, Inquire, Offer, Retract, Update
from axiowl.transports.channel import Call, Channel, decode
from axiowl.transports.dispatch import handles
from axiowl.transports.wire import ERROR, ITEM

_FOREVER_SECONDS = 1e9
_KEPT_MESSAGES = 20_000


class UntoldStages:
    """What was logged here about other nodes' messages, until it can go back with an update."""

    def __init__(self, service: Channel) -> None:
        self._service = service
        self._stages: dict[str, list[Stage]] = {}
        self._is_following = False

    def follow(self) -> None:
        if not self._is_following:
            self._is_following = True
            self._service.start(FollowStages.op, FollowStages(), self._on_answer)

    def take(self, message_id: str) -> list[Stage]:
        return self._stages.pop(message_id, [])

    def _on_answer(self, kind: int, _: str, payload: Raw) -> None:
        if kind != ITEM:
            self._is_following = False
            return
        message_id, stages = decode(payload, tuple[str, list[Stage]])
        if shared := [stage for stage in stages if stage.name in SHARED_STAGES]:
            self._stages.setdefault(message_id, []).extend(shared)
        if len(self._stages) > _KEPT_MESSAGES:
            del self._stages[next(iter(self._stages))]


class Incoming:
    def __init__(self, node_id: str, service: Channel, stages: UntoldStages) -> None:
        self._node_id, self._service, self._stages = node_id, service, stages

    @handles(Offer)
    def offer(self, offer: Offer, call: Call) -> None:
        send = Send(
            to=offer.to,
            body=offer.body,
            relayed=Relayed(self._node_id, offer.sender, offer.hops, offer.is_proven_reply),
            message_id=offer.message_id,
            run_id=offer.run_id,
            reply_to=offer.reply_to,
            strict=offer.strict,
            if_closed=offer.if_closed,
            wait="settled",
            timeout=_FOREVER_SECONDS,
        )
        self._stream_updates(send, offer.message_id, call)

    @handles(Inquire)
    def inquire(self, request: Inquire, call: Call) -> None:
        self._stream_updates(FollowRelayed(self._node_id, request.message_id), request.message_id, call)

    @handles(Retract)
    def retract(self, request: Retract, call: Call) -> None:
        self._service.forward(CancelRelayed.op, CancelRelayed(self._node_id, request.message_id), call)

    @handles(AskRoster)
    def roster(self, request: AskRoster, call: Call) -> None:
        self._service.forward(RosterFor.op, RosterFor(self._node_id, request.name), call)

    def _stream_updates(self, request: Request[Any], message_id: str, call: Call) -> None:
        def on_answer(kind: int, code: str, payload: Raw) -> None:
            receipt = None if kind == ERROR else decode(payload, Receipt | None)
            if receipt is None:
                call.answer(kind, code, payload)
            elif not (kind == ITEM and receipt.settled):  # the last answer repeats that one
                call.answer(kind, code, Update.of(receipt, self._stages.take(message_id)))

        self._stages.follow()
        call.on_cancel = self._service.start(request.op, request, on_answer)
