// All that the edge can ask of this window. `operations.py` describes the requests and their outcomes.
"use strict";

const { setTimeout: sleep } = require("node:timers/promises");
const person = require("./person.cjs");
const workbench = require("./workbench.cjs");

const { poll } = workbench;
const ANSWER_MS = 20_000;
const OPEN_MS = 3_000;
const PROOF_MS = 10_000;
const TITLE_MS = 1_000;
const SETTLE_MS = 10_000;
const REMEMBERED = 1_000;

const loadedAt = Date.now();
const submissions = new Map(); // message id -> the promise of its outcome
let lastJob = Promise.resolve();

/** Ends a job before anything was submitted. */
class Obstacle extends Error {}

function inTime(promise) {
  const late = sleep(ANSWER_MS, null, { ref: false }).then(() => Promise.reject(new Obstacle("unresponsive")));
  return Promise.race([promise, late]);
}

/** One job at a time, since a window has one current chat. A job that throws has submitted nothing. */
function inTurn(job) {
  lastJob = lastJob.then(job).catch((error) => {
    return error instanceof Obstacle ? { kind: error.message } : { kind: "broken", detail: error.message };
  });
  return lastJob;
}

/** An export names no session, so a chat is known by its requests or, if it has none, by its tab's title. */
function isTarget(requests, { request_ids: known, title }) {
  if (known.length) return Boolean(requests?.some(({ id }) => known.includes(id)));
  return requests?.length === 0 && workbench.activeTab()?.label === title;
}

/** The target's requests, if it is the current chat. */
async function readTarget(target) {
  const requests = await inTime(workbench.readChat());
  return isTarget(requests, target) ? requests : null;
}

/** Returns where the focus is, if it may be moved now. */
async function claimFocus() {
  const place = await inTime(person.placeOfFocus());
  if (person.isTyping()) throw new Obstacle("typing");
  if (person.mayTypeUnseen(place)) throw new Obstacle("working");
  return place;
}

function requireQuiet(target) {
  if (person.isTyping()) throw new Obstacle("typing");
  if (workbench.keepsDrafts || person.showsChatBoxes()) return;
  // Only the chat's file can tell of a draft then, and it lags.
  if (!person.isAway()) throw new Obstacle("present");
  if (target.may_have_draft) throw new Obstacle("draft");
}

async function requireFree(requests) {
  if (await inTime(workbench.isBusy(requests))) throw new Obstacle("busy");
  if (person.isEditing(requests)) throw new Obstacle("editing");
  if (!workbench.keepsDrafts && person.hasDraft()) throw new Obstacle("draft");
}

/** Calls `act` while the target is the current chat and is free. The focus moves only if it has to. */
async function inChat(target, mayOpen, act) {
  requireQuiet(target);
  const actIfFree = async (requests) => {
    await requireFree(requests);
    return act(requests);
  };
  // A tab's title says which chat is the current one only just after that tab was given the focus.
  const current = target.request_ids.length > 0 && (await readTarget(target));
  if (current) return actIfFree(current);
  if (!mayOpen) throw new Obstacle("not_current");
  const restore = workbench.noteLayout(await claimFocus());
  return person.asOurDoing(async () => {
    try {
      await inTime(workbench.openChat(target.session_id));
      const opened = await poll(() => readTarget(target), OPEN_MS);
      if (opened) return await actIfFree(opened);
      const isEmpty = (await inTime(workbench.readChat()))?.length === 0;
      throw new Obstacle(isEmpty && workbench.activeTab()?.label !== target.title ? "missing" : "unfocused");
    } finally {
      await inTime(restore()).catch(() => {});
    }
  });
}

/** Never throws, because the text may be in the chat whatever goes wrong. */
async function submitAndConfirm(target, text, before) {
  const isOurs = (request) => request.text.includes(text.trim()) && !before.some(({ id }) => id === request.id);
  const look = async () => {
    const requests = await inTime(workbench.readChat());
    const ours = requests?.findLast(isOurs);
    if (!ours) return null;
    if (isTarget(requests.slice(0, requests.indexOf(ours)), target)) return { kind: "entered", detail: ours.id };
    return before.length ? { kind: "strayed", detail: ours.id } : { kind: "unconfirmed" };
  };
  try {
    await inTime(workbench.submit(text));
    return (await poll(look, PROOF_MS)) ?? { kind: "unconfirmed" };
  } catch {
    return { kind: "unconfirmed" };
  }
}

/** `/rename` calls no model and leaves no request. The edge confirms it in the chat's file. */
async function giveTitle(title, before) {
  const command = `/rename ${title}`;
  await inTime(workbench.submit(command));
  await poll(() => workbench.activeTab()?.label === title, TITLE_MS);
  const added = (await inTime(workbench.readChat()))?.slice(before.length);
  if (added?.some(({ text }) => text === command)) throw new Error("it took /rename for a prompt");
  return { kind: "unconfirmed" };
}

/** A window learns its slash commands some seconds after its extensions start, and gives no sign of it. */
const slashCommandsAreKnown = () => sleep(Math.max(0, loadedAt + SETTLE_MS - Date.now()));

module.exports = {
  submit({ message_id: messageId, target, text, may_open: mayOpen }) {
    const outcome = inTurn(() => inChat(target, mayOpen, (before) => submitAndConfirm(target, text, before)));
    submissions.delete(messageId);
    submissions.set(messageId, outcome);
    if (submissions.size > REMEMBERED) submissions.delete(submissions.keys().next().value);
    return outcome;
  },

  recall({ message_id: messageId }) {
    return submissions.get(messageId) ?? { kind: submissions.size < REMEMBERED ? "never_asked" : "unconfirmed" };
  },

  look: ({ target }) => inTurn(async () => ({ kind: (await readTarget(target)) ? "current" : "not_current" })),

  async await_chance({ target, obstacle, may_open: mayOpen }, { signal }) {
    const tryOut = async () => {
      requireQuiet(target);
      const current = await readTarget(target);
      if (!current && !mayOpen) throw new Obstacle("not_current");
      await (current ? requireFree(current) : claimFocus());
      return { kind: "free" };
    };
    for (let took = 0; ; ) {
      await sleep(Math.max(250, 10 * took), null, { signal }); // a long chat is slow to export
      const began = Date.now();
      const outcome = await inTurn(tryOut);
      if (![obstacle, "not_current"].includes(outcome.kind)) return outcome;
      took = Date.now() - began;
    }
  },

  async retitle({ target, title }) {
    await slashCommandsAreKnown();
    return inTurn(() => inChat(target, true, (before) => giveTitle(title, before)));
  },

  async new_chat({ title }) {
    await slashCommandsAreKnown();
    return inTurn(async () => {
      await claimFocus();
      return person.asOurDoing(async () => {
        await inTime(workbench.openNewChat());
        const isEmpty = async () => (await inTime(workbench.readChat()))?.length === 0;
        if (!(await poll(isEmpty, OPEN_MS))) throw new Obstacle("missing");
        await requireFree([]);
        return giveTitle(title, []);
      });
    });
  },
};
