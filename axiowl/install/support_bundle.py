"""One zip of what someone who helps would ask for. It takes named files only, and never the store."""

import os
import platform
import re
import stat
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from axiowl import __version__
from axiowl.core.clock import timestamp
from axiowl.core.hosts import Place
from axiowl.install.executable import this_executable
from axiowl.store.logs import with_rotated
from axiowl.system.files import open_private
from axiowl.system.paths import Layout
from axiowl.transports.endpoint import Endpoint

_COMMANDS = {"doctor.json": ["doctor"], "inventory.json": ["doctor", "inventory"], "status.json": ["status"]}
_COMMAND_SECONDS = 180
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
_SHORTEST_SECRET = 8
_SECRET_SHAPES = (
    rb"://[^\s/\"]+@",  # the user and password in a URL
    rb"Bearer [\w.~+/=-]{8,}",
    rb"sk-(?<![A-Za-z0-9]sk-)[\w-]{16,}",
    rb"gh[opsur]_\w{16,}",
    rb"github_pat_\w{16,}",
)


class Redactor:
    """We log no secret ourselves, but an error that a provider printed may hold one."""

    def __init__(self, secrets: list[str], env: Mapping[str, str]) -> None:
        values = secrets + [value for name, value in env.items() if _SECRET_NAME.search(name)]
        values = sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)
        self._patterns = [*map(re.compile, (*(re.escape(os.fsencode(value)) for value in values), *_SECRET_SHAPES))]

    def __call__(self, text: bytes) -> bytes:
        for pattern in self._patterns:
            text = pattern.sub(lambda found: b"://[removed]@" if found[0][:3] == b"://" else b"[removed]", text)
        return text


def write_bundle(layout: Layout, folder: Path) -> tuple[Path, list[str]]:
    """Returns the zip and the names in it. A broken service is no obstacle: its errors are what is wanted."""
    path = folder / f"axiowl-support-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.zip"
    with open(path, "xb", opener=open_private) as file:
        try:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as bundle:
                _fill(bundle, layout)
        except BaseException:
            file.close()
            path.unlink()
            raise
    return path, bundle.namelist()


def _fill(bundle: zipfile.ZipFile, layout: Layout) -> None:
    reports = {name: _output_of(words) for name, words in _COMMANDS.items()}
    reports["about.txt"] = f"AxiOwl {__version__}\nPython {sys.version}\n{platform.platform()}\n".encode()
    reports["places.json"] = _places(layout)
    reports["runtime.txt"] = os.fsencode("".join(_listing(Path(layout.runtime))))
    secrets = []
    with suppress(OSError):
        secrets = [endpoint.secret] if (endpoint := Endpoint.read(layout)) else []
    redact = Redactor(secrets, os.environ)
    for name, content in reports.items():
        bundle.writestr(name, redact(content))
    logs = (layout.delivery_log, layout.events_log, layout.create_log, layout.service_log)
    files = [*map(Path, (layout.config, layout.agents_view, layout.nodes_view))]
    for path in files + [each for log in logs for each in with_rotated(log)]:
        name = path.relative_to(layout.root).as_posix()
        with suppress(FileNotFoundError, PermissionError), path.open("rb") as source:
            entry = zipfile.ZipInfo(name, time.localtime()[:6])
            entry.compress_type = zipfile.ZIP_DEFLATED
            with bundle.open(entry, "w", force_zip64=True) as copy:
                while lines := source.readlines(2**20):
                    copy.write(redact(b"".join(lines)))


def _output_of(words: list[str]) -> bytes:
    command = [this_executable(), *words, "--json"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_COMMAND_SECONDS)
    except subprocess.TimeoutExpired:
        return msgspec.json.encode({"error": f"no answer in {_COMMAND_SECONDS} s"})
    return done.stdout or msgspec.json.encode({"error": done.stderr.decode(errors="replace")})


def _places(layout: Layout) -> bytes:
    """Without the variables' values: a proxy's address may hold a password."""
    try:
        places = msgspec.json.decode(Path(layout.places).read_bytes(), type=dict[str, Place])
    except (OSError, ValueError) as error:
        return msgspec.json.encode({"error": str(error)})
    shown = {name: {"program": place.program, "variables": sorted(place.env)} for name, place in places.items()}
    return msgspec.json.format(msgspec.json.encode(shown))


def _listing(folder: Path) -> Iterator[str]:
    for path in sorted(folder.rglob("*")):
        with suppress(FileNotFoundError):
            status = path.lstat()
            facts = f"{stat.filemode(status.st_mode)} {status.st_size:>9} {timestamp(status.st_mtime)}"
            yield f"{facts} {path.relative_to(folder)}\n"
