from typing import get_args

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from axiowl.core.messages import Message, Receipt
from axiowl.core.progress import Kind, Report, advance

reports = st.builds(Report, st.sampled_from(get_args(Kind)), st.just("why"), lost=st.sampled_from(["", "", "wake-up"]))


@given(st.lists(reports, max_size=12))
def test_no_receipt_claims_more_than_was_reported(history):
    message, since_taken_back = Message(message_id="m", created_at=0, phase="attempting"), set()
    for report in history:
        before = replace(message, phase="attempting") if message.phase in ("queued", "gated") else message
        message, _ = advance(before, report)
        since_taken_back = set() if message.phase in ("queued", "gated") else since_taken_back | {report.kind}
        receipt = Receipt.of(message)
        assert not receipt.accepted_by_provider or since_taken_back & {"accepted", "seen"}
        assert not receipt.seen_in_conversation or "seen" in since_taken_back
        assert before.phase != "settled" or message == before
        assert not before.seen or (message.seen and message.phase not in ("queued", "gated"))
        assert message.phase != "settled" or receipt.accepted_by_provider or receipt.error
