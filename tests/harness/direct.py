"""The benchmarks' floor for bridged providers: a test-only plugin that makes the provider's call with no AxiOwl."""

import json
import socket
from functools import cached_property

# Defines listen(name, deliver), which takes one JSON line a message on the socket $HOME/<name>.sock.
LISTEN = """
import fs from "node:fs";
import net from "node:net";
import readline from "node:readline";

function listen(name, deliver) {
  const file = `${process.env.HOME}/${name}.sock`;
  fs.rmSync(file, { force: true });
  const serve = (input) => readline.createInterface({ input }).on("line", (line) => deliver(JSON.parse(line)));
  net.createServer(serve).listen(file).unref();
}
"""


class DirectSession:
    """Needs a driver that was made with `direct=True`."""

    direct_name: str

    @cached_property
    def _direct(self) -> socket.socket:
        connection = self.sandbox.cleanup.enter_context(socket.socket(socket.AF_UNIX))
        connection.connect(str(self.sandbox.home / f"{self.direct_name}.sock"))
        return connection

    def deliver_directly(self, text: str) -> None:
        """The call that AxiOwl makes, on a connection to the session's process that stays open."""
        self._direct.sendall(json.dumps({"id": self.id, "text": text}).encode() + b"\n")
