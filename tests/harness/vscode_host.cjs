// Starts VS Code's agent host as the desktop does. It publishes its endpoint only inside Electron's utility
// process, which it tells by `parentPort`.
"use strict";

const { EventEmitter } = require("node:events");

process.parentPort = Object.assign(new EventEmitter(), { postMessage() {} });
process.argv[1] = process.env.AGENT_HOST_BOOTSTRAP;
import(process.argv[1]);
