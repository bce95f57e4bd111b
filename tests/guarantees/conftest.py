import pytest

from tests.harness.paper import Paper
from tests.harness.sandbox import Sandbox


@pytest.fixture
def paper(sandbox):
    """A service of its own, not started yet."""
    return Paper(sandbox)


@pytest.fixture(scope="module")
def shared():
    """One service for a module's tests, each of which brings its own sessions."""
    with Sandbox() as sandbox:
        paper = Paper(sandbox)
        paper.set_constants("axiowl.actors.delivery.lanes", SHORTEST_REST=0.05, LONGEST_REST=0.2)
        paper.configure(max_hops=6, max_headless_resumes=2)
        yield paper
