// The commands of VS Code that the bridge uses. Those about chat act on the chat that last had the focus.
"use strict";

const crypto = require("node:crypto");
const fs = require("node:fs/promises");
const path = require("node:path");
const { setTimeout: sleep } = require("node:timers/promises");
const vscode = require("vscode");
const { setup } = require("./bridge.cjs");

const run = vscode.commands.executeCommand;
const [RUNNING, CANCELLED, NEEDS_INPUT] = [0, 2, 4];
const SWITCH_MS = 3_000;
const GROUPS = ["First", "Second", "Third", "Fourth", "Fifth", "Sixth", "Seventh", "Eighth"];
const REFOCUS = { chat: "workbench.panel.chat.view.copilot.focus", terminal: "workbench.action.terminal.focus" };

// Older releases clear the chat box on any submit.
const keepsDrafts = vscode.version.localeCompare("1.133", "en", { numeric: true }) >= 0;

async function poll(find, milliseconds) {
  const deadline = Date.now() + milliseconds;
  for (let pause = 5; ; pause = Math.min(pause * 2, 500)) {
    const found = await find();
    if (found || Date.now() > deadline) return found;
    await sleep(pause);
  }
}

/** The requests of the current chat, or null if no chat has had the focus. */
async function readChat() {
  const file = path.join(setup.root, "runtime", `vscode-chat-${crypto.randomUUID()}.json`);
  let exported;
  try {
    await run("workbench.action.chat.export", vscode.Uri.file(file));
    exported = await fs.readFile(file, "utf8");
  } catch (error) {
    if (error.code === "ENOENT") return null;
    throw error;
  } finally {
    await fs.rm(file, { force: true }); // it is the whole transcript
  }
  const { requests } = JSON.parse(exported);
  const isKnown = (request) => request.requestId && request.message && (request.modelState || !request.response);
  if (!requests?.every(isKnown)) {
    throw new Error(`VS Code ${vscode.version} exports chats in a form that AxiOwl does not know`);
  }
  return requests.map(({ requestId, message, timestamp, modelState }) => ({
    id: requestId,
    text: message.text,
    timestamp,
    state: modelState ?? {},
  }));
}

/** An unfinished turn is exported as cancelled at the moment of the export, so two exports differ. */
async function isBusy(requests) {
  const last = requests.at(-1);
  if (last?.state.value !== CANCELLED) return [RUNNING, NEEDS_INPUT].includes(last?.state.value);
  await sleep(2);
  const again = (await readChat())?.at(-1);
  return again?.id !== last.id || again.state.completedAt !== last.state.completedAt;
}

function submit(text) {
  const acceptInputOptions = { queue: "queued", preserveInput: true, preserveFocus: true };
  return run("workbench.action.chat.submit", { inputValue: text, acceptInputOptions });
}

/** An id that this window does not have opens an empty chat, with no error. */
function openChat(sessionId) {
  const address = `vscode-chat-session://local/${Buffer.from(sessionId).toString("base64url")}`;
  return run("vscode.open", vscode.Uri.parse(address), { preview: false });
}

/** The command replaces the active chat tab, so it is given an empty one to replace. */
async function openNewChat() {
  await openChat(crypto.randomUUID());
  await run("workbench.action.chat.openNewChatSessionInPlace.local", "editor");
}

const activeTab = () => vscode.window.tabGroups.activeTabGroup.activeTab;

const isChat = (tab) => Boolean(tab) && (!vscode.TabInputChat || tab.input instanceof vscode.TabInputChat);

/** Tab commands return before the tab has changed. The next job must not see a chat that is on its way out. */
async function switchTab(commands) {
  const firstRequest = async () => (await readChat())?.map(({ id }) => id).slice(0, 1).join() ?? null;
  const leaving = await firstRequest();
  await commands();
  await poll(async () => {
    const now = await firstRequest();
    return now !== leaving && (now !== null || !isChat(activeTab()));
  }, SWITCH_MS);
}

/** Notes the tabs and the focus as they are, and returns what puts them back after `openChat`. */
function noteLayout(placeOfFocus) {
  const { tabGroups } = vscode.window;
  const home = tabGroups.activeTabGroup.viewColumn;
  const before = tabGroups.all.map(({ viewColumn, tabs }) => ({
    viewColumn,
    count: tabs.length,
    active: tabs.findIndex((tab) => tab.isActive),
  }));
  return async () => {
    const group = tabGroups.activeTabGroup;
    const was = before.find(({ viewColumn }) => viewColumn === group.viewColumn) ?? { count: 0, active: -1 };
    if (!isChat(group.activeTab)) return; // the person has gone elsewhere meanwhile
    const isNew = group.tabs.length > was.count;
    if (isNew || group.tabs.indexOf(group.activeTab) !== was.active) {
      await switchTab(async () => {
        if (isNew) await tabGroups.close(group.activeTab);
        if (was.active >= 0) await run("workbench.action.openEditorAtIndex", was.active);
      });
    }
    const homeGroup = group.viewColumn !== home && GROUPS[home - 1];
    if (homeGroup) await run(`workbench.action.focus${homeGroup}EditorGroup`);
    if (REFOCUS[placeOfFocus]) await run(REFOCUS[placeOfFocus]);
  };
}

module.exports = { keepsDrafts, poll, readChat, isBusy, submit, openChat, openNewChat, activeTab, noteLayout };
