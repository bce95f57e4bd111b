"""Which sessions there are, in every config folder that has been seen, and which one is calling."""

import functools
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from axiowl.core.agents import Caller, Findings, Permissions, Session
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import HostCall, Place
from axiowl.providers.claude import EDGE_NAME
from axiowl.providers.claude.holders import Holder, Holders
from axiowl.providers.claude.transcripts import Summary, Transcripts
from axiowl.providers.edge import Host
from axiowl.providers.launching import folder_problem
from axiowl.providers.spec import user_home
from axiowl.system.files import replace_file
from axiowl.system.process_table import lineage

CONFIG_VARIABLE = "CLAUDE_CONFIG_DIR"


class Home:
    """One config folder. Claude keeps each apart from the others."""

    def __init__(self, config_dir: str, place: Place) -> None:
        self.config_dir = config_dir  # empty for the default, which is not the same as naming it
        root = config_dir or str(user_home(place) / ".claude")
        self.holders = Holders(os.path.join(root, "sessions"))
        self.transcripts = Transcripts(os.path.join(root, "projects"))

    def environment(self, place: Place) -> dict[str, str]:
        others = {name: value for name, value in place.env.items() if name != CONFIG_VARIABLE}
        return others | ({CONFIG_VARIABLE: self.config_dir} if self.config_dir else {})

    def summary(self, session_id: str, cwd: str = "", *, thorough: bool = True) -> Summary:
        path = self.transcripts.find(session_id, cwd, thorough=thorough)
        return self.transcripts.summary(path) if path else Summary()

    def live_session(self, holder: Holder) -> Session:
        summary = self.summary(holder.session_id, holder.cwd, thorough=False)
        # Claude makes up a name for each process until it has a better one.
        title = (summary.title or holder.name) if holder.name_source == "derived" else (holder.name or summary.title)
        return Session(EDGE_NAME, holder.session_id, title or "", holder.cwd, True, "", _permissions(holder, summary))


def _permissions(holder: Holder, summary: Summary) -> Permissions:
    """The transcript gets the mode with each prompt. Until the first, it may hold an earlier process's."""
    if summary.mode == "bypassPermissions" or (not holder.prompted_at and holder.began_unrestricted()):
        return "unrestricted"
    return "guarded" if summary.mode else ""


def _closed_session(session_id: str, summary: Summary, problem: str) -> Session:
    # A resume always runs under approvals.
    return Session(EDGE_NAME, session_id, summary.title, summary.cwd, False, problem, "guarded")


class Catalog:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._file = Path(host.folder, "config-folders.json")
        self._homes = {"": Home("", host.place)}
        with suppress(FileNotFoundError, msgspec.DecodeError):
            for config_dir in msgspec.json.decode(self._file.read_bytes(), type=list[str]):
                self._homes[config_dir] = Home(config_dir, host.place)

    def home(self, config_dir: str) -> Home:
        """It is remembered, so that a reply finds its way there."""
        if config_dir not in self._homes:
            self._homes[config_dir] = Home(config_dir, self._host.place)
            replace_file(str(self._file), msgspec.json.encode(list(self._homes)))
        return self._homes[config_dir]

    def usual_home(self) -> Home:
        return self.home(self._host.place.env.get(CONFIG_VARIABLE, ""))

    def homes(self) -> list[Home]:
        return list(dict.fromkeys([self.usual_home(), *self._homes.values()]))

    def running(self) -> list[tuple[Home, Holder]]:
        return [(home, holder) for home in self.homes() for holder in home.holders.running()]

    def holders_of(self, session_id: str) -> list[tuple[Home, Holder]]:
        """Claude lets several processes open one session. The one that a person last used comes first."""
        found = [
            (home, holder)
            for home in self.homes()
            for holder in home.holders.read_all()
            if holder.session_id == session_id and holder.is_running()
        ]
        return sorted(found, key=lambda pair: -(pair[1].prompted_at or pair[1].started_at))

    def stored(self, session_id: str) -> tuple[Home, Summary] | None:
        return next(((home, summary) for home in self.homes() if (summary := home.summary(session_id)).cwd), None)

    def transcript(self, session_id: str) -> Path | None:
        return next((Path(path) for home in self.homes() if (path := home.transcripts.find(session_id))), None)

    def session(self, session_id: str) -> Session | None:
        for home, holder in self.holders_of(session_id):
            return home.live_session(holder)
        stored = self.stored(session_id)
        return _closed_session(session_id, stored[1], folder_problem(stored[1].cwd)) if stored else None

    def live_sessions(self) -> dict[str, Session]:
        return {holder.session_id: home.live_session(holder) for home, holder in self.running()}

    def closed_sessions(self, homes: list[Home]) -> Findings:
        """Every session with a transcript, as if none were open. It reads a lot: call it in a thread."""
        sessions: dict[str, Session] = {}
        problems: list[str] = []
        problem_of = functools.cache(folder_problem)
        for home in reversed(homes):
            for session_id, summary in home.transcripts.scan(problems).items():
                sessions[session_id] = _closed_session(session_id, summary, problem_of(summary.cwd))
        return Findings(list(sessions.values()), tuple(problems))

    def caller(self, call: HostCall) -> Caller:
        """Read anew on every call: `/clear` changes the session and keeps the MCP server."""
        config_dir = call.env.get(CONFIG_VARIABLE, "")
        home = self.home(config_dir and os.path.join(call.cwd, config_dir))
        if (holder := home.holders.read(call.parent_pid)) and holder.is_running():
            return _caller(home, holder, "the record of the MCP server's parent process")
        running = self.running()
        for pid in lineage(call.parent_pid):
            for home, holder in running:
                if holder.pid == pid:
                    return _caller(home, holder, "the record of the MCP server's nearest Claude Code ancestor")
        for home, holder in running:
            if holder.inbox and holder.inbox == call.env.get("CLAUDE_CODE_MESSAGING_SOCKET"):
                return _caller(home, holder, "the record that names CLAUDE_CODE_MESSAGING_SOCKET")
        raise AxiOwlError(
            "this Claude Code process has no record in its sessions folder, so the calling session is unknown; "
            "update Claude Code (`claude update`) and restart the session"
        )


def _caller(home: Home, holder: Holder, source: str) -> Caller:
    typed_at = (holder.prompted_at or 0) / 1000
    spoke_at = typed_at or home.summary(holder.session_id, holder.cwd, thorough=False).prompted_at
    return Caller(home.live_session(holder), source, spoke_at)
