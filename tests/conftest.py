import pytest
from hypothesis import HealthCheck, settings

from axiowl.core.errors import NotStarted
from axiowl.transports import starter
from tests.harness.sandbox import Sandbox

pytest.register_assert_rewrite("tests.conformance.suite")

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=100,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _no_service_from_this_process(monkeypatch):
    """It would inherit the real user's environment, and find their agents."""

    def refuse(*_, **__):
        raise NotStarted("a test must start the service through its sandbox")

    monkeypatch.setattr(starter, "launch", refuse)


@pytest.fixture
def sandbox():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param
