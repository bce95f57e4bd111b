"""VS Code's chat files, written as VS Code writes them."""

import json
import uuid
from pathlib import Path

CHATS_PER_WORKSPACE = 50
HUGE_BYTES = 100 * 2**20


def workspace(home: Path, project: str = "/projects/demo", build: str = ".config/Code") -> Path:
    """The folder of that project's chats."""
    folder = home / build / "User/workspaceStorage" / uuid.uuid5(uuid.NAMESPACE_URL, project).hex / "chatSessions"
    folder.mkdir(parents=True, exist_ok=True)
    folder.with_name("workspace.json").write_text(json.dumps({"folder": Path(project).as_uri()}))
    return folder


def request(text: str, state: int = 1, answer: str = "Done.") -> dict:
    return {
        "requestId": f"request_{uuid.uuid4()}",
        "timestamp": 1_800_000_000_000,
        "modelState": {"value": state},
        "response": [{"value": answer}],
        "message": {"text": text, "parts": [{"text": text, "kind": "text"}]},
    }


def snapshot(*requests: dict, **fields) -> dict:
    state = {"version": 3, "requests": list(requests), "pendingRequests": [], "inputState": {"inputText": ""}}
    return {"kind": 0, "v": state | fields}


def put(value, *keys) -> dict:
    return {"kind": 1, "k": keys, "v": value}


def push(value, *keys) -> dict:
    return {"kind": 2, "k": keys, "v": [value]}


def lines(*changes: dict) -> str:
    return "".join(json.dumps(change, separators=(",", ":")) + "\n" for change in changes)


def write_chat(folder: Path, *changes: dict, session_id: str | None = None) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{session_id or uuid.uuid4()}.jsonl"
    path.write_text(lines(*changes))
    return path


def populate(home: Path, count: int, huge: int) -> None:
    """`count` chats, of which `huge` have 100 MB each: as a long log and as one snapshot, in turn."""
    for number in range(count):
        if number % CHATS_PER_WORKSPACE == 0:
            folder = workspace(home, f"/projects/demo-{number // CHATS_PER_WORKSPACE}")
        size = HUGE_BYTES // 500 if number < huge else 2_000
        answer = 'A line of the "answer", with code: x = 1\n' * (size // 44)
        requests = [request(f"Step {turn}", answer=answer) for turn in range(500 if number < huge else 3)]
        changes = [snapshot(*requests)] if number % 2 else [snapshot(), *(push(each, "requests") for each in requests)]
        write_chat(folder, *changes, put("a draft", "inputState", "inputText"), put(f"Chat {number}", "customTitle"))
