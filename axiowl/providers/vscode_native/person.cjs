// What the person at this window is doing, as far as an extension can see it.
"use strict";

const vscode = require("vscode");

const QUIET_MS = 3_000;
const CHAT_BOX = "chatSessionInput";
const FOCUS_TASK = "axiowl-focus";

let typedAt = 0;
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

const hasDraft = () => chatBoxes().some((box) => box.getText());

/** Editing an earlier request opens a box that begins as that request. A submit would then replace the request. */
function isEditing(requests) {
  const beginnings = chatBoxes().map((box) => boxBeginnings.get(box));
  return beginnings.some((box) => box && requests.some(({ text, timestamp }) => text === box.text && timestamp < box.at));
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
  if (!vscode.window.state.focused || !vscode.window.state.active || place === "chat") return false;
  const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
  const watched = [vscode.TabInputText, vscode.TabInputTextDiff, vscode.TabInputChat];
  return place !== "editors" || (Boolean(tab) && !watched.some((kind) => kind && tab.input instanceof kind));
}

module.exports = { watch, asOurDoing, isTyping, hasDraft, isEditing, placeOfFocus, mayTypeUnseen };
