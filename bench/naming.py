"""`create` and `rename` on the real providers, whose own programs do the work."""

from bench.figures import median, options, row, timed
from bench.sessions import PROVIDERS
from tests.harness.driver import unique
from tests.harness.model import Model
from tests.harness.sandbox import Sandbox
from tests.harness.waiting import wait_for


def measure(sandbox: Sandbox, provider: str) -> tuple[float, float]:
    name = unique("Made")
    create = "create", "--provider", provider, "--name", name, "--from", "me", "--body", "hello"
    created = timed(lambda: sandbox.run(*create))
    wait_for(lambda: not any(sandbox.state.glob("runtime/headless/*.run")), "its first turn to end")
    return created, timed(lambda: sandbox.run("rename", name, unique("Renamed")))


def main() -> None:
    chosen = options(__doc__, providers=PROVIDERS, runs=3)
    for provider in chosen.providers:
        title, make_driver, *_ = PROVIDERS[provider]
        with Model() as model, Sandbox(chosen.axiowl) as sandbox:
            driver = make_driver(sandbox, model)
            driver.prepare()
            driver.install()
            created, renamed = zip(*(measure(sandbox, driver.provider) for _ in range(chosen.runs)), strict=True)
        row(title, f"`create` {median(created):,.0f} ms; `rename` {median(renamed):,.0f} ms")


if __name__ == "__main__":
    main()
