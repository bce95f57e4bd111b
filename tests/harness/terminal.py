"""A program on a pseudo-terminal, with pyte as its screen."""

import os
import re
import sys
import termios
import threading
from contextlib import suppress

import psutil
import pyte

from tests.harness.sandbox import Sandbox, kill
from tests.harness.waiting import wait_for

ROWS, COLUMNS = 40, 120
# Opening the terminal as a session's leader makes it the controlling one.
ATTACH = "import os, sys; os.close(os.open(os.ttyname(0), os.O_RDWR)); os.execvp(sys.argv[1], sys.argv[1:])"
# Keyboard protocols, graphics and capability queries, which pyte would print as text.
UNSUPPORTED = re.compile(
    rb"\x1b\[[<=>][\d;]*[a-zA-Z]|\x1b\[\?[\d;]*(?:\$p|[unm])|\x1b[P_].*?\x1b\\|\x1b\[[\d;]*:[\d;:]*m"
)
UNFINISHED = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*|[P_\]][^\x07\x1b]*\x1b?)?\Z")
COLOUR_QUERY = re.compile(rb"\x1b\](1[01]);\?")


class _Screen(pyte.Screen):
    """Adds the scrolling commands that pyte lacks."""

    def _scroll(self, count: int, edge: int, step) -> None:
        row = self.cursor.y
        self.cursor.y = (self.margins or (0, self.lines - 1))[edge]
        for _ in range(count or 1):
            step()
        self.cursor.y = row

    def scroll_up(self, count=1, *_, **__):
        self._scroll(count, 1, self.index)

    def scroll_down(self, count=1, *_, **__):
        self._scroll(count, 0, self.reverse_index)


class _Stream(pyte.ByteStream):
    csi = pyte.ByteStream.csi | {"S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"scroll_up", "scroll_down"}


class Terminal:
    def __init__(self, sandbox: Sandbox, command, cwd=None, env=None):
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (ROWS, COLUMNS))
        self._screen = _Screen(COLUMNS, ROWS)
        self._screen.write_process_input = self.write
        self._lock = threading.Lock()
        self.process = sandbox.spawn(
            [sys.executable, "-ISc", ATTACH, *command],
            env={"TERM": "xterm-256color", **(env or {})},
            cwd=cwd,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
        )
        os.close(slave)
        reader = threading.Thread(target=self._read, daemon=True)
        reader.start()
        sandbox.cleanup.callback(os.close, self._master)
        sandbox.cleanup.callback(reader.join, 10)

    def _read(self) -> None:
        stream, pending = _Stream(self._screen), b""
        with suppress(OSError):  # EIO: the program has ended
            while chunk := os.read(self._master, 65536):
                data = pending + chunk
                cut = unfinished.start() if (unfinished := UNFINISHED.search(data)) else len(data)
                data, pending = data[:cut], data[cut:]
                for slot in COLOUR_QUERY.findall(data):
                    shade = "ffff" if slot == b"10" else "0000"
                    self.write(f"\x1b]{slot.decode()};rgb:{shade}/{shade}/{shade}\x1b\\")
                with self._lock:
                    stream.feed(UNSUPPORTED.sub(b"", data))

    def write(self, keys: str) -> None:
        data = keys.encode()
        while data:
            data = data[os.write(self._master, data) :]

    def paste(self, text: str) -> None:
        self.write(f"\x1b[200~{text}\x1b[201~")

    def screen(self) -> str:
        with self._lock:
            rows = [self._screen.buffer[y] for y in range(ROWS)]
            return "\n".join("".join(row[x].data for x in range(COLUMNS)).rstrip() for row in rows)

    def cursor_line(self) -> str:
        return self.screen().split("\n")[self._screen.cursor.y]

    def wait_text(self, text: str, timeout: float = 60) -> None:
        def showing():
            assert self.process.poll() is None, f"it ended before showing {text!r}\n{self.screen()}"
            return text in self.screen()

        wait_for(showing, f"{text!r} on the screen", timeout, self.screen)

    def family(self) -> list[psutil.Process]:
        """The program and its descendants, but for daemons that left this terminal."""
        members = []
        with suppress(psutil.NoSuchProcess):
            leader = psutil.Process(self.process.pid)
            for process in [leader, *leader.children(recursive=True)]:
                with suppress(ProcessLookupError):
                    if os.getsid(process.pid) == leader.pid:
                        members.append(process)
        return members

    def end(self, signal_number: int | None = None) -> None:
        """Send the signal (by default SIGKILL) to all on this terminal, and wait until they have gone."""
        if self.process.poll() is not None:
            return
        family = self.family()
        if signal_number is None:
            kill(family)
        else:
            os.killpg(self.process.pid, signal_number)
        wait_gone(family, self.screen)
        self.process.wait()


def wait_gone(processes: list[psutil.Process], explain=None) -> None:
    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    wait_for(lambda: not any(map(running, processes)), f"{processes} to end", explain=explain)
