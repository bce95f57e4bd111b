"""The editor's Desktop Bridge: HTTP on a Unix socket, there only if Cursor and the user turned it on."""

import http.client
from contextlib import suppress
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio.to_thread import run_sync

from axiowl.core.hosts import Place
from axiowl.providers.cursor import cursor_home
from axiowl.providers.records import json_object
from axiowl.providers.snapshots import text_at
from axiowl.system import unix
from axiowl.system.files import require_own
from axiowl.system.liveness import birth_of

TEXT_BYTES = 256 * 1024
_ANSWER_SECONDS = 20.0
_ANSWER_BYTES = 16 * 2**20


class Unreached(Exception):
    """The app certainly did not act on the request."""


class App(msgspec.Struct, frozen=True, rename="camel"):
    protocol_version: int
    pid: int
    socket_path: str
    token: str
    app_version: str = "unknown"

    async def is_running_a_turn(self, chat_id: str) -> bool | None:
        """None if this app does not say."""
        with suppress(Unreached):
            threads = (await self.ask({"type": "listThreads"})).get("threads")
            for thread in threads if isinstance(threads, list) else []:
                if text_at(thread, "id") == chat_id:
                    return text_at(thread, "status") == "running"
        return None

    async def send(self, chat_id: str, text: str) -> dict[str, Any]:
        return await self.ask({"type": "sendMessage", "threadId": chat_id, "text": text, "force": False})

    async def ask(self, request: dict[str, Any]) -> dict[str, Any]:
        """Empty if the request went out and no answer that we know came back."""
        connection = http.client.HTTPConnection("localhost")
        try:
            with anyio.fail_after(2):
                connection.sock = await unix.connect_raw(self.socket_path)
        except OSError as error:
            raise Unreached("its Desktop Bridge does not answer") from error
        connection.sock.settimeout(_ANSWER_SECONDS)
        return await run_sync(self._post, connection, msgspec.json.encode(request), abandon_on_cancel=True)

    def _post(self, connection: http.client.HTTPConnection, body: bytes) -> dict[str, Any]:
        try:
            headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
            connection.request("POST", "/", body, headers)
            response = connection.getresponse()
            if response.status in (401, 403):
                raise Unreached("its Desktop Bridge refused the token that it published")
            return json_object(response.read(_ANSWER_BYTES))
        except (OSError, ValueError, http.client.HTTPException):
            return {}
        finally:
            connection.close()


def running_apps(place: Place) -> list[App]:
    """A crash leaves an app's file behind."""
    apps: list[App] = []
    if not unix.AVAILABLE:  # on Windows it is a named pipe, which nobody has seen at work
        return apps
    for path in sorted(
        Path(place.env.get("CURSOR_DESKTOP_BRIDGE_DIR") or cursor_home(place) / "desktop-bridge").glob("*.json")
    ):
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            require_own(str(path))
            app = msgspec.json.decode(path.read_bytes(), type=App)
            if app.protocol_version == 1 and birth_of(app.pid):
                require_own(app.socket_path)
                apps.append(app)
    return apps
