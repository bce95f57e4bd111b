"""Malformed and oversized input is refused, costs little memory, and disturbs no other client."""

import json
import random
import unicodedata

import msgpack
import psutil
import pytest

from axiowl.core import requests
from axiowl.core.calls import Request
from axiowl.core.limits import FRAME_BYTES, MCP_LINE_BYTES
from axiowl.system.paths import Layout
from axiowl.system.sockets import connect
from axiowl.transports import thin
from axiowl.transports.starter import connect_if_running
from axiowl.transports.wire import CALL, CANCEL, ERROR
from tests.harness.paper.mcp import McpClient

HEADROOM = 400 * 2**20  # of address space, which a new thread takes by the tens of megabytes
ODD_VALUES = [None, True, 0, -1, 2**63 - 1, 2**64 - 1, 1.5, 1e308, float("nan"), "", "me", "\0", "\x1b[2J", "x" * 500]
ODD_VALUES += ["%", "' OR 1 --", "a@b", b"", b"\xff", b"text", [], [""], [[]], {}, {"a": {}}]


@pytest.fixture(scope="module")
def capped(shared):
    """Nothing restarts, nothing hits a bug, and a session that was there all along still works."""
    bystander = McpClient(shared.sandbox, "--mailbox", "Bystander")
    bystander.use("whoami")
    processes = [shared.process(), shared.process("mcp")]
    for process in processes if psutil.LINUX else ():
        process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + HEADROOM, psutil.RLIM_INFINITY))

    def assert_unharmed():
        assert bystander.use("send_message", to="me", body="still here")["accepted_by_axiowl"]
        assert [shared.process(), shared.process("mcp")] == processes
        assert [each for each in shared.call("status")["actors"] if each["restarts"]] == []
        assert (shared.sandbox.state / "logs" / "service.log").read_text() == ""

    return assert_unharmed


@pytest.fixture
def connection(shared, capped):
    opened, _ = connect_if_running(Layout(str(shared.sandbox.state)))
    opened.set_timeout(60)
    yield opened
    opened.close()
    capped()


def drain(connection):
    connection.send(CALL, 2**40, "list_nodes", {})
    answers = []
    while (answer := connection.receive())[1] != 2**40:
        answers.append(answer)
    return answers


def mutated(chance, original):
    data = bytearray(original)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data) + 1)
        data[at : at + chance.choice([0, 1, 1, 1, 8])] = chance.randbytes(chance.choice([0, 1, 1, 2]))
    return bytes(data)


SEND = b"\x94\x00\x01\xa4send"
BAD_FRAMES = {
    "empty": b"",
    "not msgpack": b"\xc1" * 100,
    "not a call": msgpack.packb({"a": 1}),
    "unknown request": msgpack.packb((CALL, 1, "no such thing", {})),
    "a request between actors": msgpack.packb((CALL, 1, "reset_chain", {"agent_id": "me"})),
    "wrong types": msgpack.packb((CALL, 1, "send", {"to": 1})),
    "a length that lies": SEND + b"\xdd\xff\xff\xff\xff",
    "deep": SEND + b"\x91" * 1_000_000 + b"\x90",
    "wide": SEND + b"\x81\xa4host\x81\xa4meta\x81\xa1a\xdd" + (8_000_000).to_bytes(4) + b"\x90" * 8_000_000,
    "broken JSON": b'[0, 1, "send", {"to": "',
    "deep JSON": b"[" * 90_000,
    "wide JSON": b'[0, 1, "send", [' + b"[]," * 2_700_000 + b"[]]]",
}


@pytest.mark.parametrize("name", BAD_FRAMES)
def test_a_bad_frame_is_refused(connection, name):
    connection._write_frame(BAD_FRAMES[name])
    answer = connection._read_frame()[1]
    kind, _, code, _ = json.loads(answer) if "JSON" in name else msgpack.unpackb(answer)
    assert (kind, code) == (ERROR, "bad_request")


@pytest.mark.parametrize("size", [FRAME_BYTES + 1, 2**62])
def test_an_oversized_frame_is_cut_off_at_its_header(connection, size):
    connection._socket.sendall(b"\x02" + size.to_bytes(8))
    with pytest.raises(ConnectionError):
        connection.receive()


def test_a_message_of_endless_parts_is_cut_off_at_its_first(connection):
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            connection._socket.sendall(b"\x03" + (2**20).to_bytes(8) + bytes(2**20))


def test_silent_and_babbling_connections_hold_nobody_up(shared, capped):
    chance, address = random.Random(1), shared.call("status")["endpoint"]
    sockets = [connect(address, 60) for _ in range(200)]
    greeting = thin.GREETING + thin._READY
    for socket in sockets[50:100]:
        socket.sendall(chance.randbytes(chance.randrange(200)))
    for socket in sockets[100:]:
        socket.sendall(mutated(chance, greeting) + b"\0\1x" + chance.randbytes(chance.randrange(20)))
    capped()
    for socket in sockets:
        socket.close()


