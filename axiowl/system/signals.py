"""The system's request that the service stop."""

import signal
import socket
import sys

import anyio


async def wait_for_stop_signal() -> None:
    if sys.platform == "win32":
        await _wait_for_any(signal.SIGTERM, signal.SIGINT, signal.SIGBREAK)
    else:
        with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
            await anext(signals)


async def _wait_for_any(*numbers: int) -> None:
    """asyncio has no signal handlers on Windows."""
    bell, ear = socket.socketpair()
    with bell, ear:
        before = {number: signal.signal(number, lambda *_: bell.send(b"!")) for number in numbers}
        try:
            await anyio.wait_readable(ear)
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
