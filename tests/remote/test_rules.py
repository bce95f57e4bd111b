"""The link's frames, the ssh command line, and the order of sends."""

import shlex

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axiowl.actors.turns import Turns
from axiowl.core.agents import Node
from axiowl.core.enrolment import checked_node
from axiowl.core.errors import AxiOwlError
from axiowl.providers.remote.switchboard import LinkBytes
from axiowl.transports.channel import decode
from axiowl.transports.link import Link
from axiowl.transports.ssh import ssh_arguments

payloads = st.lists(st.binary(max_size=50), min_size=1, max_size=5)


def on_the_wire(sent: list[bytes]) -> bytes:
    link = Link(lambda *_: None, is_inbound=False)
    for data in sent:
        link.channel.tell(LinkBytes(data))
    return link.take_unsent()


def received(*chunks: bytes) -> list[bytes]:
    found = []
    link = Link(lambda _op, payload, _call: found.append(decode(payload, LinkBytes).data), is_inbound=True)
    for chunk in chunks:
        link.feed(chunk)
    return found


@given(payloads, st.integers(1, 40))
def test_frames_survive_any_chunking(sent, size):
    wire = on_the_wire(sent)
    assert received(*(wire[at : at + size] for at in range(0, len(wire), size))) == sent


@given(payloads, st.integers(0, 300), st.binary(min_size=1, max_size=20))
def test_noise_never_changes_a_frame(sent, at, noise):
    wire = on_the_wire(sent)
    found = received(wire[:at], noise, wire[at:])
    assert found == sent[: len(found)]


@given(
    st.sampled_from(["host", "user", "key", "program"]), st.text("ab-o=% $`;'\"\\!~/\n(){}@", min_size=1, max_size=8)
)
def test_no_field_of_a_node_becomes_an_option_or_shell_text(field, text):
    try:
        node = checked_node(Node(**{"node_id": "n", "host": "h", "program": "axiowl", field: text}))
    except AxiOwlError:
        return
    *options, end, host, far_command = ssh_arguments(node, node.program)
    assert (end, host) == ("--", node.host)
    assert {word for word in options if word.startswith("-")} <= {"-T", "-o", "-l", "-i"}
    assert shlex.split(far_command) == [node.program, "relay-session", "--stdio"]
    unquoted = "".join(far_command.split("'")[::2])
    assert not set(unquoted) & set("$`;(){}\n")


@pytest.mark.anyio
async def test_turns_end_in_the_order_that_they_began():
    turns, ended, may_end = Turns(), [], [anyio.Event() for _ in range(4)]

    async def work(number, key):
        with turns.take(key) as turn:
            await may_end[number].wait()
            if number != 1:  # which leaves the line early
                await turn.wait()
                ended.append(number)

    async with anyio.create_task_group() as tasks:
        for number, key in enumerate("aaab"):
            tasks.start_soon(work, number, key)
            await anyio.wait_all_tasks_blocked()
        for event in reversed(may_end):
            event.set()
            await anyio.wait_all_tasks_blocked()
    assert ended == [3, 0, 2]
