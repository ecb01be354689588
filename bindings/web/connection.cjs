// The caller's side of the worker. Requests are answered one at a time, in order.
"use strict";

/** @typedef {{compiled: WebAssembly.Module, cpus: number, sharesMemory: boolean}} Start */
/** The worker keeps what the call makes under `keys`.
 * @typedef {{name: string, args: unknown[], keys: number[], stoppable: boolean}} Request */
/** @typedef {{value?: any, error?: {name: string, message: string}, memoryInUse: number}} Reply */
/** `setBusy` says whether the worker should keep the process alive.
 * @typedef {{post(message: Start | Request, transfer: ArrayBuffer[]): void, terminate(): void,
 *   setBusy?(busy: boolean): void}} Port */
/** @typedef {{makes?: Remote[], transfer?: ArrayBufferLike[], ticket?: object}} Extras */

/** Stands for a value in the worker, which lets go of it once this is collected. A message carries
 * only the key. */
class Remote {
  #connection;

  /** @param {Connection} connection @param {number} key */
  constructor(connection, key) {
    this.#connection = connection;
    this.remoteKey = key;
  }

  get connection() {
    return this.#connection;
  }
}

/** A load may be cancelled while it waits for its file, or for the worker. @type {WeakSet<object>} */
const cancelledTickets = new WeakSet();

class Connection {
  memoryInUse = 0;
  /** Why the worker is gone, once it is. @type {Error | undefined} */
  failure;
  /** Gives that reason's message. @type {Promise<string>} */
  failed;
  /** @type {(message: string) => void} */
  #announce = () => {};
  #port;
  #lastKey = 0;
  /** @type {{resolve(value: any): void, reject(error: unknown): void, ticket?: object}[]} */
  #unanswered = [];
  /** Calls that can still be cancelled, because they have not been sent.
   * @type {Map<object, () => void>} */
  #waiting = new Map();
  /** Only this side writes it, and only one call that watches it is ever unanswered.
   * @type {Int32Array | undefined} */
  #stop;
  #collected = new FinalizationRegistry((/** @type {number} */ key) => this.tell("forget", [key]));

  /** @param {(receive: (reply: Reply) => void, fail: (reason: string) => void) => Port} open */
  constructor(open) {
    this.failed = new Promise((resolve) => (this.#announce = resolve));
    this.#port = open(this.#receive, this.fail);
  }

  /** Comes before any call. @param {Start} start */
  async start(start) {
    this.#port.post(start, []);
    if (start.sharesMemory) this.#stop = await this.ask("shareStop", []);
  }

  /** A handle for something that a call is about to make. */
  remote() {
    const remote = new Remote(this, ++this.#lastKey);
    this.#collected.register(remote, remote.remoteKey);
    return remote;
  }

  /** Has the worker let go of a value now. @param {Remote} remote */
  forget(remote) {
    this.tell("forget", [remote.remoteKey]);
  }

  /** Without a ticket, the arguments are copied before this returns.
   * @param {string} name @param {unknown[]} args @param {Extras} extras @returns {Promise<any>} */
  ask(name, args, { makes = [], transfer = [], ticket } = {}) {
    return new Promise((resolve, reject) => {
      const send = () => {
        if (ticket && cancelledTickets.has(ticket)) {
          return reject(new DOMException("the call was cancelled", "AbortError"));
        }
        if (this.failure) return reject(this.failure);
        const stop = ticket && this.#stop;
        if (stop) Atomics.store(stop, 0, 0);
        const keys = makes.map((remote) => remote.remoteKey);
        const request = { name, args, keys, stoppable: Boolean(stop) };
        try {
          this.#port.post(request, /** @type {ArrayBuffer[]} */ (transfer));
        } catch (error) {
          return reject(error);
        }
        if (this.#unanswered.push({ resolve, reject, ticket }) === 1) this.#port.setBusy?.(true);
      };
      if (ticket && this.#unanswered.length > 0) this.#waiting.set(ticket, send);
      else send();
    });
  }

  /** For a call that nobody waits for. If it fails, so does each call that needs what it `makes`.
   * @param {string} name @param {unknown[]} args @param {Extras} [extras] */
  tell(name, args, extras) {
    this.ask(name, args, extras).catch(() => {});
  }

  /** `ticket` is among `cancelledTickets`. @param {object} ticket */
  cancel(ticket) {
    const stop = this.#unanswered.some((call) => call.ticket === ticket) && this.#stop;
    if (stop) Atomics.store(stop, 0, 1);
    this.#waiting.get(ticket)?.();
    this.#waiting.delete(ticket);
  }

  #sendWaiting() {
    for (const [ticket, send] of this.#waiting) {
      if (this.#unanswered.some((call) => call.ticket)) return;
      this.#waiting.delete(ticket);
      send();
    }
  }

  /** @param {Reply} reply */
  #receive = ({ value, error, memoryInUse }) => {
    this.memoryInUse = memoryInUse;
    const caller = this.#unanswered.shift();
    if (!error) caller?.resolve(value);
    else if (error.name === "TypeError") caller?.reject(new TypeError(error.message));
    else caller?.reject(new DOMException(error.message, error.name));
    this.#sendWaiting();
    if (this.#unanswered.length === 0) this.#port.setBusy?.(false);
  };

  /** Ends the worker. @param {string} reason */
  fail = (reason) => {
    this.failure ??= new DOMException(`weftnn's worker failed: ${reason}`, "OperationError");
    this.memoryInUse = 0;
    this.#port.terminate();
    this.#announce(this.failure.message);
    for (const caller of this.#unanswered.splice(0)) caller.reject(this.failure);
    this.#sendWaiting();
  };
}

module.exports = { Connection, Remote, cancelledTickets };
