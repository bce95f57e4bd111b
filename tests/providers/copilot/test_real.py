import pytest

from tests.conformance.suite import Conformance
from tests.harness.copilot import CopilotDriver

pytestmark = pytest.mark.providers


class TestConformance(Conformance):
    driver_type = CopilotDriver
