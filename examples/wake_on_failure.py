"""A CI step: run a command, and if it fails, wake an agent with the end of its log.

python examples/wake_on_failure.py Fixer -- pytest -x
"""

import argparse
import shlex
import subprocess
import sys

from axiowl import AxiOwlError, Client

LOG_CHARACTERS = 20_000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()

    step = subprocess.run(arguments.command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    log = step.stdout.decode(errors="replace")
    print(log, end="")
    if step.returncode:
        opening = f"`{shlex.join(arguments.command)}` failed with exit code {step.returncode}. Please find the cause."
        try:
            with Client("ci") as client:
                sent = client.send(arguments.agent, f"{opening}\n\n{log[-LOG_CHARACTERS:]}")
                receipt = client.wait(sent.message_id, "provider", timeout=30)
            print(f"Message {receipt.message_id} to {receipt.to}: {receipt.state}", file=sys.stderr)
        except AxiOwlError as error:
            print(f"Could not tell {arguments.agent}: {error}", file=sys.stderr)
    return step.returncode


if __name__ == "__main__":
    sys.exit(main())
