"""Where desktop applications keep a user's settings and their own programs."""

import sys
from collections.abc import Mapping
from pathlib import Path


def settings_folder(home: Path, env: Mapping[str, str]) -> Path:
    """Electron's `appData`, for a user with this environment."""
    if sys.platform == "win32":
        return Path(env.get("APPDATA") or home / "AppData/Roaming")
    if sys.platform == "darwin":
        return home / "Library/Application Support"
    return Path(env.get("XDG_CONFIG_HOME") or home / ".config")


def server_data_folder(home: Path, env: Mapping[str, str], name: str) -> Path:
    """The data folder of a Node program that follows XDG wherever it can."""
    if sys.platform == "win32":
        return Path(env.get("LOCALAPPDATA") or home / "AppData/Local", name, "Data")
    return Path(env.get("XDG_DATA_HOME") or home / ".local/share", name)


def bundled_command_folders(home: Path, application: str) -> list[Path]:
    """Where an Electron application has commands that its installer does not put on PATH."""
    roots = (Path("/Applications"), home / "Applications") if sys.platform == "darwin" else ()
    return [root / f"{application}.app/Contents/Resources/app/bin" for root in roots]
