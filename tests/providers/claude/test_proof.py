"""What the edge concludes in cases that the real program cannot be made to show on demand."""

import json
import os

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axiowl.core.ids import new_message_id
from axiowl.core.messages import Message
from axiowl.core.visible import visible_body
from axiowl.providers.claude import inbox, posting, returned
from axiowl.providers.edge import Attempt
from axiowl.providers.records import pauses
from axiowl.system import unix
from tests.providers.claude.fixtures import append, prompt, write_record, write_transcript

pytestmark = pytest.mark.anyio


class Letter(Attempt):
    def __init__(self, session_id, body="hello", **fields):
        message = Message(message_id=new_message_id(), created_at=0, session_id=session_id, sender_name="A", **fields)
        self.reports = []
        super().__init__(message, visible_body(message, body, "tool"), self.reports.append)

    @property
    def kinds(self):
        return [report.kind for report in self.reports]


class Window:
    """A process with a record, a transcript and an inbox, which writes only the rows it is told to."""

    def __init__(self, sandbox, config, process):
        self.config, self.cwd, self.process = config, sandbox.project, process
        self.transcript = write_transcript(config, self.cwd, prompt(self.cwd))
        self.id, self.inbox, self.frames = self.transcript.stem, str(sandbox.runtime / "1.sock"), []
        self.update()

    def update(self, **fields):
        fields = {"messagingSocketPath": self.inbox} | fields
        write_record(self.config, self.process.pid, self.id, self.cwd, **fields)

    async def read(self, stream):
        async with stream:
            if line := b"".join([chunk async for chunk in stream]):
                self.frames.append(json.loads(line))

    async def receive(self, edge, letter):
        count = len(self.frames)
        edge.host.tasks.start_soon(edge.deliver, letter)
        await until(lambda: self.frames[count:])
        return self.frames[count]

    def enqueue(self, frame):
        row = {"type": "queue-operation", "operation": "enqueue", "content": frame["message"]["content"]}
        append(self.transcript, row)

    def read_in_turn(self, frame):
        origin = {"kind": "peer", "msg_id": frame["msg_id"]}
        append(self.transcript, {"type": "user", "message": frame["message"], "origin": origin})

    async def notify(self, frame, **fields):
        async with await unix.connect(frame["from"].removeprefix("uds:")) as stream:
            notice = {"action": "peer_message_status", "orig_msg_id": frame["msg_id"]} | fields
            await stream.send(json.dumps(notice).encode() + b"\n")

    def end(self):
        self.process.kill()
        self.process.wait()


async def until(condition):
    with anyio.fail_after(60):
        async for _ in pauses():
            if condition():
                return


@pytest.fixture
async def window(sandbox, config, new_process, monkeypatch):
    monkeypatch.setattr(posting, "FLUSH_SECONDS", 0.01)
    monkeypatch.setattr(returned, "FLUSH_SECONDS", 0.01)
    window = Window(sandbox, config, new_process())
    async with await unix.listen(window.inbox) as listener, anyio.create_task_group() as tasks:
        tasks.start_soon(listener.serve, window.read)
        yield window
        tasks.cancel_scope.cancel()


async def test_a_write_proves_nothing_and_is_not_repeated(edge, window, monkeypatch):
    monkeypatch.setattr(posting, "SILENCE_SECONDS", 0.0)
    letter = Letter(window.id)
    await window.receive(edge, letter)
    await until(lambda: letter.reports)
    window.end()
    await until(lambda: letter.reports[1:])
    assert letter.kinds == ["unverified", "ended"]
    assert "2.1.358" in letter.reports[1].reason


async def test_a_message_that_quotes_the_id_is_no_proof(edge, window):
    first = Letter(window.id)
    await window.receive(edge, first)
    quoting = Letter(window.id, first.text)
    frame = await window.receive(edge, quoting)
    window.enqueue(frame)
    window.read_in_turn(frame)
    await until(lambda: "seen" in quoting.kinds)
    window.end()
    await until(lambda: "deferred" in first.kinds)
    assert first.kinds == ["unverified", "deferred"]


async def test_a_row_of_an_unknown_shape_keeps_it_from_going_twice(edge, window):
    letter = Letter(window.id)
    frame = await window.receive(edge, letter)
    window.enqueue(frame)
    await until(lambda: letter.reports)
    append(window.transcript, {"type": "user", "message": frame["message"]})
    window.end()
    await until(lambda: letter.reports[1:])
    assert letter.kinds == ["accepted", "ended"]


@pytest.mark.parametrize(
    ("notice", "kind", "words"),
    [
        ({"status": "denied"}, "failed", "denied it"),
        ({"status": "expired"}, "failed", "hold expired"),
        ({"status": "dropped", "drop_reason": "rate-limited"}, "deferred", "one every 2 seconds"),
        ({"status": "dropped", "drop_reason": "hop-loop"}, "failed", "hop-loop"),
    ],
)
async def test_a_notice_is_reported(edge, window, notice, kind, words):
    letter = Letter(window.id)
    await window.notify(await window.receive(edge, letter), **notice)
    await until(lambda: letter.reports)
    assert letter.kinds == [kind]
    assert words in letter.reports[0].reason


