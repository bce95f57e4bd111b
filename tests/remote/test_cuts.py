"""The link is cut, or a process killed, at each stage of a message's way, with mail flowing in both directions."""

import pytest

from tests.harness.driver import unique
from tests.harness.waiting import wait_for
from tests.remote.machines import two_machines

pytestmark = pytest.mark.ssh
BATCH = 40
TRAPPED = {
    "axiowl.providers.remote.outgoing": ("Outgoing._report", "Outgoing._end"),
    "axiowl.providers.remote.incoming": ("Incoming.offer", "Incoming.inquire", "UntoldStages.take"),
    "axiowl.transports.link": ("Link._queue",),
    "axiowl.actors.screening": ("Screening._to",),
    "axiowl.actors.delivery.intake": ("Intake.admit",),
}
STAGES = {
    "in the outbox": ("laptop", "after Link._queue"),
    "read from the link": ("front", "before Incoming.offer"),
    "being screened": ("front", "after Screening._to"),
    "being stored": ("front", "after Intake.admit"),
    "stored, and not acknowledged": ("front", "before UntoldStages.take"),
    "acknowledged, and not recorded": ("laptop", "before Outgoing._report"),
    "written to the provider": ("front", "after write"),
    "proven, and not recorded": ("laptop", "before Outgoing._end"),
}


@pytest.fixture(scope="module")
def pair():
    with two_machines() as pair:
        for machine in pair.laptop, pair.front:
            machine.set_constants("axiowl.actors.restarts", WINDOW_SECONDS=0.001)
            for module, methods in TRAPPED.items():
                for method in methods:
                    machine.allow_traps(module, method)
        pair.join().laptop.far_names()
        yield pair


def flow_through(pair, set_trap):
    laptop, front = pair.laptop, pair.front
    there, home = front.session(unique()), unique()
    laptop.mailbox(home)
    bodies = [str(number) for number in range(3 * BATCH)]
    sent, back = [], []
    for start in range(0, len(bodies), BATCH):
        if start == BATCH:
            laptop.receipt(sent[0], "provider")
            trap = set_trap()
        sent += laptop.send_all(f"{there.title}@front", bodies[start : start + BATCH])
        back += front.send_all(f"{home}@laptop", bodies[start : start + BATCH])
    wait_for(lambda: not trap.is_symlink(), "the cut")
    for machine, receipts in (laptop, sent), (front, back):
        assert {machine.final(each)["state"] for each in receipts} == {"accepted_by_provider"}
    assert there.bodies() == bodies
    assert laptop.bodies(home) == bodies


@pytest.mark.parametrize("stage", STAGES)
def test_a_cut_link_loses_and_doubles_nothing(pair, stage):
    side, point = STAGES[stage]
    cut = []

    def set_trap():
        cut.extend(pair.ssh.connections())
        return getattr(pair, side).set_trap(point, cut[0].pid)

    flow_through(pair, set_trap)
    wait_for(lambda: not cut[0].is_running(), "the first connection to end")


@pytest.mark.parametrize("stage", ["in the outbox", "being stored", "stored, and not acknowledged"])
def test_nor_does_a_killed_edge_or_service(pair, stage):
    side, point = STAGES[stage]
    flow_through(pair, lambda: getattr(pair, side).set_trap(point))
