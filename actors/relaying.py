"""Other nodes' requests. A node learns nothing of messages but those that it passed to us."""

from axiowl.actors.actor import Surroundings
from axiowl.actors.messages import Refresh
from axiowl.actors.resolving import LOCAL_PROVIDERS, RowsForNode
from axiowl.actors.turns import Turns
from axiowl.core.errors import AxiOwlError, BadRequest, Interrupted
from axiowl.core.messages import Message
from axiowl.core.relaying import CancelRelayed, FollowRelayed, Roster, RosterFor
from axiowl.core.requests import Cancel, GetReceipt
from axiowl.store import messages as table
from axiowl.transports.bus import Port
from axiowl.transports.channel import Call
from axiowl.transports.dispatch import HANDED_ON, handles

_FOREVER_SECONDS = 1e9


class Relaying:
    def __init__(self, around: Surroundings, port: Port, turns: Turns) -> None:
        self._reader, self._writer, self._port, self._turns = around.reader, around.writer, port, turns

    def require_own_id(self, node_id: str, message_id: str) -> None:
        earlier = self._stored(message_id)
        if earlier and earlier.sender_node_id != node_id:
            raise BadRequest("this message id belongs to a different message; send it again")

    def asker(self, node_id: str, reply_to: str) -> str:
        """The agent of ours that sent this message to that node, and so may be answered though it is not exposed."""
        asked = self._stored(reply_to) if reply_to else None
        return asked.sender_id if asked and asked.node_id == node_id and asked.state != "rejected" else ""

    @handles(RosterFor)
    async def roster(self, request: RosterFor) -> Roster:
        await self._port.ask(Refresh(LOCAL_PROVIDERS))
        return await self._port.ask(RowsForNode(request.node_id, request.name))

    @handles(FollowRelayed)
    async def follow(self, request: FollowRelayed, call: Call) -> object:
        if message := await self._passed_by(request.node_id, request.message_id):
            self._port.hand_on(GetReceipt(message.message_id, "settled", _FOREVER_SECONDS), call)
            return HANDED_ON
        return None

    @handles(CancelRelayed)
    async def cancel(self, request: CancelRelayed) -> bool:
        message = await self._passed_by(request.node_id, request.message_id)
        return message is not None and await self._succeeds(Cancel(message.message_id))

    async def _passed_by(self, node_id: str, message_id: str) -> Message | None:
        if self._stored(message_id) is None:
            # "Never arrived" must hold for good, so let whatever came over an earlier link reach the disk.
            with self._turns.take(node_id) as turn:
                await turn.wait()
            await self._succeeds(GetReceipt(message_id))
            await self._writer.settle()
        message = self._stored(message_id)
        return message if message and message.sender_node_id == node_id else None

    async def _succeeds(self, request: Cancel | GetReceipt) -> bool:
        try:
            await self._port.ask(request)
        except Interrupted:
            raise
        except AxiOwlError:
            return False
        return True

    def _stored(self, message_id: str) -> Message | None:
        return table.by_id(self._reader, message_id.strip().lower())
