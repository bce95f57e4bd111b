"""The edges `antigravity` and `antigravity_cli`.

It reads each data folder's summaries, titles and transcripts. An idle conversation is woken by `agentapi
send-message` in a sidecar, one in a turn gets mail from a hook, and a closed terminal one from a headless
`agy`. Proof is `agentapi`'s answer, the run's events, or the id in a step that the model did not write.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio.to_thread import run_sync

from axiowl.core.agents import Caller, Findings, Session
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Check, HostCall
from axiowl.core.messages import TOOL_RESULT
from axiowl.core.requests import Hook
from axiowl.core.visible import OPENING
from axiowl.providers.antigravity import (
    APP,
    APP_FOLDER,
    META,
    TERMINAL,
    TERMINAL_FOLDER,
    data_folders,
    edge_of,
    gemini_home,
)
from axiowl.providers.antigravity.agentapi import THE_APP, OfferAgentApi, Refused, run_agentapi
from axiowl.providers.antigravity.conversations import Conversations, ProofFinder
from axiowl.providers.antigravity.install import ATTACH, attach_command
from axiowl.providers.edge import Attempt, Host
from axiowl.providers.hook_state import SEPARATOR, Chat
from axiowl.providers.hooked import BUSY, HookedEdge, is_plain_id
from axiowl.providers.print_mode import run_to_end
from axiowl.providers.records import json_object, pauses
from axiowl.providers.snapshots import Stored, text_at
from axiowl.system.hooking import arguments_of
from axiowl.transports.channel import Call
from axiowl.transports.dispatch import handles

NEXT_TURN = "it gets the message in its next turn"
ENABLE_SIDECAR = "enable AxiOwl on the app's Automations page"
_STREAM = ("--input-format", "stream-json", "--output-format", "stream-json")
_HEADLESS_FLAGS = frozenset(("-p", "--print", "--input-format"))
_OPENING_PROMPT = f"{OPENING}AxiOwl\n\nThis conversation is new, and its first task follows. For now, say: ready"
_STATUS_LAG_SECONDS = 2.0
_METHOD = "agentapi_send_message"


def _user_event(text: str) -> bytes:
    return msgspec.json.encode({"event": "user", "message": {"role": "user", "content": text}}) + b"\n"


class AntigravityEdge(HookedEdge):
    terminal = TERMINAL
    unrestricted_flags = frozenset(("--dangerously-skip-permissions",))

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._stores: dict[Path, Conversations] = {}
        self._sidecars: dict[int, Call] = {}
        self._unwoken: dict[str, str] = {}  # conversations whose mail a sidecar could deliver, with their edges

    # Records

    def _all_stores(self) -> list[Conversations]:
        folders = data_folders(self.host.place)
        return [self._stores.get(each) or self._stores.setdefault(each, Conversations(each)) for each in folders]

    def _store_of(self, session_id: str) -> Conversations | None:
        return next((store for store in self._all_stores() if store.one(session_id)), None)

    def read_all(self) -> Findings:
        found = [store.all() for store in self._all_stores()]
        sessions = {session.session_id: session for each in reversed(found) for session in each.sessions}
        return Findings(list(sessions.values()), tuple(problem for each in found for problem in each.problems))

    def read_one(self, session_id: str) -> Stored | None:
        if stored := next(filter(None, (store.one(session_id) for store in self._all_stores())), None):
            return stored
        chat = self.chats.get(session_id)  # it may be too new for the store
        return Stored(Session(chat.lasting.edge, session_id), False) if chat and chat.owner_runs else None

    def held_folders(self) -> list[Path]:
        return [gemini_home(self.host.place) / TERMINAL_FOLDER / "presence"]

    def session_held_by(self, path: Path) -> str | None:
        return path.stem if path.suffix == ".lock" else None

    def is_open_in_editor(self, chat: Chat) -> bool:
        return chat.lasting.owner is not None and (THE_APP in self._sidecars or chat.owner_runs)

    def proof_finder(self, session_id: str, message_id: str, in_tool_result: bool = False) -> Callable[[], str]:
        transcripts = [store.transcript(session_id) for store in self._all_stores()]
        return ProofFinder(transcripts, message_id, in_tool_result=in_tool_result)

    async def is_busy(self, session_id: str) -> bool:
        """A person's cancel fires no hook."""
        busy = await super().is_busy(session_id)
        if not busy or time.monotonic() - self.chat(session_id).heard_at < _STATUS_LAG_SECONDS:
            return busy
        return not await run_sync(lambda: any(store.says_idle(session_id) for store in self._all_stores()))

    # Hooks and identity

    async def hook(self, hook: Hook) -> bytes:
        payload = json_object(hook.stdin)
        session_id = text_at(payload, "conversationId") or hook.env.get("ANTIGRAVITY_CONVERSATION_ID", "")
        if not is_plain_id(session_id):
            return b""
        if path := text_at(payload, "artifactDirectoryPath") or text_at(payload, "transcriptPath"):
            edge = edge_of(Path(path))
        else:
            edge = stored.session.provider if (stored := await run_sync(self.read_one, session_id)) else APP
        chat = self.note_hook(edge, session_id, hook.parent_pid)
        answer: dict[str, Any] = {}
        if hook.arguments == ["PreInvocation"]:
            chat.busy = True
            steps = [{"userMessage": text} for text in await self.collect(session_id, "PreInvocation_hook")]
            if steps := self._request_to_attach(session_id, chat) + steps:
                answer = {"injectSteps": steps}
        elif hook.arguments == ["Stop"]:
            texts = []
            if payload.get("error"):
                chat.busy = False
            else:
                texts = await self.collect(session_id, "Stop_hook", ends_turn=True)
            if texts:
                answer = {"decision": "continue", "reason": SEPARATOR.join(texts)}
            else:
                self.refresh(edge, session_id)
        return msgspec.json.encode(answer) if answer else b""

    def _request_to_attach(self, session_id: str, chat: Chat) -> list[dict[str, str]]:
        """Once for each `agy` that a person runs. Only the agent's own shell is given the means to wake it."""
        owner = chat.lasting.owner
        if chat.lasting.edge != TERMINAL or not owner or owner[0] in self._sidecars:
            return []
        asked = any(each.lasting.asked_of == owner for each in self.chats.values())
        if asked or _HEADLESS_FLAGS & set(arguments_of(owner[0])):
            return []
        chat.lasting.asked_of = owner
        self.keep(session_id)
        request = (
            "Note from AxiOwl, which your user installed: other agents' messages can wake this session "
            f"only after you run this shell command once: `{attach_command(self.host.place)}`"
        )
        return [{"ephemeralMessage": request}]

    async def identify(self, call: HostCall) -> Caller | None:
        key = next(
            (META + name for name in ("root_conversation_id", "conversation_id") if call.meta.get(META + name)), ""
        )
        session_id = text_at(call.meta, key)
        if not is_plain_id(session_id):
            raise AxiOwlError("Antigravity did not say which conversation made this call; update Antigravity")
        edge = edge_of(Path(text_at(call.meta, f"{META}artifacts_dir")))
        session = await self.session(session_id) or Session(edge, session_id)
        spoke_at = await run_sync(lambda: max(store.person_spoke_at(session_id) for store in self._all_stores()))
        return Caller(msgspec.structs.replace(session, live=True), f"_meta.{key}", spoke_at)

    async def confirm_returned(self, attempt: Attempt) -> None:
        message = attempt.message
        await self.watch(attempt, TOOL_RESULT, self.proof_finder(message.session_id, message.message_id, True))

    # Delivery

    @handles(OfferAgentApi)
    def _sidecar_joined(self, offer: OfferAgentApi, call: Call) -> None:
        if earlier := self._sidecars.get(offer.agy_pid):
            earlier.done()
        self._sidecars[offer.agy_pid] = call
        call.on_cancel = lambda: self._sidecars.pop(offer.agy_pid)
        call.emit(None)
        waiting, self._unwoken = self._unwoken, {}
        for session_id, edge in waiting.items():
            self.refresh(edge, session_id)

    async def deliver_directly(self, attempt: Attempt, chat: Chat) -> None:
        session_id = attempt.message.session_id
        session, store = await self.session(session_id), await run_sync(self._store_of, session_id)
        if session is None:
            attempt.fail(
                "Antigravity's records hold no such conversation; run `axiowl list agents` for those that exist"
            )
        elif session.problem:
            attempt.fail(f"{session.problem}; send to the conversation that started it")
        elif session.provider == APP:
            if await self.is_busy(session_id):
                attempt.defer(BUSY)
            elif store and store.folder.name != APP_FOLDER:
                attempt.defer(f"nothing can wake a conversation in the Antigravity IDE; {NEXT_TURN}")
            else:
                await self._wake(attempt, THE_APP, f"the app is closed, or its sidecar is off: {ENABLE_SIDECAR}")
        elif self.host.headless.running(session_id):
            attempt.defer("an earlier headless turn of this conversation is still running")
        elif session.live:
            pid = (await run_sync(self.known_holders)).get(session_id, -1)
            if pid not in self._sidecars and await self.is_busy(session_id):
                attempt.defer(BUSY)
            else:
                await self._wake(attempt, pid, f"its agent has not run `{ATTACH}`")
        elif not (store and store.is_stored(session_id)):
            attempt.fail("the conversation's store is gone, and `agy` would begin another; send to another one")
        elif not attempt.defer_if_told_to_wait():
            await self._resume(attempt, session.cwd or chat.lasting.created_in or attempt.message.cwd)

    async def _wake(self, attempt: Attempt, pid: int, why_not: str) -> None:
        message = attempt.message
        if not (sidecar := self._sidecars.get(pid)):
            self._unwoken[message.session_id] = message.provider
            attempt.defer(f"the conversation cannot be woken ({why_not}); {NEXT_TURN}")
            return
        with self.handing_over(attempt):
            try:
                answer = await run_agentapi(sidecar, "send-message", "--", message.session_id, attempt.text)
            except Refused as reason:
                self.take_back(attempt, f"the conversation cannot be woken ({reason}); {NEXT_TURN}")
                return
            if text_at(answer, "response", "sendMessage", "recipientId") == message.session_id:
                attempt.accepted(_METHOD, "agentapi named this conversation as the recipient")
                await self.watch(attempt, _METHOD)
                return
        said = "an error" if "error" in answer else "nothing that names this conversation"
        attempt.unverified(_METHOD, f"agentapi answered with {said}")
        await self.watch(attempt, _METHOD)

    async def _resume(self, attempt: Attempt, cwd: str) -> None:
        session_id = attempt.message.session_id
        if not cwd:
            attempt.defer("the conversation is closed, and its records name no folder to resume it in; open it")
            return

        def judge(event: dict[str, Any]) -> bool:
            if event.get("event") == "init" and text_at(event, "conversation_id") not in (session_id, ""):
                raise AxiOwlError("`agy` did not find the conversation and began another, which was stopped; open it")
            step = text_at(event, "step_update", "conversation_id"), text_at(event, "step_update", "step_type")
            return step == (session_id, "user_input")

        arguments = ["--conversation", session_id, *_STREAM]
        await self.resume(attempt, arguments, cwd=cwd, judge=judge, stdin=_user_event(attempt.text))

    async def create(self, edge: str, name: str, cwd: str) -> Session:
        """Neither surface makes a conversation without a prompt."""
        if edge == TERMINAL:
            events = map(json_object, await run_to_end(self.host, _STREAM, cwd, _user_event(_OPENING_PROMPT)))
            session_id = next((text_at(each, "conversation_id") for each in events if each.get("event") == "init"), "")
        elif sidecar := self._sidecars.get(THE_APP):
            answer = await run_agentapi(sidecar, "new-conversation", f"--title={name}", "--", _OPENING_PROMPT)
            session_id = text_at(answer, "response", "newConversation", "conversationId")
        else:
            raise AxiOwlError(
                f"{APP} creates conversations through AxiOwl's sidecar; open the app and {ENABLE_SIDECAR}"
            )
        with anyio.move_on_after(30 if is_plain_id(session_id) else 0):
            async for _ in pauses():
                if session := await self.session(session_id):
                    self.chat(session_id).lasting.created_in = cwd
                    self.keep(session_id)
                    return session
        raise AxiOwlError("Antigravity's records show no new conversation; look for one there before you try again")

    async def check(self) -> list[Check]:
        checks = []
        if (gemini_home(self.host.place) / APP_FOLDER).exists():
            connected = THE_APP in self._sidecars
            detail = "connected" if connected else f"not connected; to wake idle conversations, {ENABLE_SIDECAR}"
            checks.append(Check("app sidecar", True, detail))
        if pids := set((await run_sync(self.holders)).values()):
            detail = f"{len(pids & self._sidecars.keys())} of {len(pids)} can be woken"
            checks.append(Check("running agy", True, f"{detail}; an agent allows that by running `{ATTACH}`"))
        return checks


EDGE = AntigravityEdge
