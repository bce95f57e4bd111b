// AxiOwl's bridge client: connects a plugin or an extension to its provider's edge. See docs/bridges.md.
// It never starts the service, never throws into its host, and holds nothing that keeps the host alive.
"use strict";

const crypto = require("node:crypto");
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");

// `axiowl install` fills in {root, executable, env}.
const setup = {};

const PROTOCOL = 1;
const [CALL, ITEM, DONE, ERROR, CANCEL, TELL] = [0, 1, 2, 3, 4, 5];
const [LONG, COMMAND] = [2, 4];
const GREETING = Buffer.from(`\xff${"\0".repeat(8)}\x7f\x03\0${"NULL".padEnd(52, "\0")}`, "latin1");
const READY = Buffer.from("\x04\x1c\x05READY\x0bSocket-Type\0\0\0\x06DEALER", "latin1");
const NONCE_SIZE = 32;
const FRAME_BYTES = 8 * 2 ** 20 + 2 ** 16;
const HANDSHAKE_MS = 10_000;
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [20, 5_000];

function requireOwn(file) {
  if (process.geteuid && fs.statSync(file).uid !== process.geteuid()) {
    throw new Error(`${file} belongs to another user`);
  }
}

function readEndpoint(file) {
  requireOwn(path.dirname(file));
  requireOwn(file);
  const lines = fs.readFileSync(file, "utf8").matchAll(/^(\w+)=(.*)$/gm);
  return Object.fromEntries([...lines].map(([, key, value]) => [key, value]));
}

function dial(address) {
  if (!address.startsWith("ipc://")) {
    return net.connect({ host: "127.0.0.1", port: Number(address.split(":").pop()), noDelay: true });
  }
  const file = address.slice("ipc://".length);
  requireOwn(path.dirname(file));
  return net.connect({ path: file });
}

// Half of a surrogate pair is not text, and the other end would refuse the whole frame.
const wellFormed = (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);

/** One connection to a ZeroMQ ROUTER, with calls in both directions. */
class Link {
  #socket;
  #operations;
  #chunks = [];
  #size = 0;
  #wake = () => {};
  #lastId = 0;
  #asked = new Map();
  #answering = new Map();
  #failure;

