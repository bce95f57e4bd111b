"""One message on its way to another node, and what that node proves about it."""

from msgspec import Raw

from axiowl.core.agents import REMOTE, Session
from axiowl.core.errors import Interrupted
from axiowl.core.messages import Message
from axiowl.core.progress import Kind, Report, Stage
from axiowl.core.text import one_line
from axiowl.providers.edge import Attempt
from axiowl.providers.remote.peer import Peer
from axiowl.providers.remote.protocol import SHARED_STAGES, Inquire, Offer, Update
from axiowl.transports.channel import decode
from axiowl.transports.link import Link

_TEXT_CHARACTERS, _STAGES = 2000, 100
_NOT_SENT_AGAIN = "; it was not sent again, because it may have arrived"  # this node adds it too
_KINDS: dict[str, Kind] = {
    "rejected": "failed",
    "failed": "failed",
    "unknown": "unverified",
    "accepted_by_provider": "accepted",
    "degraded": "accepted",
}


def offer_of(message: Message, body: str) -> Offer:
    permissions = message.sender_permissions
    problem = "" if message.sender_reachable else "its own node cannot deliver to it"
    sender = Session(REMOTE, message.sender_id, message.sender_name, message.sender_cwd, True, problem, permissions)  # type: ignore[arg-type]
    return Offer(
        message_id=message.message_id,
        to=message.session_id,
        body=body.encode(),
        sender=sender,
        run_id=message.run_id,
        reply_to=message.reply_to,
        is_proven_reply=message.is_proven_reply,
        hops=message.hops,
        strict=message.strict,
        if_closed=message.if_closed,
    )


def report_of(update: Update, node_id: str) -> Report:
    """That the node has stored a message is never proof about its provider."""

    def there(text: str) -> str:
        return f"on {node_id}: {_plain(text)}" if text else ""

    kind = _KINDS.get(update.state, "passed_on")
    stages = tuple(
        Stage(stage.name, there(stage.detail) or f"on {node_id}", stage.ok)
        for stage in update.stages[:_STAGES]
        if stage.name in SHARED_STAGES
    )
    return Report(
        "seen" if kind == "accepted" and update.seen else kind,
        there(update.error or "no reason was given") if kind == "failed" else there(update.waiting_for),
        _plain(update.method),
        there(update.evidence),
        _plain(update.lost),
        stages=stages,
    )


def _plain(text: str) -> str:
    return one_line(text[:_TEXT_CHARACTERS])


class Outgoing:
    """Once a message has left it is never deferred, and so never cancelled here, until the node denies having it."""

    def __init__(self, attempt: Attempt, peer: Peer) -> None:
        self._attempt, self._peer = attempt, peer
        self._id, self._node_id = attempt.message.message_id, attempt.message.node_id
        self._is_with_provider = attempt.message.with_provider

    async def send(self) -> None:
        attempt, peer, link = self._attempt, self._peer, self._peer.link
        if link is None:
            peer.want(at_once=attempt.message.attempts == 1)
            attempt.defer(peer.waiting_for)
        elif next(iter(peer.unconfirmed.values()), link) is not link:
            attempt.defer(f"node {self._node_id} to say whether it has an earlier message")
        else:
            if link.is_inbound:
                attempt.report(Report("relayed", evidence=f"in the outbox of the link that {self._node_id} opened"))
            peer.unconfirmed[self._id] = link
            await self._follow(link, offer_of(attempt.message, attempt.text))

    async def recover(self) -> None:
        if self._attempt.message.phase == "attempting":
            self._peer.unconfirmed[self._id] = None
        await self._follow(self._peer.link, Inquire(self._id))

    async def _follow(self, link: Link | None, request: Offer | Inquire) -> None:
        try:
            while link := link or await self._next_link():
                try:
                    update = await link.channel.ask(request, self._on_item)
                except Interrupted as error:
                    link.close(_plain(str(error)))  # or later mail could overtake this
                else:
                    self._end(update)
                    return
                link, request = None, Inquire(self._id)
            self._attempt.give_up(f"node {self._node_id} was removed before it said what became of the message")
        finally:
            self._peer.unconfirmed.pop(self._id, None)

    async def _next_link(self) -> Link | None:
        peer, told = self._peer, ""
        while peer.link is None and not peer.is_removed:
            peer.want(at_once=False)
            if peer.waiting_for != told and not self._is_with_provider:
                self._attempt.held(told := peer.waiting_for)
            await peer.next_change()
        return peer.link

    def _on_item(self, payload: Raw) -> None:
        self._report(decode(payload, Update))

    def _report(self, update: Update) -> None:
        self._peer.unconfirmed.pop(self._id, None)
        report = report_of(update, self._node_id)
        self._is_with_provider = report.kind in ("accepted", "seen")
        self._attempt.report(report)

    def _end(self, update: Update | None) -> None:
        if update is None and self._id in self._peer.unconfirmed:
            self._attempt.defer("", retry_in=0)
        elif update is None:
            self._attempt.give_up(f"node {self._node_id} had stored the message, and now has no record of it")
        else:
            self._report(update)
            if update.state == "unknown":
                self._attempt.give_up(f"on {self._node_id}: {_plain(update.error.removesuffix(_NOT_SENT_AGAIN))}")
