"""Carrying out one provider's wants on disk."""

import os
import stat
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from axiowl.install.ledger import FileRecord, Ledger, one_at_a_time
from axiowl.install.plan import Change, Plan, plan_file
from axiowl.install.recognise import names_us
from axiowl.providers.installer import OwnFile, Want
from axiowl.system.files import move_over, remove_file, replace_file
from axiowl.system.paths import Layout

_ATTEMPTS = 20
_PAUSE_SECONDS = 0.02


class Outcome(NamedTuple):
    changes: list[Change]
    errors: list[str]


def apply(
    layout: Layout,
    owner: str,
    wants: Sequence[Want],
    *,
    removing: bool = False,
    dry_run: bool = False,
    then: Callable[[Outcome], None] = lambda _: None,
) -> Outcome:
    """Make the files hold these wants and none of the owner's earlier ones. A file that fails stops no other.

    `then` runs before the folders that we made are removed, since it may empty them.
    """
    with nullcontext() if dry_run else one_at_a_time(layout):
        run = _Run(layout, owner, removing, dry_run)
        try:
            outcome = run.apply(wants)
            then(outcome)
        finally:
            if not dry_run:
                run.remove_empty_folders([want.path.parent for want in wants if isinstance(want, OwnFile)])
                run.ledger.write(layout)
    return outcome


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


class _Run:
    def __init__(self, layout: Layout, owner: str, removing: bool, dry_run: bool) -> None:
        self.layout, self.owner, self.removing, self.dry_run = layout, owner, removing, dry_run
        self.ledger = Ledger.read(layout)

    def apply(self, wants: Sequence[Want]) -> Outcome:
        outcome = Outcome([], [])
        for path in dict.fromkeys([*(want.path for want in wants), *self.ledger.paths_of(self.owner)]):
            try:
                outcome.changes.extend(self._apply_to(path, [want for want in wants if want.path == path]))
            except (OSError, ValueError, RecursionError) as error:
                cause = error.strerror if isinstance(error, OSError) and error.strerror else error
                if isinstance(error, UnicodeDecodeError):
                    cause = "it is not saved as UTF-8"
                again = "uninstall" if self.removing else "install"
                outcome.errors.append(f"left {path} untouched: {cause}; mend that and run `axiowl {again}` again")
        return outcome

    def _apply_to(self, path: Path, wants: list[Want]) -> list[Change]:
        real = Path(os.path.realpath(path))  # writing there keeps a symbolic link a link
        record = self.ledger.files.get(str(path), FileRecord())
        if record.made_as != str(real):
            record.made_as = ""
        for _ in range(_ATTEMPTS):
            content = _read(real)
            try:
                plan = plan_file(path, content, record, self.owner, wants, removing=self.removing)
            except ValueError:
                time.sleep(_PAUSE_SECONDS)
                if _read(real) == content:
                    raise
                continue  # it was half written
            if self.dry_run or self._commit(path, real, content, plan, record):
                return plan.changes
            time.sleep(_PAUSE_SECONDS)
        raise ValueError("another program keeps writing it")

    def _commit(self, path: Path, real: Path, content: bytes | None, plan: Plan, old_record: FileRecord) -> bool:
        if plan.content == content:
            self._list(path, plan.record)
            return True
        if content is None:
            plan.record.made_as = str(real)
            self._make_folder(real.parent)
        elif not os.access(real, os.W_OK):
            raise ValueError("it is read-only")
        self._list(path, plan.record)
        is_written = False
        try:
            if not self.removing:
                self.ledger.write(self.layout)  # first, so that no crash can lose a value that we replace
            is_written = _swap(real, content, plan.content)
        finally:
            if not is_written:
                self._list(path, old_record)
        return is_written

    def _list(self, path: Path, record: FileRecord) -> None:
        if record.entries:
            self.ledger.files[str(path)] = record
        else:
            self.ledger.files.pop(str(path), None)

    def _make_folder(self, folder: Path) -> None:
        if not folder.exists():
            self._make_folder(folder.parent)
            folder.mkdir(0o700, exist_ok=True)
            self.ledger.made_folders.append(str(folder))

    def remove_empty_folders(self, of_own_files: list[Path]) -> None:
        named_ours = [str(folder) for folder in of_own_files if names_us(folder.name)]
        for folder in sorted({*self.ledger.made_folders, *named_ours}, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)
        # One that no longer holds anything of ours has become the provider's.
        ours = {str(folder) for path in self.ledger.files for folder in Path(os.path.realpath(path)).parents}
        self.ledger.made_folders = sorted(ours.intersection(self.ledger.made_folders))


def _swap(path: Path, expected: bytes | None, content: bytes | None) -> bool:
    """Replace the file in one step, unless someone has written it since it was read."""
    draft = f"{path}.axiowl-{os.getpid()}"
    try:
        if content is not None:
            mode = 0o600 if expected is None else stat.S_IMODE(path.stat().st_mode)
            replace_file(draft, content, mode=mode, durable=True)
        if _read(path) != expected:
            return False
        if content is None:
            path.unlink()
        else:
            move_over(draft, str(path))
        return True
    finally:
        remove_file(draft)
