"""Kills processes under load, then checks every receipt against the targets' own records."""

import argparse
import sys
import time

from tests.guarantees.storm import Storm
from tests.harness.paper import Paper
from tests.harness.sandbox import Sandbox


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.crashes", description=__doc__)
    parser.add_argument("--axiowl", help="the executable to measure (default: this environment's)")
    parser.add_argument("--kills", type=int, default=1_000)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    started = time.monotonic()
    with Sandbox(options.axiowl) as sandbox:
        tally = Storm(Paper(sandbox), options.seed).run(options.kills, options.messages)
    print(f"seed {options.seed}, {time.monotonic() - started:.0f} s")
    print(f"kills: {tally.kills.total():,} ({', '.join(f'{name} {n}' for name, n in sorted(tally.kills.items()))})")
    print(f"receipted: {tally.receipted:,}")
    print(f"delivered: {tally.delivered:,}")
    print(f"failed or unknown, sender told: {tally.reported:,} (one target in 25 refuses everything)")
    print(f"attempts interrupted by an edge's death: {tally.recovered:,}")
    print(f"lost: {len(tally.lost)}")
    print(f"doubled: {len(tally.doubled)}")
    print(f"out of order: {len(tally.out_of_order)}")
    print(f"wrongly reported: {len(tally.wrongly_reported)}")
    for kind, examples in tally.faults.items():
        print(f"{kind}, for example: {examples}")
    return bool(tally.faults)


if __name__ == "__main__":
    sys.exit(main())
