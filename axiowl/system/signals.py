"""The system's request that the service stop."""

import asyncio
import signal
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
    loop, received = asyncio.get_running_loop(), asyncio.Event()
    before = {number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(received.set)) for number in numbers}
    try:
        await received.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
