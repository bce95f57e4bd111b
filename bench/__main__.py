"""Build the wheel, install it and hcom into scratch environments, and run benchmarks on them."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.harness.wheel import CHECKOUT, build_wheel, install

HCOM = "hcom==0.7.31"
WITH_HCOM = ("peer", "sessions", "senders")
USUAL = (*WITH_HCOM, "processes", "scale", "naming", "discovery", "remote", "isolation")
LONG = ("crashes", "weeks")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", help=f"default: {' '.join(USUAL)}; also: {' '.join(LONG)}")
names = parser.parse_args().names or USUAL
if unknown := set(names) - {*USUAL, *LONG}:
    parser.error(f"there is no benchmark {unknown.pop()!r}")

with tempfile.TemporaryDirectory(prefix="axiowl-bench-") as scratch:
    folder = Path(scratch)
    axiowl = install(build_wheel(folder), folder / "axiowl") / "axiowl"
    hcom = install(HCOM, folder / "hcom") / "hcom" if set(names) & set(WITH_HCOM) else None
    failures = 0
    for name in names:
        print(f"\n## {name}", flush=True)
        command = [sys.executable, "-m", f"bench.{name}", "--axiowl", axiowl, *["--hcom", hcom] * (name in WITH_HCOM)]
        failures += subprocess.run(command, cwd=CHECKOUT, check=False).returncode != 0
    sys.exit(1 if failures else 0)
