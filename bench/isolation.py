"""A healthy provider's delivery time while another's edge crashes in a loop, hangs or floods its output."""

import time

from bench.figures import median, options, p95, row, timed
from tests.harness.paper import Paper
from tests.harness.sandbox import Sandbox

TROUBLES = {"": "is well", "crash": "crashes in a loop", "hang": "hangs", "flood": "floods its output"}


def measure(axiowl, trouble: str, runs: int) -> list[float]:
    with Sandbox(axiowl) as sandbox:
        paper = Paper(sandbox)
        paper.session("Healthy", "ream")
        troubled = paper.session("Troubled", trouble=trouble)
        paper.call("discover")
        for _ in range(20):
            paper.send(troubled.id, "trouble")

        def deliver() -> None:
            assert paper.send("Healthy", "hello", wait="provider")["accepted_by_provider"]

        return [(time.sleep(0.02), timed(deliver))[1] for _ in range(runs)]


def main() -> None:
    chosen = options(__doc__, runs=150)
    for trouble, words in TROUBLES.items():
        samples = measure(chosen.axiowl, trouble, chosen.runs)
        row(f"a send until proven, while another edge {words}", f"{median(samples):.1f} ms, p95 {p95(samples):.1f} ms")


if __name__ == "__main__":
    main()
