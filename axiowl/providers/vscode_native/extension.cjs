// AxiOwl's extension for VS Code: offers the MCP server to this window's chats, and is the edge's way in.
"use strict";

const path = require("node:path");
const vscode = require("vscode");
const { connect, setup } = require("./bridge.cjs");
const operations = require("./operations.cjs");
const person = require("./person.cjs");

const AUTO_APPROVE = "chat.tools.global.autoApprove";

function describeWindow({ globalStorageUri, storageUri }, startedAt) {
  // <data>/User/globalStorage/<extension>, or <data>/User/profiles/<profile>/globalStorage/<extension>
  const profile = path.resolve(globalStorageUri.fsPath, "../..");
  const user = path.basename(path.dirname(profile)) === "profiles" ? path.resolve(profile, "../..") : profile;
  // A second browser tab on one folder gets `<id>-1` for extensions, but has the chats of `<id>`.
  const workspace = storageUri && path.dirname(storageUri.fsPath).replace(/(?<=[0-9a-f])-\d{1,2}$/, "");
  const ofEmptyWindows = path.join(user, "globalStorage", "emptyWindowChatSessions");
  return {
    data: path.dirname(user),
    chats: workspace ? path.join(workspace, "chatSessions") : ofEmptyWindows,
    folders: (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath),
    program: `${vscode.env.appName} ${vscode.version}`,
    approves_everything: vscode.workspace.getConfiguration().get(AUTO_APPROVE) === true,
    started_at: startedAt,
  };
}

exports.activate = (context) => {
  const startedAt = Date.now() / 1000;
  const server = new vscode.McpStdioServerDefinition("axiowl", setup.executable, ["mcp-server"], setup.env);
  const describe = () => ({ details: describeWindow(context, startedAt) });
  const bridge = connect({ child: "vscode_native", describe, operations });
  context.subscriptions.push(
    ...person.watch(),
    vscode.lm.registerMcpServerDefinitionProvider("axiowl", { provideMcpServerDefinitions: () => [server] }),
    vscode.workspace.onDidChangeWorkspaceFolders(() => bridge.update()),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration(AUTO_APPROVE) && bridge.update()),
    { dispose: () => bridge.close() },
  );
};
