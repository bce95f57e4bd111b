import contextlib

import msgpack
import zmq
from hypothesis import given
from hypothesis import strategies as st

from axiowl.transports import thin
from axiowl.transports.wire import CALL, DONE
from axiowl.transports.zmtp import Unframer, Violation


def frames_of(chunks, limit=300):
    unframer, frames = Unframer(), []
    for chunk in chunks:
        unframer.feed(chunk)
        while (frame := unframer.next(limit)) is not None:
            frames.append(frame)
    return frames


@given(st.lists(st.binary(max_size=300)), st.integers(1, 100))
def test_frames_come_out_whole_however_the_bytes_are_cut(frames, size):
    stream = thin.GREETING + thin._READY + b"".join(map(thin.framed, frames))
    assert frames_of(stream[at : at + size] for at in range(0, len(stream), size)) == frames


@given(st.binary(max_size=200))
def test_any_bytes_give_frames_within_the_limit_or_a_violation(noise):
    with contextlib.suppress(Violation):
        assert all(len(frame) <= 8 for frame in frames_of([thin.GREETING, noise], limit=8))


def test_the_thin_client_talks_to_a_real_router(sandbox):
    address, body = f"ipc://{sandbox.tmp}/router", b"x" * 4_000_000
    with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        router.bind(address)
        with contextlib.closing(thin.Connection(address, "")) as connection:
            connection.send(CALL, 1, "echo", body)
            identity, frame = router.recv_multipart()
            assert msgpack.unpackb(frame) == [CALL, 1, "echo", body]
            for payload in body, "short":
                router.send_multipart([identity, msgpack.packb((DONE, 1, "", payload))])
                assert connection.receive() == (DONE, 1, "", payload)
