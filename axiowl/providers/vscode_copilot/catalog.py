"""The sessions of the agent hosts. A host lists them only while it runs, so the last list is kept on disk."""

from pathlib import Path

import anyio
import msgspec
from msgspec import Struct

from axiowl.core.agents import Findings, Session
from axiowl.core.errors import AxiOwlError
from axiowl.core.visible import OPENING
from axiowl.providers.copilot import copilot_home
from axiowl.providers.edge import Host
from axiowl.providers.vscode_copilot import EDGE_NAME
from axiowl.providers.vscode_copilot.chats import ChatId, Listing
from axiowl.providers.vscode_copilot.protocol import ROOT, AgentHost, connected, running_hosts
from axiowl.providers.vscode_copilot.stored import Stored
from axiowl.providers.vscode_native import data_folders
from axiowl.providers.vscode_native.chats import reported_data_folders
from axiowl.providers.vscode_native.library import local_path
from axiowl.system.files import replace_file


class Known(Struct, frozen=True, array_like=True, gc=False):
    data: str  # the user data folder of its host
    title: str = ""
    cwd: str = ""

    def as_session(self, session_id: str, *, live: bool) -> Session:
        # A title that was taken from one of our messages would put its body into listings and logs.
        title = "" if self.title.startswith(OPENING) else self.title
        return Session(EDGE_NAME, session_id, title, self.cwd, live)


class Catalog:
    def __init__(self, host: Host) -> None:
        self._host, self._file = host, host.folder / "sessions.json"
        try:
            self._known = msgspec.json.decode(self._file.read_bytes(), type=dict[str, Known])
        except (FileNotFoundError, msgspec.DecodeError):
            self._known = {}

    def stores(self) -> list[Stored]:
        place = self._host.place
        folders = dict.fromkeys([*data_folders(place), *reported_data_folders(self._host.layout)])
        return [Stored(data, copilot_home(place)) for data in folders]

    def store_of(self, chat: ChatId) -> Stored | None:
        if known := self._known.get(chat.session):
            return Stored(Path(known.data), copilot_home(self._host.place))
        return next((store for store in self.stores() if store.has(chat.session)), None)

    def hosts(self) -> list[AgentHost]:
        return running_hosts(store.data for store in self.stores())[0]

    def get(self, session_id: str) -> Known | None:
        return self._known.get(session_id)

    def note(self, session_id: str, known: Known) -> None:
        self._keep(self._known | {session_id: known})

    async def discover(self, live_only: bool) -> Findings:
        stores = {store.data: store for store in self.stores()}
        hosts, problems = running_hosts(stores)
        listed: dict[str, Known] = {}
        answered = set()
        for host in hosts:
            try:
                listed = await self._list(host, stores[host.data]) | listed
                answered.add(str(host.data))
            except AxiOwlError as error:
                problems.append(str(error))

        def still_exists(session_id: str, known: Known) -> bool:
            """Further chats are never listed, and a new session not before its first turn."""
            session = ChatId.parse(session_id).session
            store = stores.get(Path(known.data))
            return session_id not in listed and store is not None and (session in listed or store.has(session))

        self._keep({key: known for key, known in self._known.items() if still_exists(key, known)} | listed)
        sessions = (known.as_session(key, live=known.data in answered) for key, known in self._known.items())
        return Findings([session for session in sessions if session.live or not live_only], tuple(problems))

    async def _list(self, host: AgentHost, store: Stored) -> dict[str, Known]:
        async with connected(host) as connection:
            listing: Listing = await connection.call("listSessions", ROOT, Listing)

        def ours() -> dict[str, Known]:
            return {
                str(chat): Known(str(host.data), item.title, local_path(next(iter(item.working_directories), "")))
                for item in listing.items
                if (chat := ChatId.of_session_uri(item.resource)) and not store.belongs_to_cli(chat)
            }

        return await anyio.to_thread.run_sync(ours)

    def _keep(self, known: dict[str, Known]) -> None:
        if known != self._known:
            self._known = known
            replace_file(str(self._file), msgspec.json.encode(known))
