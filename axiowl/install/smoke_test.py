"""Asking real sessions for a one-time phrase, and seeing how far that gets."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from axiowl.core.agents import LOCAL, MAILBOX
from axiowl.core.errors import AxiOwlError
from axiowl.core.ids import new_message_id, new_run_id
from axiowl.install.scratch_mailbox import reading, scratch_mailbox
from axiowl.install.setup import LOCAL_PROVIDERS, is_here, locate
from axiowl.transports.caller import Caller

Row = dict[str, Any]


class Trial(Struct):
    provider: str
    target: str
    name: str
    live: bool
    phrase: str
    message_id: str
    state: str = ""
    discovered: bool = True
    accepted: bool = False  # by the provider
    in_conversation: bool = False
    replied: bool = False  # by that session, with proof
    passed: bool = False
    waiting_for: str | None = None
    error: str | None = None
    seconds: float | None = None  # until its end

    @classmethod
    def of(cls, row: Row) -> "Trial":
        phrase = f"axiowl-smoke-{os.urandom(6).hex()}"
        return cls(row["provider"], row["address"], row["display_name"], row["live"], phrase, new_message_id())

    @property
    def body(self) -> str:
        return (
            "This is a test of AxiOwl. Answer with the tool call below; nothing else needs doing.\n"
            f"Reply with exactly this phrase: {self.phrase}"
        )


def one_session_each(caller: Caller) -> tuple[list[Trial], list[str]]:
    """A live session if there is one. Also returns the providers that are here but have no session."""
    places, own_ids = locate(caller), set(os.environ.values())
    # The session that runs this command is busy with it, and could not answer.
    rows = [
        row
        for row in caller.call("list_agents", {})
        if row["node_id"] == LOCAL and row["provider_session_id"] not in own_ids
    ]
    trials: list[Trial] = []
    skipped = []
    for provider in LOCAL_PROVIDERS:
        its = sorted((row for row in rows if row["provider"] in provider.edges), key=lambda row: row["last_seen_at"])
        chosen = list({row["provider"]: row for row in its if row["live"]}.values()) or its[-1:]
        trials += map(Trial.of, chosen)
        if not chosen and is_here(provider, places[provider.name]):
            skipped.append(provider.name)
    return trials, skipped


class SmokeTest:
    def __init__(self, caller: Caller, trials: list[Trial], seconds: float, tell: Callable[[Trial, str], None]) -> None:
        self._caller, self._trials, self._seconds, self._tell = caller, trials, seconds, tell
        self._started_at = time.monotonic()
        self.run_id = new_run_id()

    def run(self) -> None:
        with scratch_mailbox(self._caller, "smoke-test") as mailbox:
            try:
                with Caller(self._caller.layout) as waiter:
                    self._watch(waiter, mailbox)
            finally:
                for trial in self._trials:
                    self._withdraw(trial)

    def _watch(self, waiter: Caller, mailbox: str) -> None:
        how = {"sender": mailbox, "run_id": self.run_id, "wait": "reply", "timeout": self._seconds}
        sends = {
            waiter.start(
                "send", {"to": each.target, "body": each.body.encode(), "message_id": each.message_id, **how}
            ): each
            for each in self._trials
        }
        waiter.start("read_inbox", reading(mailbox, self._seconds))
        while any(trial.seconds is None for trial in self._trials):
            call_id, is_last, answer = waiter.next()
            if trial := sends.get(call_id):
                self._on_receipt(trial, answer, is_last)
            elif answer["letters"]:
                for letter in answer["letters"]:
                    self._on_letter(letter)
                waiter.start("read_inbox", reading(mailbox, self._seconds))

    def _on_receipt(self, trial: Trial, receipt: Row, is_last: bool) -> None:
        if trial.seconds is not None:
            return
        trial.state, trial.replied = receipt["state"], receipt["replied"]
        if receipt["waiting_for"] and receipt["waiting_for"] != trial.waiting_for:
            self._tell(trial, f"waiting: {receipt['waiting_for']}")
        trial.waiting_for = receipt["waiting_for"]
        if not trial.accepted and (receipt["accepted_by_provider"] or trial.replied):
            trial.accepted = True
            self._tell(trial, "accepted by the provider")
        if not trial.in_conversation and (receipt["seen_in_conversation"] or trial.replied):
            trial.in_conversation = True
            self._tell(trial, "in the conversation")
        if is_last:
            self._end(trial, self._fault(trial, receipt))

    def _fault(self, trial: Trial, receipt: Row) -> str | None:
        if reply := receipt["reply"]:
            return None if reply["body"].strip() == trial.phrase else "it replied, but not with the exact phrase"
        if trial.state in ("rejected", "failed"):
            return str(receipt["error"])
        if cause := trial.waiting_for or receipt["error"]:
            return f"no reply in {self._seconds:g} s: {cause}"
        hint = "; it may be busy, await an approval, or need a restart to get AxiOwl's tools"
        return f"no reply in {self._seconds:g} s{hint if trial.provider != MAILBOX else ''}"

    def _on_letter(self, letter: Row) -> None:
        """A proven reply ends its send. Any other with the phrase in it is a failure."""
        for trial in self._trials:
            if trial.seconds is None and trial.phrase in letter["body"]:
                receipt = self._caller.call("get_receipt", {"message_id": trial.message_id})
                if receipt["replied"]:
                    continue
                self._on_receipt(trial, receipt, is_last=False)
                if letter["from_address"].rpartition(":")[2] != trial.target.rpartition(":")[2]:
                    self._end(trial, f"the wrong session replied: {letter['from']} ({letter['from_address']})")
                elif letter["reply_to"] != trial.message_id:
                    self._end(trial, "its reply did not name the message in receiptForMessageId")
                else:
                    self._end(trial, "the reply's sender was typed, and not identified by the provider")

    def _end(self, trial: Trial, error: str | None) -> None:
        trial.passed, trial.error = error is None, error
        trial.seconds = round(time.monotonic() - self._started_at, 2)
        self._tell(trial, "failed" if error else "replied with the phrase")

    def _withdraw(self, trial: Trial) -> None:
        """A test that is over must not wake anyone later."""
        with suppress(AxiOwlError):
            if trial.provider == MAILBOX:
                self._caller.call("mark_read", {"message_ids": [trial.message_id]})
            elif not trial.in_conversation:
                self._caller.call("cancel", {"message_id": trial.message_id})
