"""A scripted model on loopback. It obeys the directives of `script.py` and records what it was shown."""

import itertools
import json
import select
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.harness.script import Call, Gate, ScriptError, directives
from tests.harness.waiting import wait_for
from tests.harness.wire import Request, chat, messages, responses

WIRES = {wire.PATH: wire for wire in (chat, messages, responses)}


@dataclass(frozen=True)
class Shown:
    """One piece of text, the first time that the model was shown it."""

    session_id: str
    text: str
    at: float  # time.perf_counter()
    is_tool_result: bool


@dataclass
class Conversation:
    mute: bool = False  # reads everything and obeys nothing
    tools: list[str] = field(default_factory=list)  # offered in the latest request
    last_answer: str | None = None  # None during a turn
    last_body: dict | None = None  # the latest request as it came
    todo: list[Call | Gate] = field(default_factory=list)
    known: Counter = field(default_factory=Counter)


class Model:
    def __init__(self):
        self.title = "Scripted title"  # for a provider that asks the model to name a session
        self.shown: list[Shown] = []
        self.calls: dict[str, Call] = {}
        self.errors: list[str] = []
        self.staged: dict[int, list[Call | Gate]] = {}
        self._conversations: dict[str, Conversation] = {}
        self._gates: dict[str, Gate] = {}
        self._numbers = itertools.count(1000)
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self) -> None:
        for gate in list(self._gates.values()):
            gate.open()
        self._server.shutdown()
        self._server.server_close()

    def conversation(self, session_id: str) -> Conversation:
        return self._conversations.setdefault(session_id, Conversation())

    def mute(self, session_id: str, mute: bool = True) -> None:
        self.conversation(session_id).mute = mute

    def gate(self, name: str | None = None) -> Gate:
        name = name or f"gate-{next(self._numbers)}"
        return self._gates.setdefault(name, Gate(name))

    def stage(self, *actions: Call | Gate) -> str:
        """A short directive that stands for these actions."""
        number = next(self._numbers)
        self.staged[number] = list(actions)
        return f"STEP {number}"

    def find(self, text: str = "", session_id: str | None = None, tool_results: bool = False) -> list[Shown]:
        """The pieces that contain `text`, oldest first, in one session or in all."""
        return [
            piece
            for piece in list(self.shown)
            if session_id in (None, piece.session_id)
            and text in piece.text
            and (tool_results or not piece.is_tool_result)
        ]

    def wait_seen(self, text: str, session_id: str | None = None, timeout: float = 60, explain=None) -> Shown:
        what = f"the model to be shown {text[:200]!r} in {session_id or 'any session'}"
        return wait_for(lambda: self.find(text, session_id), what, timeout, explain or self.describe)[0]

    def describe(self) -> str:
        recent = [f"  {piece.session_id}: {piece.text[:400]!r}" for piece in self.shown[-6:]]
        return "\n".join([f"the model's errors: {self.errors}", "it was last shown:", *recent])

    def answer(self, wire, request: Request, body: dict, hung_up: Callable[[], bool]) -> Iterator[str]:
        answer = wire.Answer(request)
        if request.is_side_job:
            yield answer.say(self.title if wire is chat else json.dumps({"title": self.title}))
            return
        conversation = self.conversation(request.session_id)
        conversation.tools, conversation.last_body = [*request.tools, *request.hidden_prefixes], body
        conversation.last_answer = None
        try:
            todo = self._read(request, conversation)
            while todo:
                action = todo.pop(0)
                if isinstance(action, Call):
                    call_id = f"toolu_{next(self._numbers)}"
                    self.calls[call_id], conversation.todo = action, todo
                    yield answer.call(call_id, _offered_name(action, request), action.arguments)
                    return
                # With no output yet, Esc would take the prompt back instead of interrupting a turn.
                yield answer.remark(f"held-{action.name}\n\n")
                action.reached = True
                while not action.opened.wait(0.02):
                    if hung_up():
                        action.interrupted = True
                        return
        except (ScriptError, json.JSONDecodeError) as error:
            self.errors.append(f"{request.session_id}: {error}")
        conversation.last_answer = f"done-{next(self._numbers)}"
        yield answer.say(conversation.last_answer)

    def _read(self, request: Request, conversation: Conversation) -> list[Call | Gate]:
        """Record what is new, and return all that is now to be done."""
        now, fresh, counts = time.perf_counter(), [], Counter()
        with self._lock:
            # A retried or interrupted request shows the same input again; a doubled message shows it twice.
            for text, call_id in request.inputs:
                key = (request.after, text.strip(), call_id)
                counts[key] += 1
                if counts[key] > conversation.known[key]:
                    self.shown.append(Shown(request.session_id, text, now, call_id is not None))
                    if call_id is None:
                        fresh.append(text)
                    elif call_id in self.calls:
                        self.calls[call_id].text = text
            conversation.known |= counts
            todo, conversation.todo = conversation.todo, []
        if conversation.mute:
            return []
        return todo + [action for text in fresh for action in directives(text, self)]


def _offered_name(call: Call, request: Request) -> str:
    prefixes = request.hidden_prefixes
    if call.tool in request.tools or call.tool.startswith(tuple(prefixes)):
        return call.tool
    if not call.exact:
        listed = [name for name in request.tools if name.endswith((f"_{call.tool}", f"-{call.tool}"))]
        hidden = [prefix + call.tool for prefix in prefixes if "axiowl" in prefix]
        if listed or hidden:
            return (listed or hidden)[0]
    raise ScriptError(f"the tool {call.tool} is not among those offered: {[*request.tools, *prefixes]}")


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_POST(self):
        with suppress(ConnectionError):
            length = int(self.headers["Content-Length"] or 0)
            raw = self.rfile.read(length)
            wire = WIRES.get(self.path.partition("?")[0])
            if not wire or len(raw) < length or not (body := json.loads(raw)).get("stream"):
                self.send_error(404)
                return
            request = wire.parse(self.headers, body)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for part in self.server.model.answer(wire, request, body, self._hung_up):
                self.wfile.write(part.encode())

    def _hung_up(self) -> bool:
        # The whole request has been read, so all that can still come is the end of the stream.
        return bool(select.select([self.connection], [], [], 0)[0])

    def log_message(self, *_):
        pass
