"""The delivery actor, put together from its parts."""

from anyio.abc import TaskGroup

from axiowl.actors.actor import Actor, Surroundings
from axiowl.actors.delivery.attempts import Attempts
from axiowl.actors.delivery.control import Control
from axiowl.actors.delivery.housekeeping import Housekeeping
from axiowl.actors.delivery.inboxes import Inboxes
from axiowl.actors.delivery.intake import Intake
from axiowl.actors.delivery.lanes import Lanes
from axiowl.actors.delivery.ledger import Ledger
from axiowl.actors.delivery.waiters import Waiters
from axiowl.transports.bus import Port


class Delivery(Actor):
    name = "delivery"
    part_types = Ledger, Intake, Lanes, Waiters, Inboxes, Control

    def __init__(self, around: Surroundings, port: Port, tasks: TaskGroup) -> None:
        super().__init__(around, port, tasks)
        self._ledger = ledger = Ledger(around.reader, around.writer, port)
        lanes = Lanes(ledger, tasks)
        attempts = Attempts(ledger, lanes, port, tasks)
        waiters = Waiters(ledger, lanes, tasks)
        intake = Intake(ledger, lanes, attempts, waiters, around.settings)
        self.parts = (
            ledger,
            intake,
            lanes,
            waiters,
            Inboxes(ledger, lanes, attempts, port, around.settings),
            Control(ledger, attempts, waiters, port),
        )
        self._housekeeping = Housekeeping(ledger, around.settings)
        attempts.resume()

    async def run(self) -> None:
        await self._housekeeping.run()

    def stop(self) -> None:
        self._ledger.is_closed = True
