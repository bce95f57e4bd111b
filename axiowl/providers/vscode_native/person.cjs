// What the person at this window is doing, as far as an extension can see it.
"use strict";

const vscode = require("vscode");

const QUIET_MS = 3_000;
const SAVE_MS = 25_000; // with the 40 s before a window counts as inactive, the minute between two saves
const CHAT_BOX = "chatSessionInput";
const FOCUS_TASK = "axiowl-focus";

let typedAt = 0;
let stateChangedAt = Date.now();
let isOurDoing = false;
let wasAskedForTasks = false;
const boxBeginnings = new WeakMap(); // a chat box -> {at, text} of what it was first filled with

function watch() {
  const noteTyping = () => {
    if (!isOurDoing) typedAt = Date.now();
  };
  return [
    vscode.workspace.onDidOpenTextDocument((document) => {
      if (document.uri.scheme === CHAT_BOX) boxBeginnings.set(document, { at: Date.now(), text: document.getText() });
    }),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (!contentChanges.some(({ text, rangeLength }) => text || rangeLength)) return;
      const beginning = boxBeginnings.get(document);
      if (beginning) beginning.text ||= document.getText();
      if (document.uri.scheme === CHAT_BOX || document === vscode.window.activeTextEditor?.document) noteTyping();
    }),
    vscode.window.onDidChangeTextEditorSelection(({ kind }) => kind && noteTyping()),
    vscode.window.onDidChangeWindowState(() => (stateChangedAt = Date.now())),
    vscode.tasks.registerTaskProvider(FOCUS_TASK, {
      provideTasks: () => void (wasAskedForTasks = true),
      resolveTask: () => undefined,
    }),
  ];
}

/** Opening a chat fills its box with the saved draft, which is not typing. */
async function asOurDoing(action) {
  isOurDoing = true;
  try {
    return await action();
  } finally {
    isOurDoing = false;
  }
}

const isTyping = () => vscode.window.state.focused && Date.now() - typedAt < QUIET_MS;

const chatBoxes = () => vscode.workspace.textDocuments.filter(({ uri }) => uri.scheme === CHAT_BOX);

/** Older releases show extensions no chat box. */
const showsChatBoxes = () => chatBoxes().length > 0;

const hasDraft = () => chatBoxes().some((box) => box.getText());

/** For so long that VS Code has saved whatever they typed. It also saves when it loses the focus. */
function isAway() {
  const { focused, active } = vscode.window.state;
  return Date.now() - stateChangedAt > (focused ? SAVE_MS : QUIET_MS) && !(focused && active);
}

/** Editing an earlier request opens a box that begins as that request. A submit would then replace the request. */
function isEditing(requests) {
  const beginnings = chatBoxes().map((box) => boxBeginnings.get(box));
  const began = (request, box) => request.text === box?.text && request.timestamp < box.at;
  return beginnings.some((box) => requests.some((request) => began(request, box)));
}

/**
 * "editors", "chat", "terminal" or "elsewhere". No API tells, but VS Code consults a task provider only while
 * the `when` clause of its task type holds, and ours (package.json) is about the focus.
 */
async function placeOfFocus() {
  const ask = (place) => vscode.commands.executeCommand("setContext", "axiowl.asking", place);
  try {
    for (const place of ["terminal", "chat", "editors"]) {
      wasAskedForTasks = false;
      await ask(place);
      await vscode.tasks.fetchTasks({ type: FOCUS_TASK });
      if (wasAskedForTasks) return place;
    }
    return "elsewhere";
  } finally {
    await ask(undefined);
  }
}

/** Keys pressed in a terminal, a web view or a picker reach no extension: only a long pause rules them out. */
function mayTypeUnseen(place) {
  if (!vscode.window.state.focused || !vscode.window.state.active) return false;
  if (place === "chat") return !showsChatBoxes();
  const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
  const watched = [vscode.TabInputText, vscode.TabInputTextDiff, showsChatBoxes() && vscode.TabInputChat];
  return place !== "editors" || (Boolean(tab) && !watched.some((kind) => kind && tab.input instanceof kind));
}

module.exports = {
  watch,
  asOurDoing,
  isTyping,
  showsChatBoxes,
  hasDraft,
  isAway,
  isEditing,
  placeOfFocus,
  mayTypeUnseen,
};
