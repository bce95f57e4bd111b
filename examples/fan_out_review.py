"""Ask several agents to review the same change at once, and print what each says.

git diff | python examples/fan_out_review.py "Codex reviewer" "Claude reviewer"
"""

import argparse
import asyncio
import sys
import uuid

from axiowl import AsyncClient, AxiOwlError


async def review(client: AsyncClient, reviewer: str, change: str, run_id: str, timeout: float) -> bool:
    question = f"Review this change, and reply with what you would fix first.\n\n{change}"
    try:
        receipt = await client.ask(reviewer, question, run_id=run_id, timeout=timeout)
    except AxiOwlError as error:
        print(f"## {reviewer}\nNot asked: {error}\n")
        return False
    print(f"## {reviewer}\n{receipt.reply.body if receipt.reply else f'No reply ({receipt.state}).'}\n")
    return receipt.replied


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reviewers", nargs="+")
    parser.add_argument("--timeout", type=float, default=600)
    arguments = parser.parse_args()

    change, run_id = sys.stdin.read(), f"review-{uuid.uuid4().hex[:8]}"
    async with AsyncClient("reviews") as client:
        reviews = (review(client, name, change, run_id, arguments.timeout) for name in arguments.reviewers)
        answered = await asyncio.gather(*reviews)
    print(f"Each step: axiowl trace --run-id {run_id}")
    return 0 if all(answered) else 1


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