  constructor(address, secret, operations = {}) {
    this.#operations = operations;
    this.#socket = dial(address);
    this.#socket.unref();
    this.#socket.on("data", (chunk) => {
      this.#chunks.push(chunk);
      this.#size += chunk.length;
      this.#wake();
    });
    this.#socket.on("error", (error) => this.close(error));
    this.#socket.on("close", () => this.close());
    this.opened = this.#shakeHands(address, secret);
    this.opened.then(() => this.#serve()).catch((error) => this.close(error));
  }

  ask(op, payload) {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.send(CALL, ++this.#lastId, op, payload);
      this.#asked.set(this.#lastId, { resolve, reject });
    });
  }

  send(kind, id, op, payload) {
    this.#write(JSON.stringify([kind, id, op, payload ?? null], wellFormed));
  }

  close(failure = new Error("the connection to AxiOwl closed")) {
    if (this.#failure) return;
    this.#failure = failure;
    this.#socket.destroy();
    this.#wake();
    for (const { reject } of this.#asked.values()) reject(failure);
    for (const controller of this.#answering.values()) controller.abort();
  }

  async #shakeHands(address, secret) {
    const timer = setTimeout(() => this.close(new Error("AxiOwl did not answer")), HANDSHAKE_MS);
    timer.unref();
    try {
      this.#socket.write(Buffer.concat([GREETING, READY]));
      await this.#read(GREETING.length);
      await this.#readFrame(); // its READY
      if (!address.startsWith("ipc://")) await this.#prove(address, secret);
    } finally {
      clearTimeout(timer);
    }
  }

  // Any user can open a loopback port, so both ends show that they hold the secret.
  async #prove(address, secret) {
    const proof = (role, nonce) => crypto.createHmac("sha256", secret).update(`${role} ${address} ${nonce}`).digest("hex");
    const nonce = crypto.randomBytes(NONCE_SIZE / 2).toString("hex");
    this.#write(nonce);
    const { body } = await this.#readFrame();
    if (!crypto.timingSafeEqual(body.subarray(NONCE_SIZE), Buffer.from(proof("service", nonce)))) {
      throw new Error(`what listens on ${address} is not this user's AxiOwl service`);
    }
    this.#write(proof("client", body.subarray(0, NONCE_SIZE).toString()));
  }

  async #serve() {
    for (;;) {
      const { flags, body } = await this.#readFrame();
      if (flags & COMMAND) continue;
      const [kind, id, op, payload] = JSON.parse(body.toString());
      if (kind === CALL) this.#answer(id, op, payload);
      else if (kind === CANCEL) this.#answering.get(id)?.abort();
      else if (kind === DONE || kind === ERROR) {
        const asked = this.#asked.get(id);
        this.#asked.delete(id);
        if (kind === DONE) asked?.resolve(payload);
        else asked?.reject(new Error(payload));
      }
    }
  }

  async #answer(id, op, payload) {
    if (!Object.hasOwn(this.#operations, op)) {
      this.send(ERROR, id, "bad_request", `this bridge does not know "${op}"; run \`axiowl install\`, then restart its program`);
      return;
    }
    const controller = new AbortController();
    this.#answering.set(id, controller);
    try {
      const emit = (item) => this.send(ITEM, id, "", item);
      this.send(DONE, id, "", await this.#operations[op](payload, { emit, signal: controller.signal }));
    } catch (error) {
      this.send(ERROR, id, "error", String(error?.message ?? error).slice(0, 1000));
    } finally {
      this.#answering.delete(id);
    }
  }

  #write(text) {
    if (this.#failure) return;
    const size = Buffer.byteLength(text);
    if (size > FRAME_BYTES) throw new Error(`a frame of ${size} bytes is over AxiOwl's limit`);
    const frame = Buffer.allocUnsafe(9 + size);
    frame[0] = LONG;
    frame.writeBigUInt64BE(BigInt(size), 1);
    frame.write(text, 9);
    this.#socket.write(frame);
  }

  async #readFrame() {
    const [flags] = await this.#read(1);
    const size = flags & LONG ? Number((await this.#read(8)).readBigUInt64BE()) : (await this.#read(1))[0];
    if (size > FRAME_BYTES) throw new Error(`a frame of ${size} bytes is over AxiOwl's limit`);
    return { flags, body: await this.#read(size) };
  }

  async #read(size) {
    while (this.#size < size) {
      if (this.#failure) throw this.#failure;
      await new Promise((resolve) => (this.#wake = resolve));
    }
    const all = this.#chunks.length === 1 ? this.#chunks[0] : Buffer.concat(this.#chunks);
    this.#chunks = size < all.length ? [all.subarray(size)] : [];
    this.#size -= size;
    return all.subarray(0, size);
  }
}

/** Calls `changed` when `file` may have appeared or been replaced. Its folders need not exist yet. */
function watchFor(file, changed) {
  const folder = path.dirname(file);
  try {
    const names = [null, path.basename(file), path.basename(folder)];
    const watcher = fs.watch(folder, { persistent: false }, (_, name) => names.includes(name ?? null) && changed());
    watcher.on("error", changed);
    if (fs.existsSync(file) && fs.statSync(file).isDirectory()) changed(); // made since the deeper watch failed
    return watcher;
  } catch (error) {
    return error.code === "ENOENT" && folder !== file && !fs.existsSync(folder) ? watchFor(folder, changed) : null;
  }
}

class Bridge {
  #child;
  #describe;
  #operations;
  #endpoint;
  #link;
  #isConnected = false;
  #isClosed = false;
  #wake = () => {};

  constructor({ child, describe = () => ({}), operations = {}, root = setup.root }) {
    this.#child = child;
    this.#describe = describe;
    this.#operations = operations;
    this.#endpoint = path.join(root ?? "", "runtime", "endpoint");
    if (root) this.#stayConnected().catch(() => {});
  }

  get isConnected() {
    return this.#isConnected;
  }

  /** Says something to the edge if it is there. Nothing is kept for later. */
  tell(op, payload) {
    try {
      if (this.#isConnected) this.#link.send(TELL, 0, op, payload);
    } catch {
      // An event is a hint, and never worth the host's attention.
    }
  }

  /** Calls the edge. Rejects if it is away. */
  ask(op, payload) {
    return this.#isConnected ? this.#link.ask(op, payload) : Promise.reject(new Error("AxiOwl is not running"));
  }

  /** Call this when what `describe` returns has changed. */
  update() {
    try {
      if (this.#isConnected) this.tell("update", this.#describe());
    } catch {
      // As in `tell`.
    }
  }

  close() {
    this.#isClosed = true;
    this.#link?.close();
    this.#wake();
  }

  async #stayConnected() {
    let pause = FIRST_PAUSE_MS;
    while (!this.#isClosed) {
      // Watch first, so that a service that starts during the try is not missed.
      const woken = new Promise((resolve) => (this.#wake = resolve));
      const watcher = watchFor(this.#endpoint, this.#wake);
      const began = Date.now();
      const isDown = await this.#connect().catch(() => false);
      pause = Date.now() - began > LONGEST_PAUSE_MS ? FIRST_PAUSE_MS : Math.min(pause * 2, LONGEST_PAUSE_MS);
      const timer = isDown && watcher ? undefined : setTimeout(this.#wake, pause);
      timer?.unref();
      if (isDown && watcher) pause = FIRST_PAUSE_MS;
      await woken;
      clearTimeout(timer);
      watcher?.close();
    }
  }

  /** Lasts as long as the connection to the edge. True means that no service runs. */
  async #connect() {
    let endpoint;
    try {
      endpoint = readEndpoint(this.#endpoint);
      await this.#open(endpoint.address, endpoint.secret);
    } catch (error) {
      return ["ENOENT", "ECONNREFUSED"].includes(error.code);
    }
    try {
      const address = await this.#link.ask("attach", { child: this.#child });
      this.#link.close();
      await this.#open(address, endpoint.secret, this.#operations);
      const hello = this.#link.ask("hello", { ...this.#describe(), protocol: PROTOCOL, pid: process.pid });
      this.#isConnected = true;
      await hello;
      return false;
    } finally {
      this.#isConnected = false;
      this.#link.close();
    }
  }

  #open(address, secret, operations) {
    if (this.#isClosed) throw new Error("the bridge is closed");
    this.#link = new Link(address, secret, operations);
    return this.#link.opened;
  }
}

module.exports = { connect: (options) => new Bridge(options), setup };
