import pytest

from tests.conformance.suite import ODD_BODIES, Conformance
from tests.providers.antigravity.driver import AppDriver, TerminalDriver


class AntigravityConformance(Conformance):
    @pytest.mark.parametrize("kind", ODD_BODIES)
    def test_an_odd_body_arrives_whole_as_text(self, world, session, kind, monkeypatch):
        # `agentapi` takes text as an argument, so one too long for that waits for a hook.
        monkeypatch.setattr(world.driver, "wakes_idle", kind != "200kB")
        super().test_an_odd_body_arrives_whole_as_text(world, session, kind)


class TestApp(AntigravityConformance):
    driver_type = AppDriver


class TestTerminal(AntigravityConformance):
    driver_type = TerminalDriver
