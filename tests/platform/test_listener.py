"""A listener in this process, with peers in threads."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import anyio
import anyio.to_thread
import msgpack
import pytest
import zmq

from axiowl.core.calls import Request
from axiowl.system.sockets import HAS_IPC
from axiowl.transports.dispatch import Dispatcher, handles
from axiowl.transports.doors import Doors
from axiowl.transports.listener import Listener
from axiowl.transports.thin import Connection
from axiowl.transports.wire import CALL, DONE, TELL
from tests.harness.sandbox import IS_WINDOWS

pytestmark = pytest.mark.anyio
MAX_FRAME = 2**22


@pytest.fixture(params=["asyncio"] if IS_WINDOWS else ["asyncio", "trio"])  # trio does not start under Wine
def anyio_backend(request):
    return request.param


class Echo(Request[bytes], frozen=True):
    text: bytes


class Stay(Request[None], frozen=True):
    pass


class Owner:
    def __init__(self):
        self.heard, self.has_parted = [], anyio.Event()

    @handles(Echo)
    def echo(self, request):
        self.heard.append(request.text[:10])
        return request.text

    @handles(Stay)
    def stay(self, _, call):
        call.on_cancel = self.has_parted.set


@contextlib.asynccontextmanager
async def listening(folder=""):
    owner = Owner()
    with anyio.fail_after(120):
        async with anyio.create_task_group() as tasks:
            listener = Listener(Doors(folder, "secret"), "demo", Dispatcher(tasks, owner), max_frame=MAX_FRAME)
            tasks.start_soon(listener.serve)
            yield listener.address, owner
            tasks.cancel_scope.cancel()


def connected(address):
    connection = Connection(address, "secret")
    connection.set_timeout(60)
    return contextlib.closing(connection)


def echo(connection, text):
    connection.send(CALL, 1, "echo", {"text": text})
    return connection.receive()[3]


async def test_peers_that_come_and_go_together_are_each_answered():
    def visit(number):
        texts = [b"%d" % number, bytes([number]) * (3_000_000 if number % 40 == 0 else 100)]
        with connected(address) as connection:
            return [echo(connection, text) for text in texts] == texts

    async with listening() as (address, _):
        with ThreadPoolExecutor(8) as threads:
            assert await anyio.to_thread.run_sync(lambda: list(threads.map(visit, range(200)))) == [True] * 200


async def test_a_peer_that_stops_reading_is_hung_up_on_and_another_is_not():
    def talk():
        with connected(address) as deaf, connected(address) as other:
            deaf.send(CALL, 1, "stay", {})
            with pytest.raises(ConnectionError):
                for number in range(2, 200):
                    deaf.send(CALL, number, "echo", {"text": bytes(2**20)})
            return echo(other, b"well")

    async with listening() as (address, owner):
        assert await anyio.to_thread.run_sync(talk) == b"well"
        await owner.has_parted.wait()


if HAS_IPC:

    async def test_what_a_peer_said_before_leaving_counts_though_an_answer_cannot_reach_it(sandbox):
        async with listening(str(sandbox.tmp)) as (address, owner):
            with await anyio.to_thread.run_sync(connected, address) as connection:
                # Without a pause, so that the peer has gone before the first answer, with more than one read unread.
                connection.send(CALL, 1, "stay", {})
                connection.send(CALL, 2, "echo", {"text": b"first"})
                connection.send(TELL, 0, "echo", {"text": b"last words" + bytes(70_000)})
            await owner.has_parted.wait()
        assert owner.heard == [b"first", b"last words"]

    async def test_a_real_zeromq_dealer_is_answered(sandbox):
        def ask(text):
            with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
                dealer.rcvtimeo, dealer.linger = 60_000, 0
                dealer.connect(address)
                dealer.send(msgpack.packb((CALL, 7, "echo", {"text": text})))
                return msgpack.unpackb(dealer.recv())

        async with listening(str(sandbox.tmp)) as (address, _):
            for text in b"short", bytes(3_000_000):
                assert await anyio.to_thread.run_sync(ask, text) == [DONE, 7, "", text]
