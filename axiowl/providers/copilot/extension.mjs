// AxiOwl's extension for Copilot CLI: one process a session, which hands messages to that session.
// It registers no tool and no hook, and prints nothing: standard output is Copilot's channel.
import { joinSession } from "@github/copilot-sdk/extension";

import client from "./bridge.cjs";

const FIRST_LOOK_MS = 100; // an idle session has taken the message by then
const LONGEST_WAIT_MS = 2000;
const ABSENT_FOR_MS = 500; // a message is nowhere for a moment between the queue and its turn
const REMEMBERED = 500;

const session = await joinSession({});
const handed = new Map(); // by marker; outlives a connection, so that a restarted edge can ask
const sleepers = new Set();
let permissionMode = "";

function wakeAll() {
  for (const wake of sleepers) wake();
}

function nextEvent(milliseconds, isWorthWaking = () => true) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      sleepers.delete(wake);
      resolve();
    };
    const wake = () => isWorthWaking() && end();
    const timer = setTimeout(end, milliseconds);
    sleepers.add(wake);
  });
}

function remember(marker) {
  const entry = { isSeen: false, refusal: "" };
  handed.delete(marker);
  handed.set(marker, entry);
  if (handed.size > REMEMBERED) handed.delete(handed.keys().next().value);
  return entry;
}

const isWorking = async () => (await session.rpc.metadata.isProcessing()).processing;

/** Ends when the message has entered a turn, or when Copilot is idle and no longer has it. */
async function follow({ marker, message_id }, { emit, signal }) {
  const entry = handed.get(marker) ?? remember(marker);
  await entry.sending;
  if (!entry.isSeen) await nextEvent(FIRST_LOOK_MS, () => entry.isSeen);
  let wasQueued = false;
  let absentSince;
  while (!entry.isSeen && !signal.aborted) {
    const isQueued = JSON.stringify(await session.rpc.queue.pendingItems()).includes(message_id);
    if (isQueued && !wasQueued) emit("queued");
    wasQueued ||= isQueued;
    absentSince = isQueued || (await isWorking()) ? undefined : (absentSince ?? performance.now());
    if (entry.isSeen || performance.now() - absentSince >= ABSENT_FOR_MS) break;
    await nextEvent(absentSince ? ABSENT_FOR_MS : LONGEST_WAIT_MS);
  }
  return { is_seen: entry.isSeen, refusal: entry.refusal };
}

function deliver(request, call) {
  const entry = remember(request.marker);
  // With a `source`, Copilot would hide the message from the person at the terminal.
  entry.sending = session.send({ prompt: request.text, mode: "immediate" }).catch((error) => {
    entry.refusal = error.message;
  });
  return follow(request, call);
}

const bridge = client.connect({
  child: "copilot",
  describe: () => ({ sessions: [session.sessionId], details: { permission_mode: permissionMode } }),
  operations: { deliver, follow, is_working: isWorking, set_name: ({ name }) => session.rpc.name.set({ name }) },
});

async function readPermissionMode() {
  try {
    permissionMode = (await session.rpc.permissions.getMode()).mode;
  } catch {
    permissionMode = "";
  }
  bridge.update();
}

session.on("user.message", ({ data }) => {
  for (const [marker, entry] of handed) entry.isSeen ||= Boolean(data.content?.includes(marker));
  wakeAll();
});
session.on("session.idle", wakeAll);
session.on("pending_messages.modified", wakeAll);
session.on("session.permissions_changed", readPermissionMode);
await readPermissionMode();
