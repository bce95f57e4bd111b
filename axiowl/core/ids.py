"""Message and run ids. A client picks them, so that repeating a request cannot double it."""

import os


def as_uuid(sixteen: bytes) -> str:
    digits = sixteen.hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:32]}"


def new_message_id() -> str:
    return as_uuid(os.urandom(16))


def new_run_id() -> str:
    return f"run-{os.urandom(6).hex()}"
