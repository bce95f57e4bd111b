import pytest

from tests.harness.driver import unique
from tests.harness.sandbox import Sandbox


@pytest.fixture(scope="module")
def shared():
    """One service for a whole file. Its tests keep apart by using names of their own."""
    with Sandbox() as sandbox:
        sandbox.run("service", "start")
        yield sandbox


@pytest.fixture
def mailbox(shared):
    def add(name=None, *more):
        name = name or unique("box")
        return shared.json("registry", "add-agent", "--name", name, "--provider", "mailbox", *more)

    return add
