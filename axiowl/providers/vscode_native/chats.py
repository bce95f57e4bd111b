"""Which chats there are, and which open window has each."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio
import msgspec
from msgspec import Struct

from axiowl.core.agents import Findings, Permissions, Session
from axiowl.providers.bridge import Bridge
from axiowl.providers.edge import Host
from axiowl.providers.vscode_native import data_folders
from axiowl.providers.vscode_native.library import Library, Saved, chat_folders
from axiowl.providers.vscode_native.operations import Window
from axiowl.system.files import replace_file
from axiowl.system.paths import Layout

EDGE_NAME = "vscode_native"
NO_BRIDGE = "no active AxiOwl VS Code native bridge for operation"
SAVE_SECONDS = 150.0  # a desktop window saves its chats once a minute


class Unsaved(Struct):
    """A chat that called one of our tools before VS Code had saved it."""

    folder: str  # where its file will be; empty if its window is not known
    request_id: str
    called_at: float


class _Memory(Struct):
    """What only windows and calls can tell, kept across restarts."""

    data_folders: set[str] = set()
    projects: dict[str, str] = {}  # by the folder of their chats
    shared: set[str] = set()  # folders of chats that two windows have had at once
    unsaved: dict[str, Unsaved] = {}


def _memory_file(layout: Layout) -> Path:
    return Path(layout.runtime, EDGE_NAME, "windows.json")


def _recall(layout: Layout) -> _Memory:
    try:
        return msgspec.json.decode(_memory_file(layout).read_bytes(), type=_Memory)
    except (FileNotFoundError, msgspec.DecodeError):
        return _Memory()


def reported_data_folders(layout: Layout) -> list[Path]:
    """Where windows have kept their data, which `--user-data-dir` can put anywhere."""
    return sorted(map(Path, _recall(layout).data_folders))


def window_of(bridge: Bridge) -> Window:
    return msgspec.convert(bridge.details, Window)


class Chats:
    def __init__(self, host: Host, bridges: Callable[[], list[Bridge]]) -> None:
        self._host, self._bridges = host, bridges
        self._library = Library()
        self._memory = _recall(host.layout)

    def note_window(self, window: Window) -> None:
        self._memory.data_folders.add(window.data)
        self._memory.projects[window.chats] = window.folders[0] if window.folders else ""
        if len(self.holders_of(window.chats)) > 1:
            self._memory.shared.add(window.chats)
        self._save_memory()

    def is_shared(self, folder: str) -> bool:
        return folder in self._memory.shared

    def note_unsaved(self, session_id: str, caller_pid: int, request_id: str) -> None:
        """The MCP server is a child of its window's extension host, where the bridge runs."""
        folder = next((window_of(bridge).chats for bridge in self._bridges() if bridge.pid == caller_pid), "")
        self._memory.unsaved = self._unsaved() | {session_id: Unsaved(folder, request_id, time.time())}
        self._save_memory()

    def unsaved(self, session_id: str) -> Unsaved | None:
        return self._unsaved().get(session_id)

    def holders_of(self, folder: str) -> list[Bridge]:
        """More than one for windows with no folder, and for browser tabs on the same folder."""
        return [bridge for bridge in self._bridges() if window_of(bridge).chats == folder]

    async def find(self, session_id: str) -> Saved | None:
        """Raises `OSError` or `ValueError` if its file cannot be read."""
        open_folders, data = self._open_folders(), self._data_folders()
        find = self._library.find
        return await anyio.to_thread.run_sync(
            lambda: find(session_id, open_folders) or find(session_id, chat_folders(data))
        )

    async def find_readable(self, session_id: str) -> Saved | None:
        with suppress(OSError, ValueError):
            return await self.find(session_id)
        return None

    async def saved_in(self, folder: str) -> list[Saved]:
        return (await anyio.to_thread.run_sync(self._library.scan, [folder]))[0]

    async def discover(self, live_only: bool) -> Findings:
        windows = self._open_folders()
        folders = windows if live_only else chat_folders(self._data_folders())
        found, problems = await anyio.to_thread.run_sync(self._library.scan, folders) if folders else ([], [])
        sessions = {session_id: self.unsaved_session(session_id) for session_id in self._unsaved()}
        sessions |= {saved.session_id: self._session(saved, windows) for saved in found if saved.summary.title}
        return Findings([session for session in sessions.values() if session.live or not live_only], tuple(problems))

    def session(self, saved: Saved) -> Session:
        return self._session(saved, self._open_folders())

    def unsaved_session(self, session_id: str) -> Session:
        folder = self._memory.unsaved[session_id].folder
        return Session(EDGE_NAME, session_id, cwd=self.project_of(folder), live=folder in self._open_folders())

    def project_of(self, folder: str) -> str:
        return self._memory.projects.get(folder) or (self._library.project_of(folder) if folder else "")

    def _session(self, saved: Saved, windows: dict[str, Window]) -> Session:
        window = windows.get(saved.folder)
        is_unrestricted = saved.summary.approves_everything or (window and window.approves_everything)
        permissions: Permissions = "unrestricted" if is_unrestricted else "guarded" if window else ""
        cwd = self.project_of(saved.folder)
        return Session(EDGE_NAME, saved.session_id, saved.summary.title, cwd, bool(window), permissions=permissions)

    def _open_folders(self) -> dict[str, Window]:
        return {window.chats: window for window in map(window_of, self._bridges())}

    def _data_folders(self) -> list[Path]:
        # What a window reports comes last: of two names for one file, the later is kept.
        reported = sorted(map(Path, self._memory.data_folders))
        return [*(folder for folder in data_folders(self._host.place) if folder not in reported), *reported]

    def _unsaved(self) -> dict[str, Unsaved]:
        oldest = time.time() - SAVE_SECONDS
        return {session_id: chat for session_id, chat in self._memory.unsaved.items() if chat.called_at > oldest}

    def _save_memory(self) -> None:
        replace_file(str(_memory_file(self._host.layout)), msgspec.json.encode(self._memory))
