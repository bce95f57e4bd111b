import pytest

from tests.conformance.suite import Conformance
from tests.harness.claude import ClaudeDriver

pytestmark = pytest.mark.providers


class TestConformance(Conformance):
    driver_type = ClaudeDriver
