"""The edges `cursor` and `cursor_cli`.

It reads the editor's `state.vscdb`, the terminal program's chat folders and the transcripts of both. A chat
in a turn gets mail from a hook, an idle editor chat from the Desktop Bridge, a closed terminal chat from
`cursor-agent -p --resume`. Proof is the bridge's answer, the run's echo, or the id in a user line.
"""

import re
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio.to_thread import run_sync

from axiowl.core.agents import Caller, Findings, Session
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Check, HostCall, digest_arguments
from axiowl.core.messages import TOOL_RESULT
from axiowl.core.requests import Hook
from axiowl.core.text import one_line
from axiowl.core.visible import OPENING
from axiowl.providers.cursor import EDITOR, TERMINAL, TICKET, config_folder, desktop, editor_folder
from axiowl.providers.cursor.editor import EditorChats
from axiowl.providers.cursor.proof import ProofFinder
from axiowl.providers.cursor.terminal import STORE, TerminalChats, chat_roots, config_holding
from axiowl.providers.cursor.tickets import Tickets
from axiowl.providers.edge import Attempt, Host
from axiowl.providers.hook_state import SEPARATOR, Chat
from axiowl.providers.hooked import BUSY, HookedEdge, is_plain_id
from axiowl.providers.print_mode import run_to_end
from axiowl.providers.records import json_object, pauses
from axiowl.providers.snapshots import Stored, text_at
from axiowl.system.hooking import program_above_shells

