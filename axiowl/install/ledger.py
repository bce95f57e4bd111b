"""What `install` did, so that it can be undone."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct

from axiowl.core.errors import AxiOwlError
from axiowl.install.document import Keys, Splice
from axiowl.system.files import make_private_folder, remove_file, replace_file
from axiowl.system.locks import try_lock
from axiowl.system.paths import Layout

_LOCK_SECONDS = 60


class Entry(Struct, omit_defaults=True):
    kind: Literal["file", "value", "item"]
    keys: Keys
    value: Any  # of a file, its digest
    owners: list[str]  # the providers that want it
    old: Any = UNSET  # the user's own value, which this one replaced


class FileRecord(Struct, omit_defaults=True):
    entries: list[Entry] = []
    made_as: str = ""  # the real path, if we made the file
    made_containers: list[Keys] = []
    # While the file still has this digest, `undo` leads back to the bytes that the user last saved.
    digest: str = ""
    undo: list[Splice] = []

    def is_owned_by(self, owner: str) -> bool:
        return any(owner in entry.owners for entry in self.entries)


class Ledger(Struct):
    files: dict[str, FileRecord] = {}
    made_folders: list[str] = []

    @classmethod
    def read(cls, layout: Layout) -> "Ledger":
        path = _path(layout)
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except FileNotFoundError:
            return cls()
        except ValueError as error:
            raise AxiOwlError(
                f"{path} is damaged ({error}); delete it and try again: AxiOwl recognises its own entries without it"
            ) from None

    def write(self, layout: Layout) -> None:
        if self.files or self.made_folders:
            replace_file(str(_path(layout)), msgspec.json.format(msgspec.json.encode(self)), durable=True)
        else:
            remove_file(str(_path(layout)))

    def paths_of(self, owner: str) -> list[Path]:
        return [Path(path) for path, record in self.files.items() if record.is_owned_by(owner)]


def _path(layout: Layout) -> Path:
    return Path(layout.root, "installed.json")


@contextmanager
def one_at_a_time(layout: Layout) -> Iterator[None]:
    make_private_folder(layout.root)
    deadline = time.monotonic() + _LOCK_SECONDS
    while (lock := try_lock(os.path.join(layout.root, "install.lock"))) is None:
        if time.monotonic() > deadline:
            raise AxiOwlError("another `axiowl install` or `uninstall` is running; try again when it has ended")
        time.sleep(0.05)
    try:
        yield
    finally:
        os.close(lock)