async def test_a_held_message_is_not_sent_around_the_hold_when_the_session_ends(edge, window):
    letter = Letter(window.id)
    await window.notify(await window.receive(edge, letter), status="held")
    await until(lambda: letter.reports)
    window.end()
    await until(lambda: letter.reports[1:])
    assert letter.kinds == ["held", "failed"]


async def test_a_window_that_moved_on_is_reported_as_such(edge, window):
    letter = Letter(window.id)
    frame = await window.receive(edge, letter)
    window.enqueue(frame)
    window.transcript = write_transcript(window.config, window.cwd)
    window.id = window.transcript.stem
    window.update()
    window.read_in_turn(frame)
    await until(lambda: "seen" in letter.kinds)
    assert window.id in letter.reports[-1].lost


async def test_later_mail_does_not_overtake_what_a_session_lost(edge, window):
    first, second = Letter(window.id, seq=1), Letter(window.id, seq=2)
    window.enqueue(await window.receive(edge, first))
    await until(lambda: first.reports)
    window.end()
    await edge.deliver(second)
    assert "earlier message" in second.reports[0].reason
    await until(lambda: "deferred" in first.kinds)


@pytest.mark.parametrize(
    ("meanwhile", "kind"),
    [("nothing", "deferred"), ("queued", "accepted"), ("read", "seen"), ("lost", "deferred"), ("held", "unverified")],
)
async def test_recovery_reads_what_happened_meanwhile(open_edge, window, meanwhile, kind):
    letter = Letter(window.id)
    async with open_edge() as edge:
        frame = await window.receive(edge, letter)
    if meanwhile in ("queued", "read", "lost"):
        window.enqueue(frame)
    if meanwhile == "read":
        window.read_in_turn(frame)
    if meanwhile == "held":
        append(window.transcript, {"type": "system", "content": f"Held peer message — from {frame['from']}"})
    if meanwhile == "lost":
        window.end()
    async with open_edge() as edge:
        edge.host.tasks.start_soon(edge.recover, letter)
        await until(lambda: letter.reports)
    assert letter.kinds == [kind]
    assert len(window.frames) == 1


async def test_recovery_of_what_was_never_written_sends_nothing(edge, window):
    await edge.recover(letter := Letter(window.id))
    assert (letter.kinds, window.frames) == (["deferred"], [])


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"messagingSocketPath": None}, "no inbox"),
        ({"messagingSocketPath": os.devnull}, "takes no connection"),
        ({"pidDomain": "linux:another:pid:[1]"}, "another container"),
    ],
)
async def test_a_session_that_may_be_open_is_not_resumed(edge, window, record, words):
    window.update(**record)
    await edge.deliver(letter := Letter(window.id))
    assert letter.kinds == ["deferred"]
    assert words in letter.reports[0].reason


async def test_what_cannot_be_delivered_fails_by_name(edge, window):
    too_long, no_program, unknown = Letter(window.id, '"' * 600_000), Letter(window.id), Letter("../none")
    await edge.deliver(too_long)
    window.end()
    await edge.deliver(no_program)
    await edge.deliver(unknown)
    for letter, words in ((too_long, "at most 1,048,064"), (no_program, "not found"), (unknown, "no transcript")):
        assert letter.kinds == ["failed"]
        assert words in letter.reports[0].reason
    assert not window.frames


@pytest.mark.parametrize(("where", "kind"), [("session", "seen"), ("subagent", "seen"), ("nowhere", "deferred")])
async def test_a_returned_message_is_looked_for_in_tool_results(edge, window, where, kind):
    letter = Letter(window.id)
    subagent = window.transcript.with_suffix("") / "subagents" / "agent-1.jsonl"
    subagent.parent.mkdir(parents=True)
    if path := {"session": window.transcript, "subagent": subagent}.get(where):
        result = {"type": "tool_result", "content": letter.message.message_id}
        append(path, {"type": "user", "message": {"role": "user", "content": [result]}})
    await edge.confirm_returned(letter)
    assert letter.kinds == [kind]


@given(st.lists(st.floats(0, 3), min_size=40, max_size=120))
def test_pacing_never_empties_claudes_bucket(gaps):
    allowance, now, tokens = inbox.Allowance(0.0), 0.0, 30.0
    for gap in gaps:
        then, now = now, now + gap / 10
        if wait := allowance.take(now):
            now += wait
            assert allowance.take(now) == 0
        tokens = min(30.0, tokens + (now - then) / 2) - 1
        assert tokens >= 0


@given(st.text(), st.text())
def test_a_frame_is_one_line_and_no_name_breaks_its_envelope(sender, text):
    line = inbox.frame("f", "s", sender, text, "")
    opening, _, rest = json.loads(line)["message"]["content"].partition("\n")
    assert line.count(b"\n") == opening.count("<") == opening.count(">") == opening.count('"') / 2 == 1
    assert rest == text + inbox.CLOSING_TAG
