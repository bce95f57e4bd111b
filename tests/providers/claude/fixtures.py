"""Files in the shapes that Claude Code 2.1.358 writes."""

import json
import re
import time
import uuid
from pathlib import Path

from axiowl.system.process_table import entry_of

HUGE_BYTES = 100 * 10**6


def lines(*rows: dict) -> bytes:
    return b"".join(json.dumps(row, separators=(",", ":"), ensure_ascii=False).encode() + b"\n" for row in rows)


def prompt(cwd: Path, text: str = "hello", mode: str = "default") -> dict:
    message = {"role": "user", "content": text}
    return {"type": "user", "message": message, "permissionMode": mode, "origin": {"kind": "human"}, "cwd": str(cwd)}


def answer(cwd: Path, size: int = 10) -> dict:
    content = [{"type": "text", "text": ('a "quoted" word, and more. ' * (size // 29 + 1))}]
    return {"type": "assistant", "message": {"role": "assistant", "content": content}, "cwd": str(cwd)}


def custom_title(title: str) -> dict:
    return {"type": "custom-title", "customTitle": title}


def ai_title(title: str) -> dict:
    return {"type": "ai-title", "aiTitle": title}


def append(path: Path, *rows: dict) -> None:
    with path.open("ab") as file:
        file.write(lines(*rows))


def write_transcript(config: Path, cwd: Path, *rows: dict, session_id: str | None = None) -> Path:
    """The file's stem is the session id."""
    path = config / "projects" / re.sub(r"[^a-zA-Z0-9]", "-", str(cwd)) / f"{session_id or uuid.uuid4()}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(lines({"type": "mode", "mode": "normal"}, *rows))
    return path


def write_record(config: Path, pid: int, session_id: str, cwd: Path, **fields) -> Path:
    """What a running process keeps in `sessions/`."""
    path = config / "sessions" / f"{pid}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    record = json.loads(path.read_text()) if path.exists() else {"startedAt": time.time() * 1000}
    record |= {"pid": pid, "sessionId": session_id, "cwd": str(cwd), "procStart": entry_of(pid).start_ticks}
    record |= {"version": "2.1.358", "entrypoint": "cli", "name": "work-1a", "nameSource": "derived", "status": "idle"}
    path.write_text(json.dumps(record | fields))
    return path


def populate(home: Path, count: int, huge: int) -> None:
    """`count` closed sessions in 50 folders under the scratch HOME. `huge` have 100 MB, the others 100 kB."""
    for number in range(count):
        cwd = home / "work" / f"project-{number % 50}"
        cwd.mkdir(parents=True, exist_ok=True)
        titles = ([ai_title(f"Task {number}")], [custom_title(f"Session {number}")], [])[number % 3]
        session_id = str(uuid.UUID(int=number, version=4))
        path = write_transcript(home / ".claude", cwd, prompt(cwd), *titles, session_id=session_id)
        turn = lines(prompt(cwd), answer(cwd, 10_000)) * 10
        with path.open("ab") as file:
            for _ in range(HUGE_BYTES // len(turn) + 1 if number < huge else 1):
                file.write(turn)
        append(path, *titles)
