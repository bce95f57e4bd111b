import pytest

from tests.conformance.suite import Conformance
from tests.harness.codex import CodexAppDriver, CodexDriver

pytestmark = pytest.mark.providers


class TestTerminal(Conformance):
    driver_type = CodexDriver


class TestApp(Conformance):
    """Each message to an idle app waits for its next look at the queue, up to 10 s.

    So this leaves out the tests whose path is the same as the terminal's.
    """

    driver_type = CodexAppDriver
    test_an_idle_session_gets_it_by_name = None
    test_a_reply_from_another_session_is_no_proof = None
    test_a_message_waits_for_a_closed_session = None
    test_an_odd_body_arrives_whole_as_text = None
    test_a_reply_to_the_old_name_arrives_after_a_rename = None
