"""A real sshd on loopback for one sandbox, and an `ssh` that knows nothing of the real user's ~/.ssh."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from tests.harness.sandbox import Sandbox, kill
from tests.harness.waiting import wait_for

APT_PACKAGES = ("openssh-client", "openssh-server")
HOST = "127.0.0.1"


def program(name: str) -> str:
    path = shutil.which(name, path=os.pathsep.join(["/usr/bin", "/usr/sbin", os.environ.get("PATH", "")]))
    assert path, f"{name} is missing; install {' and '.join(APT_PACKAGES)}"
    return path


def new_key(path: Path) -> str:
    """Returns the public key."""
    path.unlink(missing_ok=True)
    subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text().strip()


class Client:
    """Gives a sandbox a key and an `ssh`. The real one would find its files through the passwd entry, not HOME."""

    def __init__(self, sandbox: Sandbox):
        self.sandbox, folder = sandbox, sandbox.folder("ssh")
        self.key, self.known_hosts, self.config = folder / "key", folder / "known_hosts", folder / "config"
        self.public_key = new_key(self.key)
        self.config.write_text(
            f"UserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile /dev/null\n"
            f"IdentityFile {folder / 'no-key'}\nKexAlgorithms curve25519-sha256\n"
        )
        self.known_hosts.touch()
        wrapper = sandbox.bin / "ssh"
        wrapper.unlink(missing_ok=True)
        wrapper.write_text(f'#!/bin/sh\nexec {program("ssh")} -F {self.config} "$@"\n')
        wrapper.chmod(0o755)

    def trust(self, server: "Server") -> None:
        with self.known_hosts.open("a") as file:
            file.write(f"[{HOST}]:{server.port} {server.host_key}\n")

    def add_node(self, node_id: str, server: "Server", *options: str, key: bool = True) -> None:
        where = "--host", HOST, "--port", server.port, "--user", getpass.getuser()
        self.sandbox.run("registry", "add-node", "--id", node_id, *where, *(["--key", self.key] * key), *options)

    def join(self, node_id: str, server: "Server", *options: str, forced: str = "") -> None:
        server.authorize(self, forced)
        self.trust(server)
        self.add_node(node_id, server, *options)

    def command(self, server: "Server", far_command: str) -> list:
        return [self.sandbox.bin / "ssh", "-oBatchMode=yes", "-i", self.key, "-p", server.port, HOST, far_command]

    def connections(self) -> list[psutil.Process]:
        found = []
        for process in self.sandbox.processes():
            with suppress(psutil.Error):
                found += [process] * (process.name() == "ssh")
        return found


class Server:
    """Whoever logs in gets the sandbox's environment, with its HOME."""

    def __init__(self, sandbox: Sandbox, extra_config: str = ""):
        self.sandbox, self._folder, self._extra_config = sandbox, sandbox.folder("sshd"), extra_config
        self._authorized: dict[str, str] = {}
        self._process = None
        self.host_key = new_key(self._folder / "host_key")
        with socket.create_server((HOST, 0)) as probe:
            self.port = probe.getsockname()[1]
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", 0o755, exist_ok=True)  # run by root, it insists on this empty folder
        self.start()

    def authorize(self, client: Client, forced: str = "") -> None:
        options = f'restrict,command="{forced}" ' if forced else ""
        self._set_line(client, f"{options}{client.public_key}\n")

    def revoke(self, client: Client) -> None:
        self._set_line(client, "")

    def _set_line(self, client: Client, line: str) -> None:
        self._authorized[client.public_key] = line
        (self._folder / "authorized_keys").write_text("".join(self._authorized.values()))

    def start(self) -> None:
        folder, log = self._folder, self._folder / "log"
        variables = " ".join(shlex.quote(f"{name}={value}") for name, value in self.sandbox.env.items())
        (folder / "config").write_text(
            f"ListenAddress {HOST}:{self.port}\nHostKey {folder}/host_key\nPidFile none\n"
            f"AuthorizedKeysFile {folder}/authorized_keys\nAuthenticationMethods publickey\n"
            "StrictModes no\nUsePAM no\nPermitUserRC no\nDisableForwarding yes\nMaxStartups 100\n"
            f"SetEnv {variables}\n{self._extra_config}\n"
        )
        log.write_text("")
        command = [program("sshd"), "-D", "-f", folder / "config", "-E", log]
        self._process = self.sandbox.spawn(command, stdin=subprocess.DEVNULL)
        wait_for(lambda: "Server listening" in log.read_text(), "sshd to listen", explain=log.read_text)

    def stop(self) -> None:
        """Its connections end with it."""
        if self._process:
            listener = psutil.Process(self._process.pid)
            listener.suspend()
            # A service that a login started is nobody's child by now, and lives on.
            kill([*listener.children(recursive=True), listener])
            self._process.wait()
            self._process = None

    def change_host_key(self) -> None:
        self.stop()
        self.host_key = new_key(self._folder / "host_key")
        self.start()