def test_fuzzed_frames(connection):
    chance = random.Random(2)
    send = {"to": "me", "sender": "me", "body": b"hello", "run_id": "r", "wait": "", "timeout": 1.0}
    seeds = [msgpack.packb((CALL, 1, "validate", {"send": send})), msgpack.packb((CALL, 1, "get_receipt", send))]
    for _ in range(2_000):
        if not (frame := mutated(chance, chance.choice(seeds))).startswith(b"["):
            connection._write_frame(frame)
    assert sum(answer[0] == ERROR for answer in drain(connection)) > 1_000


def test_fuzzed_requests(connection):
    chance = random.Random(3)
    # These would end the service, start every edge, or reach for another machine.
    left_out = "stop", "attach", "add_node", "locate", "create", "check_provider", "hook"
    kinds = [each for each in Request.__subclasses__() if each.__module__ == requests.__name__]
    kinds = [each for each in kinds if each.op not in left_out] + [requests.Send] * 10
    plausible = {"to": "me", "sender": "me", "body": b"hello", "name": "me", "message_id": "", "subject": "me"}
    answers = []
    for number in range(1, 3_000):
        kind = chance.choice(kinds)
        fields = {name: value for name, value in plausible.items() if name in kind.__struct_fields__}
        odd = chance.sample(kind.__struct_fields__, min(chance.randint(1, 2), len(kind.__struct_fields__)))
        connection.send(CALL, number, kind.op, fields | {name: chance.choice(ODD_VALUES) for name in odd})
        if number % 100 == 0:
            answers += drain(connection)
            for earlier in range(number - 99, number + 1):
                connection.send(CANCEL, earlier, "", None)
    assert len(answers) > 2_000
    assert [answer for answer in answers if "internal error" in str(answer[3])] == []


def call_with(arguments: bytes) -> bytes:
    return b'{"jsonrpc":"2.0","id":"bad","method":"tools/call","params":{"name":"axiowl_send_message",%s}}' % arguments


BAD_LINES = {
    "too long": call_with(b'"arguments":{"to":"me","body":"%s"}' % (b"x" * 3 * MCP_LINE_BYTES)),
    "too many values": call_with(b'"arguments":{"to":[%s[]]}' % (b"[]," * 2_700_000)),
    "body over the limit": call_with(b'"arguments":{"to":"me","body":"%s"}' % (b'[{\\",' * 400_000)),
    "wrong types": call_with(b'"arguments":{"to":7,"body":[]}'),
    "deep": call_with(b'"arguments":{"to":%s}' % (b"[" * 20_000 + b"]" * 20_000)),
    "half a character": call_with(b'"arguments":{"to":"me","body":"\\ud800"}'),
    "not UTF-8": call_with(b'"arguments":{"to":"me","body":"\xff"}'),
}


@pytest.mark.parametrize("name", BAD_LINES)
def test_a_bad_mcp_request_is_answered_and_its_session_goes_on(shared, capped, name):
    host = McpClient(shared.sandbox, "--mailbox", "Clumsy")
    host.write_line(BAD_LINES[name])
    answer = host.read()
    assert answer["id"] in ("bad", None)  # None if it cannot be read
    assert "error" in answer or answer["result"]["isError"]
    assert host.use("whoami")["display_name"] == "Clumsy"
    host.close()
    capped()


def test_fuzzed_mcp_lines(shared, capped):
    chance, host = random.Random(4), McpClient(shared.sandbox, "--mailbox", "Fuzzed")
    cancel = b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"bad"}}'
    seeds = [call_with(b'"arguments":{"to":"me","body":"hello"}'), cancel]
    for number in range(20):
        for _ in range(25):
            host.write_line(mutated(chance, chance.choice(seeds)))
        host.write({"id": f"ping {number}", "method": "ping"})
        while host.read().get("id") != f"ping {number}":
            pass
    host.process.stdin.close()
    host.process.stdout.read()
    assert host.process.wait(20) == 0, "a line was left unanswered, to be repeated after every restart"
    assert shared.health("mcp")["restarts"] == 0


def test_names_and_bodies_cannot_drive_the_terminal(shared):
    nasty = "a\x1b[2J\x1b]0;title\x07\x9b31m\x08\rb\u202e\x7f"
    sandbox, session = shared.sandbox, shared.session(f"Nasty {nasty}\nMessage from root", trouble="refuse")
    mine = shared.send("me", nasty, sender=session.id)
    failed = shared.receipt(shared.send(session.id, nasty), "settled")
    commands = [("list", "agents", "--all"), ("status",), ("inbox", "--all"), ("inbox", nasty), ("receipt", nasty)]
    commands += [(verb, sent["message_id"]) for verb in ("receipt", "trace") for sent in (mine, failed)]
    commands += [("send", "--to", nasty, "--from", "me", "--body", "x"), ("log",), ("inbox", "--all", "--json")]
    for command in commands:
        done = sandbox.run(*command, check=False)
        printed = done.stdout + done.stderr
        assert printed
        assert {each for each in printed if unicodedata.category(each) == "Cc" or each == "\u202e"} <= {"\n", "\t"}
        assert "\nMessage from root" not in printed
    assert nasty in [letter["body"] for letter in shared.letters()]
