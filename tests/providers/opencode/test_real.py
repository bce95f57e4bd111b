import pytest

from tests.conformance.suite import Conformance
from tests.harness.opencode import OpenCodeDriver

pytestmark = pytest.mark.providers


class TestConformance(Conformance):
    driver_type = OpenCodeDriver
