// AxiOwl's plugin for OpenCode's window: says which session is on the screen, which nothing else records.
import { createEffect, createRoot } from "solid-js";

import client from "./bridge.mjs";

const AUTO_FLAGS = ["--auto", "--yolo", "--dangerously-skip-permissions"];

async function tui(api) {
  let shown;
  const details = { kind: "screen", asks_nothing: AUTO_FLAGS.some((flag) => process.argv.includes(flag)) };
  const bridge = client.connect({ child: "opencode", describe: () => ({ sessions: shown ? [shown] : [], details }) });
  api.lifecycle.onDispose(() => bridge.close());
  createRoot((dispose) => {
    api.lifecycle.onDispose(dispose);
    createEffect(() => {
      const route = api.route.current;
      shown = route.name === "session" ? route.params.sessionID : undefined;
      bridge.update();
    });
  });
}

export default { id: "axiowl", tui };
