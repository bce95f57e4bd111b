"""The system's `ssh`, as the carrier of a link."""

import contextlib
import shlex
from collections.abc import Mapping

import anyio
from anyio.abc import Process

from axiowl import __version__
from axiowl.core.agents import Node
from axiowl.core.errors import AxiOwlError
from axiowl.core.text import one_line
from axiowl.transports.link import GREETING_PATTERN, PROTOCOL, Link

_GREETING_SECONDS = 45.0
_KEPT_BYTES = 8192
_SSH_FAILED, _USAGE = 255, 2
# Whatever the user's config sets up for their own logins, the link gets none of it.
_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=10",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    "ControlMaster=no",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
)
_BROKEN = anyio.BrokenResourceError, anyio.ClosedResourceError, OSError


class LinkFailure(AxiOwlError):
    """Why there is no link. It may pass by itself."""

    needs_person = False

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}; {fix}" if fix else cause)
        self.cause, self.fix = cause, fix


class Refused(LinkFailure):
    needs_person = True


class ProgramMissing(Refused):
    pass


def version_mismatch(theirs: str) -> Refused:
    cause = f"version mismatch: that node runs {theirs}, and this one AxiOwl {__version__} (link protocol {PROTOCOL})"
    return Refused(cause, "install the same version of AxiOwl on both")


def ssh_arguments(node: Node, program: str) -> list[str]:
    """Each field is the value of an option, or follows `--`. The far shell gets `program` as one word."""
    far_word = f"~/{shlex.quote(program[2:])}" if program.startswith("~/") else shlex.quote(program)
    options = [word for option in _OPTIONS for word in ("-o", option)]
    return ["-T", *options, *_destination(node), f"{far_word} relay-session --stdio"]


def _destination(node: Node) -> list[str]:
    words = ["-l", node.user] if node.user else []
    words += ["-p", str(node.port)] if node.port else []
    words += ["-i", node.key, "-o", "IdentitiesOnly=yes"] if node.key else []
    return [*words, "--", node.host]


def name_failure(node: Node, program: str, exit_code: int | None, complaint: str) -> LinkFailure:
    """From how `ssh` ended before the far end greeted us."""
    by_hand = f"`{shlex.join(['ssh', *_destination(node)])}`"
    last_line = one_line(complaint.strip().rpartition("\n")[2])[:300]
    if exit_code == _SSH_FAILED:
        if "REMOTE HOST IDENTIFICATION HAS CHANGED" in complaint:
            fix = f"find out why; if the change is genuine, {by_hand} shows how to replace the old key"
            return Refused(f"the host key of {node.host} has changed", fix)
        if "Host key verification failed" in complaint:
            return Refused(f"the host key of {node.host} is not known", f"run {by_hand} once and check its fingerprint")
        if "Permission denied (" in complaint or "Too many authentication failures" in complaint:
            fix = f"make {by_hand} work with no prompt (load the key with ssh-add), then run `axiowl discover remote`"
            return Refused(f"{node.host} refused the key ({last_line})", fix)
    elif exit_code in (126, 127) or "is not recognized as" in complaint:
        fix = "install AxiOwl there, or add the node again with --program PATH"
        return ProgramMissing(f"the program {program} was not found on {node.host}, or cannot be run", fix)
    elif exit_code == _USAGE and "relay-session" in complaint:
        return version_mismatch("a program with no `relay-session --stdio`")
    return LinkFailure(last_line or f"ssh ended with code {exit_code}", f"check that {by_hand} works")


class Ssh:
    """One run of `ssh`."""

    def __init__(self, node: Node, program: str) -> None:
        self._node, self._program = node, program
        self._complaint = b""
        self._complaint_ended = anyio.Event()

    async def carry(self, link: Link, ssh: str, env: Mapping[str, str]) -> None:
        """Returns when the link closes. Raises `LinkFailure` if the far end never greeted us."""
        command = [ssh, *ssh_arguments(self._node, self._program)]
        try:
            # A jump host's ssh does not inherit BatchMode.
            process = await anyio.open_process(command, env={**env, "SSH_ASKPASS_REQUIRE": "never"})
        except OSError as error:
            raise Refused(f"cannot run {ssh}: {error}", "install OpenSSH, then run `axiowl discover remote`") from None
        failure = None
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._keep_complaint, process)
                try:
                    link.feed(await self._await_greeting(process))
                except LinkFailure as error:
                    failure = error
                else:
                    tasks.start_soon(self._read, process, link)
                    await link.serve(lambda data: self._write(process, data))
                tasks.cancel_scope.cancel()
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.terminate()
            with anyio.move_on_after(2, shield=True), contextlib.suppress(*_BROKEN):
                await process.aclose()
        if failure:
            raise failure

    async def _await_greeting(self, process: Process) -> bytes:
        """Returns what came after it."""
        assert process.stdout
        noise = b""
        with anyio.move_on_after(_GREETING_SECONDS):
            async for chunk in process.stdout:
                noise = noise[-100:] + chunk
                if greeting := GREETING_PATTERN.search(noise):
                    if int(greeting[1]) != PROTOCOL:
                        raise version_mismatch(f"AxiOwl {greeting[2].decode()} (link protocol {int(greeting[1])})")
                    return noise[greeting.end() :]
            with anyio.move_on_after(5):
                await self._complaint_ended.wait()
                await process.wait()
            raise name_failure(self._node, self._program, process.returncode, self._complaint.decode(errors="replace"))
        raise LinkFailure(
            f"AxiOwl on {self._node.host} did not answer within {_GREETING_SECONDS:.0f} s",
            "check that logging in there waits for no input, and that `axiowl status` works there",
        )

    async def _keep_complaint(self, process: Process) -> None:
        assert process.stderr
        async for chunk in process.stderr:
            self._complaint = (self._complaint + chunk)[-_KEPT_BYTES:]
        self._complaint_ended.set()

    @staticmethod
    async def _read(process: Process, link: Link) -> None:
        assert process.stdout
        async for chunk in process.stdout:
            link.feed(chunk)
        link.close("the connection was lost")

    @staticmethod
    async def _write(process: Process, data: bytes) -> None:
        assert process.stdin
        with contextlib.suppress(*_BROKEN):  # the reader meets the same end, after whatever is left to read
            await process.stdin.send(data)
