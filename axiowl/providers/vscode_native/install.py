"""Packs the bridge extension as a .vsix, and has each build of VS Code on this machine install it."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import zipfile
from functools import cached_property
from pathlib import Path

from axiowl import __version__
from axiowl.core.errors import AxiOwlError
from axiowl.core.hosts import Check
from axiowl.core.text import one_line
from axiowl.providers.bridge import bridge_files
from axiowl.providers.installer import Installer, OwnFile, Want
from axiowl.providers.spec import user_home
from axiowl.providers.vscode_native import BUILDS, Build, data_folder
from axiowl.system.app_folders import bundled_command_folders
from axiowl.system.processes import runnable

EXTENSION_ID = "axiowl.bridge"
_HERE = Path(__file__).parent
_COMMAND_SECONDS = 120
_APPROVAL = (
    "VS Code asks before a chat uses AxiOwl; choose Always Allow Tools from axiowl there for unattended replies."
)


class NativeInstaller(Installer):
    @property
    def package(self) -> Path:
        return Path(self.setup.layout.root, "vscode", "axiowl-bridge.vsix")

    def wants(self) -> list[Want]:
        manifest = json.dumps(json.loads(self._files["package.json"]) | {"version": self._version}, indent=2)
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as packed:
            for name, content in (self._files | {"package.json": manifest.encode()}).items():
                packed.writestr(zipfile.ZipInfo(f"extension/{name}"), content)  # undated, so that it repeats
        return [OwnFile(self.package, archive.getvalue())]

    def after_install(self, changed: bool) -> list[str]:
        notes = [f"`{each.command}` is not on PATH: {self._by_hand(each)}" for each in self._builds_without_command()]
        if not notes and not self._commands:
            notes.append(f"VS Code was not found; to add it later, run `axiowl install vscode`, or open {self.package}")
        failures = []
        for build in self._commands:
            try:
                if self._installed_version(build) != self._version:
                    self._run(build, "--install-extension", str(self.package), "--force")
                    notes.append(f"{build.title}: installed the extension {EXTENSION_ID}")
            except AxiOwlError as error:
                failures.append(f"{error}; {self._by_hand(build)}")
        if failures:
            raise AxiOwlError("; ".join(failures))
        return [*notes, _APPROVAL] if changed else notes

    def after_uninstall(self, changed: bool) -> list[str]:
        notes = [
            f"{build.title}: uninstall the extension AxiOwl there"
            for build in self._builds_without_command()
            if changed
        ]
        failures = []
        for build in self._commands:
            try:
                if self._installed_version(build):
                    self._run(build, "--uninstall-extension", EXTENSION_ID)
                    notes.append(f"{build.title}: uninstalled the extension {EXTENSION_ID}")
            except AxiOwlError as error:
                failures.append(f"{error}; uninstall the extension AxiOwl there")
        if failures:
            raise AxiOwlError("; ".join(failures))
        return notes

    def restart_reason(self) -> str | None:
        return "its window runs the earlier extension until Developer: Reload Window"

    def checks(self) -> list[Check]:
        checks = []
        for build in self._commands:
            name = f"extension in {build.title}"
            try:
                version = self._installed_version(build)
            except AxiOwlError as error:
                checks.append(Check(name, False, str(error), f"{build.command} --list-extensions"))
                continue
            is_current = version == self._version
            detail = "installed" if is_current else "out of date" if version else "not installed"
            checks.append(Check(name, is_current, detail, "" if is_current else "axiowl install vscode"))
        return checks

    @cached_property
    def _files(self) -> dict[str, bytes]:
        sources = sorted([*_HERE.glob("*.cjs"), _HERE / "package.json"])
        return {file.path.name: file.content for file in bridge_files(self.setup, Path(), *sources)}

    @cached_property
    def _version(self) -> str:
        """VS Code replaces an extension only by another version, so any change of content makes one."""
        digest = hashlib.sha256(b"\0".join(self._files.values())).hexdigest()
        return f"{'.'.join(__version__.split('.')[:3])}-h{digest[:12]}"

    @cached_property
    def _commands(self) -> dict[Build, str]:
        place = self.setup.place
        found = {}
        for build in BUILDS:
            folders = [place.env.get("PATH", os.defpath), *bundled_command_folders(user_home(place), build.title)]
            if command := shutil.which(build.command, path=os.pathsep.join(map(str, folders))):
                found[build] = command
        return found

    def _builds_without_command(self) -> list[Build]:
        reached = {data_folder(build, self.setup.place) for build in self._commands}
        folders = {data_folder(build, self.setup.place): build for build in reversed(BUILDS)}
        return [build for folder, build in folders.items() if folder not in reached and folder.is_dir()]

    def _by_hand(self, build: Build) -> str:
        return f"in {build.title}, run Extensions: Install from VSIX and choose {self.package}"

    def _installed_version(self, build: Build) -> str | None:
        listed = (line.strip().partition("@") for line in self._run(build, "--list-extensions", "--show-versions"))
        return next((version for name, _, version in listed if name == EXTENSION_ID), None)

    def _run(self, build: Build, *arguments: str) -> list[str]:
        shown = f"`{build.command} {arguments[0]}`"
        try:
            done = subprocess.run(
                runnable([self._commands[build], *arguments], self.setup.place.env),
                env=self.setup.place.env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_COMMAND_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise AxiOwlError(f"{shown} did not run: {error}") from None
        if done.returncode:
            raise AxiOwlError(f"{shown} failed: {one_line(done.stderr or done.stdout)[-300:]}")
        return done.stdout.splitlines()


INSTALLER = NativeInstaller
