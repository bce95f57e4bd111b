"""Where the sockets of one running service are."""

import os

from msgspec import Struct


class Doors(Struct, frozen=True):
    folder: str  # empty on loopback TCP
    secret: str

    def address_for(self, name: str) -> str:
        return f"ipc://{os.path.join(self.folder, name)}.sock" if self.folder else "tcp://127.0.0.1:*"
