"""The system's request that the service stop."""

import signal

import anyio


async def wait_for_stop_signal() -> None:
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        await anext(signals)
