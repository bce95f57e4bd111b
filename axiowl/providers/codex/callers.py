"""Which thread made an MCP call, and whether a tool's result reached its model."""

from pathlib import Path

from axiowl.core.agents import Caller, Permissions
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import HostCall
from axiowl.core.messages import TOOL_RESULT
from axiowl.providers.codex import rollout
from axiowl.providers.codex.state import Codex
from axiowl.providers.codex.threads import Thread
from axiowl.providers.edge import Attempt
from axiowl.providers.records import Tail, pauses, size_of

_REMEMBERED = 1000


class Callers:
    def __init__(self) -> None:
        self._roots: dict[str, str] = {}  # by sub-agent

    def identify(self, codex: Codex, call: HostCall) -> Caller | None:
        thread_id, source = call.meta.get("threadId"), "_meta.threadId"
        turn = found if isinstance(found := call.meta.get("x-codex-turn-metadata"), dict) else {}
        if call.client_name != "codex-mcp-client" and not turn:
            return None
        if not isinstance(thread_id, str) or not thread_id:
            raise AxiOwlError("Codex did not say which session made this call (no _meta.threadId); update Codex")
        if turn.get("parent_thread_id") and isinstance(root := call.meta.get("sessionId"), str):
            _remember(self._roots, thread_id, root)  # a sub-agent is soon gone, so its session speaks for it
            thread_id, source = root, "_meta.sessionId"
        thread = codex.thread(thread_id) or Thread(thread_id, cwd=call.cwd)
        thread = thread._replace(permissions=thread.permissions or _permissions(turn.get("sandbox_mode")))
        spoke_at = rollout.person_spoke_at(Path(thread.rollout)) if thread.rollout else 0.0
        return Caller(thread.session(live=True), source, spoke_at)

    async def confirm_returned(self, codex: Codex, attempt: Attempt) -> None:
        thread_id, message_id = attempt.message.session_id, attempt.message.message_id
        own = codex.rollout(thread_id)
        if not own or not size_of(own):
            return
        helpers = [codex.rollout(helper) for helper, root in self._roots.items() if root == thread_id]
        paths = [own, *filter(None, helpers)]
        tail, sizes = Tail(own), None
        has_ended = rollout.last_turn(own) in ("over", "aborted")
        async for _ in pauses():
            # Asked first, so that whatever the turn recorded is in the file when it is searched.
            has_ended |= not {"over", "aborted"}.isdisjoint(map(rollout.turn_change, tail.read()))
            is_over = not codex.is_live(thread_id) or (has_ended and not self._any_at_work(paths[1:]))
            if not is_over and sizes == (sizes := [size_of(path) for path in paths]):
                continue
            results = {rollout.returned(path, message_id) for path in paths}
            if "whole" in results:
                attempt.seen(TOOL_RESULT, "the tool's result in the thread's rollout")
                return
            if "cut" in results or is_over:
                attempt.defer("the tool's result did not reach the model whole, so it is sent as a message", retry_in=0)
                return

    @staticmethod
    def _any_at_work(rollouts: list[Path]) -> bool:
        return any(rollout.last_turn(path) in ("starting", "running") for path in rollouts)


def _permissions(sandbox_mode: object) -> Permissions:
    """A call shows the sandbox, and not the approvals."""
    return "guarded" if sandbox_mode in ("read-only", "workspace-write") else ""


def _remember(recent: dict[str, str], key: str, value: str) -> None:
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > _REMEMBERED:
        del recent[next(iter(recent))]
