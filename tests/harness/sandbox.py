"""A scratch user account: its own folders, an environment built from nothing, and a clean end."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tests.harness.waiting import wait_for

IS_WINDOWS = sys.platform == "win32"
AGENT_PROGRAMS = {"codex", "claude", "opencode", "copilot", "code", "code-insiders", "agent", "agy"}
AGENT_PROGRAMS |= {"cursor", "cursor-agent", "antigravity", "axiowl"}
AGENT_PROGRAMS |= {"ssh"}  # it finds ~/.ssh through the passwd entry, whatever HOME says


class Sandbox:
    """Runs `axiowl` and agent programs where they can reach nothing of the real user's.

    `bin` comes first on PATH: link or write a program there to make it "installed".
    """

    def __init__(self, axiowl: Path | str | None = None):
        self.axiowl = Path(axiowl or Path(sys.executable).with_name("axiowl.exe" if IS_WINDOWS else "axiowl"))
        # Short, because a Unix socket's path is limited to about 100 bytes.
        self.root = Path(tempfile.mkdtemp(prefix="ax", dir=None if IS_WINDOWS else "/tmp")).resolve()
        self.home, self.tmp, self.runtime, self.project, self.bin = map(
            self.folder, ("home", "tmp", "run", "project", "bin")
        )
        self.state = self.home / ".axiowl"
        self.cleanup = ExitStack()
        self._children: list[subprocess.Popen] = []
        node = shutil.which("node")
        folders = [self.axiowl.parent, *([Path(node).parent] if node else []), Path("/usr/bin"), Path("/bin")]
        self.env = {
            "PATH": os.pathsep.join(
                str(folder) for folder in [self.bin, *map(self._without_agents, dict.fromkeys(folders))]
            ),
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "XDG_RUNTIME_DIR": str(self.runtime),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
        }
        if IS_WINDOWS:
            self._be_windows()

    def _be_windows(self) -> None:
        local, roaming = self.folder("home/AppData/Local"), self.folder("home/AppData/Roaming")
        self.state = local / "AxiOwl"
        path = os.pathsep.join(map(str, [self.bin, self.axiowl.parent, Path(os.environ["SYSTEMROOT"], "System32")]))
        folders = {"HOME": self.home, "USERPROFILE": self.home, "LOCALAPPDATA": local, "APPDATA": roaming}
        self.env = {name: str(folder) for name, folder in (folders | {"TEMP": self.tmp, "TMP": self.tmp}).items()}
        self.env |= {name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT")} | {"PATH": path}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def folder(self, name: str) -> Path:
        """A private folder under the scratch root."""
        path = self.root / name
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        return path

    def _without_agents(self, folder: Path) -> Path:
        """The folder itself or, if the machine's own agents are installed there, links to the rest."""
        hidden = AGENT_PROGRAMS - {"axiowl"} if folder == self.axiowl.parent else AGENT_PROGRAMS
        if IS_WINDOWS or not any((folder / name).exists() for name in hidden):
            return folder
        view = Path(tempfile.mkdtemp(prefix="path", dir=self.root))
        for program in folder.iterdir():
            if program.name not in hidden:
                (view / program.name).symlink_to(program)
        return view

    def environment(self, changes: dict | None = None) -> dict[str, str]:
        """`env` with changes; a value of None removes the variable."""
        return {key: str(value) for key, value in (self.env | (changes or {})).items() if value is not None}

    def run(self, *args, input=None, env=None, check=True, cwd=None, timeout=120):
        """Run `axiowl`. `check` is True (must exit 0), False, or the exit code that it must give."""
        done = subprocess.run(
            [self.axiowl, *map(str, args)],
            input=input.encode() if isinstance(input, str) else input or b"",
            env=self.environment(env),
            cwd=cwd or self.project,
            capture_output=True,
            timeout=timeout,
        )
        # Text mode would turn CRLF into LF.
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        if check is not False and done.returncode != (0 if check is True else check):
            command = " ".join(map(str, args))[:300]
            raise AssertionError(f"`axiowl {command}` exited {done.returncode}\n{done.stdout}{done.stderr}")
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def popen(self, *args, **options) -> subprocess.Popen:
        """Start `axiowl`, by default with three text pipes."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return self.spawn([self.axiowl, *args], **{**pipes, "text": True, **options})

    def spawn(self, command, env=None, cwd=None, **options) -> subprocess.Popen:
        """Start any program inside the sandbox."""
        child = subprocess.Popen(
            [str(word) for word in command], env=self.environment(env), cwd=cwd or self.project, **options
        )
        self._children.append(child)
        return child

    def records(self, log_name: str, **fields) -> list[dict]:
        """The whole records so far in `logs/<log_name>.jsonl` that have these fields."""
        found = read_jsonl(self.state / "logs" / f"{log_name}.jsonl")
        return [record for record in found if fields.items() <= record.items()]

    def receipt(self, message_id: str) -> dict:
        return self.json("receipt", message_id, check=False)

    def wait_receipt(self, message_id: str, timeout: float = 60, **expected) -> dict:
        """The receipt, once each field has its expected value or passes its expected test."""

        def matching():
            receipt = self.receipt(message_id)
            return receipt if all(_fits(receipt.get(key), want) for key, want in expected.items()) else None

        return wait_for(matching, f"a receipt with {expected}", timeout, lambda: self.receipt(message_id))

    def processes(self) -> list[psutil.Process]:
        """What this sandbox started and is still running, also daemons that detached."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                home = Path(process.environ().get("HOME", "/"))
                if home.is_relative_to(self.root) and process.pid != os.getpid():
                    found.append(process)
        return found

    def process_names(self) -> dict[psutil.Process, str]:
        names = {}
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                names[process] = process.name()
        return names

    def close(self) -> None:
        try:
            if (self.state / "runtime" / "endpoint").exists():
                with suppress(subprocess.TimeoutExpired):
                    self.run("service", "stop", check=False, timeout=30)
        finally:
            for child in self._children:
                child.kill()
            # Repeated, because a daemon may start another while it is being ended.
            wait_for(lambda: not kill(self.processes()), "the sandbox's processes to end")
            for child in self._children:
                with suppress(BrokenPipeError):
                    child.__exit__(None, None, None)  # closes its pipes and reaps it
            self.cleanup.close()
            shutil.rmtree(self.root, ignore_errors=True)


def _fits(value, expected) -> bool:
    """A test is given an empty text in place of null."""
    return bool(expected("" if value is None else value)) if callable(expected) else value == expected


def kill(processes: list[psutil.Process]) -> list[psutil.Process]:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return processes


def read_jsonl(path: Path) -> list[dict]:
    """The finished lines of a file that may be growing, or may not exist yet."""
    return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n")
