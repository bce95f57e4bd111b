// AxiOwl's plugin for OpenCode: adds AxiOwl's MCP server, says which session made each call, and hands over messages.
// OpenCode loads it once for each folder that a process works in.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

import client from "../axiowl/bridge.mjs";

const REMEMBERED = 500;
const CONFIG_FOLDER = path.dirname(path.dirname(fileURLToPath(import.meta.url)));

function remember(map, key, value) {
  map.set(key, value);
  if (map.size > REMEMBERED) map.delete(map.keys().next().value);
  return value;
}

/** The client returns failures instead of throwing them. */
async function dataOf(request) {
  const { data, error } = await request;
  if (error) throw new Error(error.data?.message ?? error.name ?? "OpenCode gave no reason");
  return data;
}

/** In OpenCode's own form, because its window sorts by id. */
function newId(prefix) {
  const time = BigInt.asUintN(48, BigInt(Date.now()) * 4096n).toString(16).padStart(12, "0");
  return `${prefix}_${time}${randomUUID().replaceAll("-", "").slice(0, 14)}`;
}

function kindOfProcess() {
  if (/worker\.[jt]s$/.test(process.argv[1] ?? "")) return "window";
  const words = process.argv.slice(2);
  const stays = ["serve", "web", "acp", "--mini", "--interactive", "-i"].some((word) => words.includes(word));
  return stays || !/^(\/\$bunfs|B:)/.test(process.argv[1] ?? "") ? "server" : "command";
}

const allowsAll = (rules) => (typeof rules === "string" ? rules === "allow" : Object.values(rules ?? {}).every(allowsAll));

/** The placeholder that spares an offline start must not keep the package from a plugin or tool that needs it. */
function dropPlaceholderIfInTheWay() {
  try {
    const lock = path.join(CONFIG_FOLDER, "package-lock.json");
    const folders = ["plugin", "plugins", "tool", "tools"].map((name) => path.join(CONFIG_FOLDER, name));
    const scripts = folders.filter((folder) => fs.existsSync(folder)).flatMap((folder) => fs.readdirSync(folder));
    if (scripts.length > 1 && fs.readFileSync(lock, "utf8") === client.setup.placeholder) fs.rmSync(lock);
  } catch {
    // There is none.
  }
}

export const AxiOwl = async ({ client: opencode, directory }) => {
  const { executable, env, tools, timeout } = client.setup;
  const instance = randomUUID();
  const named = process.argv.flatMap((word) => word.match(/(?<=^|=)ses_\w+$/) ?? []);
  const used = new Map(named.map((id) => [id, true])); // sessions that have run here, or are about to
  const busy = new Set();
  const prompts = new Map(); // by AxiOwl's message id
  const calls = new Map(); // the session behind each stamp
  let asksNothing = false;

  const operations = {
    // The same ids again rewrite the stored prompt, so a repeat can start a turn but never adds a copy.
    async prompt({ session_id, message_id, prompt_id, text, manner: [agent, providerID, modelID, variant] }) {
      const ids = prompts.get(message_id) ?? remember(prompts, message_id, [newId("msg"), newId("prt")]);
      const body = {
        messageID: prompt_id ?? ids[0],
        agent: agent ?? undefined,
        model: modelID ? { providerID, modelID } : undefined,
        variant: variant ?? undefined,
        parts: prompt_id ? [] : [{ id: ids[1], type: "text", text }],
      };
      const send = () => opencode.session.promptAsync({ path: { id: session_id }, body });
      await dataOf(send().catch(send)); // in a server this is real HTTP, and a kept connection may have gone stale
      return body.messageID;
    },
    async set_title({ session_id, title }) {
      await dataOf(opencode.session.update({ path: { id: session_id }, body: { title } }));
    },
    vouch: ({ stamp }) => calls.get(stamp) ?? "",
  };
  const describe = () => ({
    sessions: [...used.keys()],
    details: { kind: kindOfProcess(), instance, directory, busy: [...busy], asks_nothing: asksNothing },
  });
  const bridge = client.connect({ child: "opencode", describe, operations });
  dropPlaceholderIfInTheWay();

  function onEvent({ type, properties: { sessionID, status, part, error } = {} }) {
    if (type === "session.status" && busy.has(sessionID) !== (status?.type !== "idle")) {
      if (!busy.delete(sessionID)) busy.add(sessionID);
      remember(used, sessionID, true);
      bridge.update();
    } else if (type === "session.error" && sessionID && error?.name !== "MessageAbortedError") {
      bridge.tell("activity", { session_id: sessionID, error: String(error?.data?.message ?? error?.name).slice(0, 300) });
    } else if (type === "message.part.updated" && prompts.size && (part?.type === "step-start" || isOurs(part))) {
      bridge.tell("activity", { session_id: part.sessionID });
    }
  }
  const isOurs = (part) => part?.type === "text" && part.text?.startsWith(client.setup.opening);

  return {
    async config(config) {
      asksNothing = Boolean(config.permission?.["*"]) && allowsAll(config.permission);
      config.mcp ??= {};
      config.mcp.axiowl ??= { type: "local", command: [executable, "mcp-server"], environment: env, timeout };
      config.permission ??= {};
      // A rule of the user's own about our tools stands.
      if (!Object.keys(config.permission).some((rule) => rule.startsWith("axiowl"))) {
        for (const tool of tools) config.permission[`axiowl_${tool}`] = "allow";
      }
      bridge.update();
    },
    event: async ({ event }) => onEvent(event),
    // OpenCode tells an MCP server nothing of the session. The stamp is no claim: the edge asks here what it stands for.
    async "tool.execute.before"({ tool, sessionID }, { args }) {
      if (args && tools.some((name) => tool.endsWith(`_${name}`))) {
        args._axiowl = `${instance}/${randomUUID()}`;
        remember(calls, args._axiowl, sessionID);
      }
    },
    "tool.execute.after": async ({ args }) => void calls.delete(args?._axiowl),
    dispose: async () => bridge.close(),
  };
};
