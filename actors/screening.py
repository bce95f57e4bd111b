"""The send pipeline up to the receipt: request, sender, target, route."""

import hashlib
import time

from msgspec.structs import replace

from axiowl.actors.messages import Admit, Event, Resolve
from axiowl.actors.resolving import ResolveForNode, identify, resolve
from axiowl.core import refusals
from axiowl.core.agents import LOCAL, MAILBOX, Agent, Caller
from axiowl.core.enrolment import as_agent_of
from axiowl.core.errors import AxiOwlError, BadRequest, Interrupted
from axiowl.core.ids import new_message_id
from axiowl.core.limits import LABEL_CHARACTERS
from axiowl.core.messages import Message
from axiowl.core.names import looks_like_session_id
from axiowl.core.progress import Stage
from axiowl.core.requests import Send
from axiowl.providers.table import EDGE_NAMES
from axiowl.transports.bus import Port


class Screening:
    """One send. Whatever it ends in, there is a message with an id for delivery to record."""

    def __init__(self, port: Port, request: Send, asker_id: str = "") -> None:
        if request.message_id and not looks_like_session_id(request.message_id):
            raise BadRequest("a message id is a UUID; leave it out to have one made")
        self._port, self._request, self._asker_id = port, request, asker_id
        self._message = Message(
            message_id=request.message_id.strip().lower() or new_message_id(),
            created_at=time.time(),
            run_id=request.run_id[:LABEL_CHARACTERS],
            idempotency_key=request.idempotency_key[:LABEL_CHARACTERS],
            reply_to=request.reply_to.strip().lower()[:LABEL_CHARACTERS],
            sender_name=request.sender[:LABEL_CHARACTERS],
            sender_node_id=request.relayed.node_id if request.relayed else "",
            target_name=request.to[:LABEL_CHARACTERS],
            strict=request.strict,
            if_closed=request.if_closed,
            body_bytes=len(request.body),
            body_sha256=hashlib.sha256(request.body).hexdigest(),
        )
        self._stages: list[Stage] = []
        self._events: list[Event] = []
        self._step = "accepted"
        self._caller: Caller | None = None
        self._target_permissions = ""

    async def run(self) -> Admit:
        request, body = self._request, ""
        try:
            body = await self._screen()
        except AxiOwlError as refusal:
            if isinstance(refusal, Interrupted) and not request.host:
                raise  # the client repeats it
            self._stages.append(Stage(self._step, str(refusal), ok=False))
            self._message = replace(self._message, state="rejected", phase="settled", error=str(refusal))
        spoke_at = self._caller.person_spoke_at if self._caller else 0.0
        waiting = request.wait, request.timeout, request.claim_reply, self._target_permissions
        return Admit(self._message, body, self._stages, self._events, self._mcp_call(), spoke_at, *waiting)

    async def _screen(self) -> str:
        request, message = self._request, self._message
        body = refusals.checked_body(request)
        self._passed(f"body_bytes={message.body_bytes} body_sha256={message.body_sha256}", "sender_resolved")
        refusals.require_sender(request)
        found, was_missing = await resolve(self._port, await self._who(), self._events)
        if problem := refusals.sender_problem(request.sender, found.sender):
            raise AxiOwlError(problem)
        sender = found.sender.best[0]
        self._from(sender)
        self._passed(self._message.sender_address, "target_resolved")
        target = refusals.chosen_target(request.to, found.target, was_missing=was_missing)
        self._to(target)
        self._passed(self._message.target_address, "route_resolved")
        refusals.require_route(target, sender, sender_reachable=self._message.sender_reachable, strict=request.strict)
        self._passed(target.provider, "")
        return body

    async def _who(self) -> Resolve:
        request = self._request
        if request.relayed and request.relayed.sender:
            # A node speaks only for its own agents, whatever it claims.
            session = as_agent_of(request.relayed.node_id, request.relayed.sender)
            return ResolveForNode(request.to, session=session, asker_id=self._asker_id)
        if request.host:
            try:
                self._caller = await identify(self._port, request.host)
            except Interrupted:  # its edge was restarted just now
                self._caller = await identify(self._port, request.host)
            return Resolve(
                request.to, session=self._caller.session if self._caller else None, mailbox=request.host.mailbox
            )
        return Resolve(request.to, request.sender, request.from_node)

    def _passed(self, detail: str, next_step: str) -> None:
        self._stages.append(Stage(self._step, detail, at=time.time()))
        self._step = next_step

    def _from(self, sender: Agent) -> None:
        relayed = self._request.relayed
        self._message = replace(
            self._message,
            sender_id=sender.agent_id,
            sender_name=sender.display_name + ("" if sender.node_id == LOCAL else f"@{sender.node_id}"),
            sender_address=sender.address,
            sender_provider=sender.provider,
            sender_session_id=sender.provider_session_id,
            sender_node_id=sender.node_id,
            sender_cwd=sender.cwd,
            sender_reachable=sender.reachable and sender.provider in EDGE_NAMES,
            sender_permissions=sender.permissions,
            hops=max(relayed.hops, 1) if relayed else 1,
            # Only a claim so far: delivery checks it against the message that it names.
            is_proven_reply=relayed.is_proven_reply
            if relayed
            else bool(self._request.host) or sender.provider == MAILBOX,
        )

    def _to(self, target: Agent) -> None:
        self._target_permissions = target.permissions
        self._message = replace(
            self._message,
            target_id=target.agent_id,
            target_name=target.display_name,
            target_address=target.address,
            provider=target.provider,
            session_id=target.provider_session_id,
            node_id=target.node_id,
            cwd=target.cwd,
        )

    def _mcp_call(self) -> dict[str, object] | None:
        host, message = self._request.host, self._message
        if host is None:
            return None
        return {
            "mcp_request_id": host.request_id,
            "target": message.target_name,
            "body_bytes": message.body_bytes,
            "sender_session_id": message.sender_session_id,
            "sender_name": message.sender_name,
            "sender_node_id": message.sender_node_id,
            "sender_provider": message.sender_provider,
            "host_kind": host.client_name,
            "identity_source": self._caller.source if self._caller else "--mailbox" if host.mailbox else "none",
        }
