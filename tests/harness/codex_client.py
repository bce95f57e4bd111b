"""Codex's settings for the scripted model, and a client of its app server. It runs on any system."""

import itertools
import json
import threading
from contextlib import suppress

PLAIN_MODEL = "mock-model"  # an unknown model is given plain function tools

CONFIG = """\
model = "{model}"
model_provider = "mock"
check_for_update_on_startup = false
thread_unload_delay_secs = {unload_delay}
analytics.enabled = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
"""


class Client:
    """Calls to an app server, given a way to write a message and the messages that come back."""

    def __init__(self, name: str, write, incoming):
        self.notifications: list[dict] = []
        self._write, self._numbers = write, itertools.count(1)
        self._answers: dict[int, dict] = {}
        self._arrived = threading.Condition()
        threading.Thread(target=self._read, args=(incoming,), daemon=True).start()
        self.call("initialize", clientInfo={"name": name, "version": "1"}, capabilities={"experimentalApi": True})
        write(json.dumps({"method": "initialized"}))

    def _read(self, incoming) -> None:
        with suppress(Exception):  # the server is killed with the sandbox
            for message in map(json.loads, incoming):
                with self._arrived:
                    if "method" in message:
                        self.notifications.append(message)
                    else:
                        self._answers[message["id"]] = message
                        self._arrived.notify_all()

    def call(self, method: str, **params) -> dict:
        number = next(self._numbers)
        self._write(json.dumps({"id": number, "method": method, "params": params}))
        with self._arrived:
            assert self._arrived.wait_for(lambda: number in self._answers, 60), f"no answer to {method}"
            answer = self._answers.pop(number)
        assert "result" in answer, answer
        return answer["result"]


def as_input(text: str) -> list[dict]:
    return [{"type": "text", "text": text}]
