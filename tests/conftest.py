import pytest
from hypothesis import HealthCheck, settings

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


@pytest.fixture
def sandbox():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param
