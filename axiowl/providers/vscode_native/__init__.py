"""VS Code's own chats ("Local" in its picker), in any build of VS Code."""

from pathlib import Path
from typing import NamedTuple

from axiowl.core.hosts import HostCall, Place
from axiowl.providers.spec import Provider, user_home
from axiowl.system.app_folders import server_data_folder, settings_folder


class Build(NamedTuple):
    title: str
    command: str
    folder: str  # of its user data


CODE_SERVER = Build("code-server", "code-server", "code-server")
BUILDS = (
    Build("Visual Studio Code", "code", "Code"),
    Build("Visual Studio Code - Insiders", "code-insiders", "Code - Insiders"),
    Build("VSCodium", "codium", "VSCodium"),
    Build("Code - OSS", "code-oss", "Code - OSS"),
    CODE_SERVER,
)
VARIABLES = ("VSCODE_PORTABLE", "VSCODE_APPDATA", "VSCODE_EXTENSIONS")


def data_folder(build: Build, place: Place) -> Path:
    env, home = place.env, user_home(place)
    if build is CODE_SERVER:
        return server_data_folder(home, env, build.folder)
    if portable := env.get("VSCODE_PORTABLE"):
        return Path(portable, "user-data")
    return Path(env.get("VSCODE_APPDATA") or settings_folder(home, env), build.folder)


def data_folders(place: Place) -> list[Path]:
    return list(dict.fromkeys(data_folder(build, place) for build in BUILDS))


def conversation_of(call: HostCall) -> str:
    """A native chat's id, or the whole address of a session of another kind."""
    conversation = call.meta.get("vscode.conversationId")
    return conversation if isinstance(conversation, str) else ""


PROVIDER = Provider(
    name="vscode_native",
    title="VS Code chat",
    edges={"vscode_native": "mcp_axiowl_axiowl_send_message"},
    homes=data_folders,
    hosts=lambda call: bool(conversation_of(call)),
    other_names=("vscode",),
    programs=tuple(build.command for build in BUILDS),
    variables=VARIABLES,
    verified="VS Code 1.139.1 (code-server), with a stand-in for Copilot Chat",
)
