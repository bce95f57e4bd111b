"""Copilot sessions in VS Code's agent host: a process of the editor that runs the Copilot CLI runtime."""

from axiowl.providers.copilot import SESSION_VARIABLE
from axiowl.providers.spec import Provider
from axiowl.providers.vscode_native import VARIABLES, conversation_of, data_folders

EDGE_NAME = "vscode_copilot_backed"
HOST_FOLDER = "agent-host"
SESSIONS_FOLDER = "agentSessionData"
# A tool that the window lends to such a session is called with this before the session's id.
EDITOR_SCHEME = "agent-host-copilotcli:/"

PROVIDER = Provider(
    name="vscode_copilot",
    title="VS Code agent host",
    edges={EDGE_NAME: "axiowl-axiowl_send_message"},
    homes=lambda place: [data / name for data in data_folders(place) for name in (HOST_FOLDER, SESSIONS_FOLDER)],
    hosts=lambda call: call.client_name == "copilot-cli" or conversation_of(call).startswith(EDITOR_SCHEME),
    other_names=("vscode",),
    variables=(*VARIABLES, "COPILOT_HOME"),
    session_variables=(SESSION_VARIABLE,),
    verified="the agent host of VS Code 1.139.1, with no window",
)
