import pytest

from tests.conformance.suite import Conformance
from tests.harness.vscode_host import HostDriver

pytestmark = pytest.mark.vscode


class TestAgentHost(Conformance):
    driver_type = HostDriver
