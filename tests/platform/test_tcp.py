"""Loopback TCP, which any user of the machine can open: each end must prove that it holds the secret."""

import shutil
import socket
import subprocess
import threading

import msgpack
import pytest
import zmq

from axiowl.core.hosts import Place
from axiowl.providers.bridge import bridge_files
from axiowl.providers.installer import Setup
from axiowl.system.paths import Layout
from axiowl.transports import proof
from axiowl.transports.endpoint import Endpoint
from axiowl.transports.thin import Connection
from axiowl.transports.wire import CALL, ERROR
from tests.harness.paper import kill_and_wait
from tests.harness.sandbox import Sandbox
from tests.harness.waiting import wait_for
from tests.platform.conftest import on_tcp

SEND = msgpack.packb((CALL, 1, "send", {"to": "me", "sender": "me", "body": b"from a stranger"}))
BRIDGE_HOST = """
require("./bridge.cjs").connect({
  child: "opencode",
  describe: () => (console.log("joined"), { sessions: [] }),
  operations: {},
});
process.stdin.resume();
"""


@pytest.fixture(scope="module")
def paper():
    with Sandbox() as sandbox:
        yield on_tcp(sandbox)


@pytest.fixture
def endpoint(paper):
    paper.sandbox.run("service", "start")
    return Endpoint.read(Layout(str(paper.sandbox.state)))


@pytest.fixture
def plain_socket():
    with zmq.Context() as context:
        made = []

        def make(kind):
            made.append(context.socket(kind))
            made[-1].linger, made[-1].rcvtimeo = 0, 60_000
            return made[-1]

        yield make
        for each in made:
            each.close()


def is_refusal(frame: bytes) -> bool:
    kind, _, _, text = msgpack.unpackb(frame)
    return kind == ERROR and "did not prove" in text


@pytest.mark.parametrize("door", ["supervisor", "paper"])
def test_a_client_with_no_secret_is_refused(paper, endpoint, plain_socket, door):
    client = plain_socket(zmq.DEALER)
    address = endpoint.address if door == "supervisor" else paper.call("attach", child=door)
    assert address.startswith("tcp://127.0.0.1:")
    client.connect(address)
    client.send(SEND)
    assert is_refusal(client.recv())
    assert paper.letters() == []


def test_a_client_with_a_wrong_proof_is_refused(paper, endpoint, plain_socket):
    client = plain_socket(zmq.DEALER)
    client.connect(endpoint.address)
    client.send(proof.new_nonce())
    challenge = client.recv()
    guessed = proof.proof("another secret", "client", endpoint.address, challenge[: proof.NONCE_SIZE])
    for frame in guessed, challenge[proof.NONCE_SIZE :], SEND:
        client.send(frame)
        assert is_refusal(client.recv())
    assert paper.letters() == []


def test_a_false_service_is_told_nothing(plain_socket):
    service = plain_socket(zmq.ROUTER)
    address = f"tcp://127.0.0.1:{service.bind_to_random_port('tcp://127.0.0.1')}"

    def pretend():
        client, nonce = service.recv_multipart()
        service.send_multipart([client, proof.new_nonce() + proof.proof("another secret", "service", address, nonce)])

    (pretending := threading.Thread(target=pretend)).start()
    with pytest.raises(ConnectionRefusedError, match="not this user's AxiOwl service"):
        Connection(address, "the secret")
    pretending.join()
    assert not service.poll(100)


def test_a_dead_services_port_that_another_program_took_is_left_alone(paper, endpoint):
    kill_and_wait(paper.process())
    with socket.create_server(("127.0.0.1", 0)) as other:
        endpoint.address = f"tcp://127.0.0.1:{other.getsockname()[1]}"
        endpoint.publish(Layout(str(paper.sandbox.state)))
        assert paper.sandbox.json("service", "start")["pid"] != endpoint.pid


@pytest.mark.providers
def test_a_bridge_in_node_reaches_its_edge_and_again_after_a_restart(paper, endpoint):
    sandbox = paper.sandbox
    for file in bridge_files(Setup(Layout(str(sandbox.state)), Place(), "axiowl", {}), sandbox.project):
        file.path.write_bytes(file.content)
    (sandbox.project / "host.cjs").write_text(BRIDGE_HOST)
    said = sandbox.project / "said"
    with said.open("wb") as output:
        sandbox.spawn([shutil.which("node"), "host.cjs"], stdin=subprocess.PIPE, stdout=output, stderr=output)
    wait_for(lambda: "joined" in said.read_text(), "the bridge to join", explain=said.read_text)
    sandbox.run("service", "stop")
    joins = said.read_text().count("joined")
    sandbox.run("service", "start")
    wait_for(lambda: said.read_text().count("joined") > joins, "the bridge to join again", explain=said.read_text)
