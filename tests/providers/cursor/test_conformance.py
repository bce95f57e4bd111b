from tests.conformance.suite import Conformance
from tests.providers.cursor.driver import EditorDriver, TerminalDriver


class TestEditor(Conformance):
    driver_type = EditorDriver


class TestTerminal(Conformance):
    driver_type = TerminalDriver
