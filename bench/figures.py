"""Timing, and printing a figure beside its target."""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from tests.harness.sandbox import Sandbox


def options(doc: str, providers: Collection[str] = (), **numbers: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument("--axiowl", type=Path, help="the program to measure (default: this environment's)")
    parser.add_argument("--hcom", type=Path, help="the peer")
    if providers:
        parser.add_argument("--providers", nargs="+", choices=providers, default=providers)
    for name, default in numbers.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default)
    return parser.parse_args()


def timed(action: Callable[[], object]) -> float:
    """In milliseconds."""
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def process(sandbox: Sandbox, *command: object, stdin: bytes = b"", code: int = 0) -> Callable[[], None]:
    """Running a program to its end, with as little around it as Python allows."""
    words = [str(word) for word in command]

    def run() -> None:
        done = subprocess.run(words, env=sandbox.env, input=stdin, stdout=subprocess.DEVNULL, check=False)
        assert done.returncode == code, f"{words[:6]} exited {done.returncode}"

    return run


def interleaved(runs: int, *measures: Callable[[], float], warm_up: int = 3) -> list[list[float]]:
    """Take turns, so that whatever else the machine does falls on all alike."""
    rows = [[measure() for measure in measures] for _ in range(warm_up + runs)][warm_up:]
    return [list(column) for column in zip(*rows, strict=True)]


def timings(runs: int, *actions: Callable[[], object], warm_up: int = 3) -> list[list[float]]:
    return interleaved(runs, *(lambda action=action: timed(action) for action in actions), warm_up=warm_up)


median = statistics.median


def p95(samples: Sequence[float]) -> float:
    return statistics.quantiles(samples, n=20, method="inclusive")[-1]


def parts(ours: Sequence[float], theirs: Sequence[float]) -> list[tuple[Sequence[float], Sequence[float]]]:
    """Five consecutive parts of a run, to show its spread."""
    size = max(1, len(ours) // 5)
    return [(ours[at : at + size], theirs[at : at + size]) for at in range(0, len(ours) - size + 1, size)]


def ratio(ours: Sequence[float], theirs: Sequence[float], of: Callable = median) -> tuple[float, str]:
    """Over all samples, and as text with its range over five consecutive parts of the run."""
    spread = [of(a) / of(b) for a, b in parts(ours, theirs)]
    whole = of(ours) / of(theirs)
    return whole, f"{whole:.2f}x ({min(spread):.2f} to {max(spread):.2f})"


def over(ours: Sequence[float], floor: Sequence[float]) -> tuple[float, str]:
    """Round by round, because a turn takes longer as its conversation grows. Also as text, with its range."""

    def excess(ours: Sequence[float], floor: Sequence[float]) -> float:
        return median(a - b for a, b in zip(ours, floor, strict=True))

    whole, spread = excess(ours, floor), [excess(a, b) for a, b in parts(ours, floor)]
    times = f"{median(ours):.1f} ms; floor {median(floor):.1f} ms"
    return whole, f"{times}; {whole:+.1f} ms ({min(spread):+.1f} to {max(spread):+.1f})"


def row(measure: str, result: str, target: str = "", is_met: bool | None = None) -> None:
    verdict = "" if is_met is None else "met" if is_met else "**missed**"
    print(f"| {measure} | {result} | {target} | {verdict} |", flush=True)