CONTEXT_LIMIT = 10_000  # Cursor drops a longer `additional_context` whole
NEXT_TURN = "it gets the message in its next turn"
_OUR_TOOLS = "MCP:axiowl_"
_MAIL_TOOLS = ("MCP:axiowl_ask", "MCP:axiowl_read_inbox")
_BRIDGE = "desktop_bridge"
_MESSAGE_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class CursorEdge(HookedEdge):
    terminal = TERMINAL
    unrestricted_flags = frozenset(("--force", "-f", "--yolo"))

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._editor_chats, self._terminal_chats = EditorChats(editor_folder(host.place)), TerminalChats()
        self._tickets = Tickets(host.folder / "ticket.key")

    @property
    def _editor(self) -> EditorChats:
        if self._editor_chats.folder != editor_folder(self.host.place):
            self._editor_chats = EditorChats(editor_folder(self.host.place))
        return self._editor_chats

    # Records

    def read_all(self) -> Findings:
        editor, terminal = self._editor.all(), self._terminal_chats.all(self.host.place)
        in_editor = self._editor.ids()  # a chat that both stores hold is the editor's
        sessions = editor.sessions + [each for each in terminal.sessions if each.session_id not in in_editor]
        return Findings(sessions, editor.problems + terminal.problems)

    def read_one(self, session_id: str) -> Stored | None:
        with suppress(sqlite3.Error):
            if stored := self._editor.one(session_id):
                return stored
        if stored := self._terminal_chats.one(self.host.place, session_id):
            return stored
        chat = self.chats.get(session_id)  # it may be too new for the stores
        if chat and (chat.lasting.created_in or chat.owner_runs):
            return Stored(Session(chat.lasting.edge, session_id, cwd=chat.lasting.created_in), False)
        return None

    def held_folders(self) -> list[Path]:
        return chat_roots(self.host.place)

    def session_held_by(self, path: Path) -> str | None:
        return path.parent.name if path.name == STORE else None

    def proof_finder(self, session_id: str, message_id: str) -> Callable[[], str]:
        return ProofFinder(self.host.place, self._editor, session_id, message_id)

    # Hooks

    async def hook(self, hook: Hook) -> bytes:
        payload = json_object(hook.stdin.removeprefix(b"\xef\xbb\xbf"))
        chat_id, event = text_at(payload, "conversation_id"), text_at(payload, "hook_event_name")
        if not is_plain_id(chat_id):
            return b""
        edge = self.chat(chat_id).lasting.edge
        if not edge or event == "sessionStart":
            stored = await run_sync(self.read_one, chat_id)
            edge = stored.session.provider if stored else TERMINAL if "CURSOR_INVOKED_AS" in hook.env else EDITOR
        chat = self.note_hook(edge, chat_id, hook.parent_pid)
        answer: dict[str, Any] = {}
        match event:
            case "beforeSubmitPrompt":
                chat.busy, answer = True, {"continue": True}
                if not text_at(payload, "prompt").startswith(OPENING):
                    chat.person_spoke_at = time.time()
            case "preToolUse":
                chat.busy, answer = True, self._vouch(chat_id, payload)
            case "postToolUse":
                chat.busy = True
                self._note_result(chat, payload)
                if texts := await self.collect(chat_id, "postToolUse_hook", limit=CONTEXT_LIMIT):
                    answer = {"additional_context": SEPARATOR.join(texts)}
            case "stop":
                answer = await self._end_turn(chat_id, chat, payload, hook.arguments)
            case "sessionEnd":
                chat.busy, chat.lasting.owner = False, None
                self.keep(chat_id)
                self.refresh(edge, chat_id)
        return msgspec.json.encode(answer)

    async def _end_turn(self, chat_id: str, chat: Chat, payload: dict[str, Any], words: list[str]) -> dict[str, Any]:
        texts = []
        if payload.get("status") == "completed":  # a follow-up would undo the person's Esc
            park = float(words[1]) if words[:1] == ["park"] else 0.0
            texts = await self.collect(chat_id, "stop_hook", park=park, ends_turn=True)
        else:
            chat.busy = False
        if not texts:
            self.refresh(chat.lasting.edge, chat_id)
        return {"followup_message": SEPARATOR.join(texts)} if texts else {}

    def _vouch(self, chat_id: str, payload: dict[str, Any]) -> dict[str, Any]:
        tool, given = text_at(payload, "tool_name"), payload.get("tool_input") or {}
        if not tool.startswith(_OUR_TOOLS) or not isinstance(given, dict):
            return {}
        arguments = {key: value for key, value in given.items() if key != TICKET}
        if tool in _MAIL_TOOLS:
            self.chat(chat_id).awaits_result = True
        ticket = self._tickets.issue(chat_id, tool.removeprefix("MCP:"), digest_arguments(arguments))
        # All of the arguments, so that it makes no difference whether Cursor merges or replaces.
        return {"updated_input": arguments | {TICKET: ticket}}

    def _note_result(self, chat: Chat, payload: dict[str, Any]) -> None:
        if text_at(payload, "tool_name") in _MAIL_TOOLS:
            chat.awaits_result = False
            chat.returned.append(set(_MESSAGE_ID.findall(text_at(payload, "tool_output"))))

    async def confirm_returned(self, attempt: Attempt) -> None:
        """Transcripts hold no tool results, but the `postToolUse` hook is shown them."""
        message = attempt.message
        chat = self.chat(message.session_id)
        with anyio.move_on_after(120):
            async for _ in pauses():
                if any(message.message_id in ids for ids in chat.returned):
                    attempt.seen(TOOL_RESULT, "Cursor showed its postToolUse hook a tool result with the message id")
                    return
                if not await self.is_busy(message.session_id):
                    if chat.awaits_result:
                        attempt.defer("the turn ended before the call's result reached it", retry_in=0)
                    return

    async def identify(self, call: HostCall) -> Caller | None:
        chat_id, source = self._tickets.redeem(call) or await run_sync(self._only_chat_of, call.parent_pid)
        if not (session := await self.session(chat_id)):
            raise AxiOwlError(
                "Cursor did not say which chat made this call, because AxiOwl's preToolUse hook did not answer; "
                "call again, and if that fails too, run `axiowl doctor`"
            )
        return Caller(session, source, self.chat(chat_id).person_spoke_at)

    def _only_chat_of(self, parent_pid: int) -> tuple[str, str]:
        held = list(self.holders([program_above_shells(parent_pid) or parent_pid]))
        return held[0] if len(held) == 1 else "", "the one chat store that the calling program has open"

    # Delivery

    async def deliver_directly(self, attempt: Attempt, chat: Chat) -> None:
        chat_id = attempt.message.session_id
        session = await self.session(chat_id)
        if session is None:
            attempt.fail("Cursor's records hold no such chat; run `axiowl list agents` and send to one that exists")
        elif session.problem:
            attempt.fail(f"{session.problem}; restore it, or send to another chat")
        elif session.provider == EDITOR:
            await self._through_bridge(attempt, chat, session)
        elif self.host.headless.running(chat_id):
            attempt.defer("an earlier headless turn of this chat is still running")
        elif session.live:
            attempt.defer(BUSY if await self.is_busy(chat_id) else f"nothing can wake an idle Cursor chat; {NEXT_TURN}")
        elif not attempt.defer_if_told_to_wait():
            await self._resume(attempt, chat, session.cwd or attempt.message.cwd)

    async def _resume(self, attempt: Attempt, chat: Chat, cwd: str) -> None:
        chat_id, place = attempt.message.session_id, self.host.place
        try:
            await run_sync(self._editor.one, chat_id)
        except sqlite3.Error as error:
            attempt.defer(f"the editor's index cannot be read ({error}), so it may be an editor chat; open the chat")
            return
        config = config_holding(place, chat_id, cwd) if cwd else None
        if not (config or chat.lasting.created_in):
            attempt.defer("the chat is closed, and a resume in its folder would not find it; open the chat")
            return

        def judge(event: dict[str, Any]) -> bool:
            return event.get("type") == "user" and event.get("session_id") == chat_id

        arguments = ["-p", "--resume", chat_id, "--workspace", cwd, "--output-format", "stream-json", attempt.text]
        env = {"CURSOR_CONFIG_DIR": str(config)} if config and config != config_folder(place) else {}
        await self.resume(attempt, arguments, cwd=cwd, judge=judge, env=env)
        if chat.lasting.created_in and config_holding(place, chat_id, cwd):
            chat.lasting.created_in = ""  # from now on, a missing store means a deleted chat
            self.keep(chat_id)

    async def _through_bridge(self, attempt: Attempt, chat: Chat, session: Session) -> None:
        apps, why = desktop.running_apps(self.host.place), "Cursor's Desktop Bridge is off"
        if await self.is_busy(session.session_id) and not chat.ahead:
            # The hook that ends a turn can be missed.
            running = [await app.is_running_a_turn(session.session_id) for app in apps]
            if False not in running:
                attempt.defer(BUSY)
                return
        if apps and len(attempt.text.encode()) > desktop.TEXT_BYTES:
            apps, why = [], "the message is too long for Cursor's Desktop Bridge"
        for app in apps:
            with self.handing_over(attempt):
                try:
                    answer = await app.send(session.session_id, attempt.text)
                except desktop.Unreached as reason:
                    why = str(reason)
                    continue
                status = text_at(answer, "status") or text_at(answer, "outcome")
                if status in ("unknown-thread", "not-found"):
                    why = "no Cursor window has it open"
                    continue
                if not self._report_bridge(attempt, app, status, answer):
                    return
                if status == "queued":
                    await self.watch(attempt, _BRIDGE)
                    return
            await self.watch(attempt, _BRIDGE)
            return
        state = "idle" if session.live else "closed or idle"
        self.take_back(attempt, f"the chat is {state} and cannot be woken ({why}); {NEXT_TURN}")

    @staticmethod
    def _report_bridge(attempt: Attempt, app: desktop.App, status: str, answer: dict[str, Any]) -> bool:
        """Whether the chat may have the message."""
        if status == "not-sendable":
            reason = one_line(text_at(answer, "reason") or text_at(answer, "message"))[:200] or "no reason given"
            attempt.fail(f"Cursor refuses messages for this chat ({reason}); send to another chat")
            return False
        if status in ("submitted", "queued") and answer.get("threadId") == attempt.message.session_id:
            waiting_for = "the chat's running turn to end" if status == "queued" else ""
            attempt.accepted(_BRIDGE, f"the Desktop Bridge answered {status} for this chat", waiting_for=waiting_for)
        else:
            said = one_line(status)[:40] or "nothing that AxiOwl knows"
            attempt.unverified(_BRIDGE, f"the Desktop Bridge of Cursor {app.app_version} answered {said}")
        return True

    async def create(self, edge: str, name: str, cwd: str) -> Session:
        if edge != TERMINAL:
            return await super().create(edge, name, cwd)
        lines = await run_to_end(self.host, ["create-chat"], cwd)
        chat_id = lines[-1].decode(errors="replace").strip() if lines else ""
        if not is_plain_id(chat_id):
            raise AxiOwlError("`cursor-agent create-chat` printed no chat id; run it yourself to see why")
        lasting = self.chat(chat_id).lasting
        lasting.edge, lasting.created_in = TERMINAL, cwd
        self.keep(chat_id)
        return Session(TERMINAL, chat_id, cwd=cwd)

    async def check(self) -> list[Check]:
        bridge = "the Desktop Bridge is on" if desktop.running_apps(self.host.place) else "the Desktop Bridge is off"
        waking = f"{bridge}; a chat that it cannot wake gets its mail in its next turn"
        return [Check("idle chats", True, waking)]


EDGE = CursorEdge
