"use strict";

const addon = require("./addon.cjs");
const { invalidState } = require("./idl.cjs");
const { Timeline } = require("./timeline.cjs");

/** @param {WeakRef<ContextState>} context @param {string} message */
const loseIfAlive = (context, message) => context.deref()?.lose(message);

/** What an MLContext shares with its tensors, builders and graphs. */
class ContextState {
  timeline = new Timeline();
  /** Why the context is lost, once it is. @type {string | undefined} */
  reason;
  /** @type {(info: {message: string}) => void} */
  #announce = () => {};

  /** @param {addon.CreatedContext} created */
  constructor({ handle, device, failed }) {
    this.handle = handle;
    this.device = device;
    /** @type {Promise<{message: string}>} */
    this.lost = new Promise((resolve) => (this.#announce = resolve));
    failed?.then(loseIfAlive.bind(null, new WeakRef(this)));
  }

  /** @param {string} message */
  lose(message) {
    if (this.reason !== undefined) return;
    this.reason = message;
    addon.destroy(this.handle);
    this.#announce({ message });
  }

  check() {
    if (this.reason !== undefined) throw invalidState(`the context is lost: ${this.reason}`);
  }

  /** Queues a job that fails if the context is lost before it ends.
   * @template T @param {() => Promise<T>} job @returns {Promise<T>} */
  enqueue(job) {
    return this.timeline.enqueue(async () => {
      this.check();
      try {
        return await job();
      } finally {
        const reason = addon.contextLost(this.handle);
        if (reason !== undefined) this.lose(reason);
        this.check();
      }
    });
  }

  /** Queues a job that nobody waits for. Its failure loses the context, since later reads would
   * otherwise give stale data.
   * @param {() => Promise<void>} job */
  submit(job) {
    this.timeline.enqueue(async () => {
      try {
        if (this.reason === undefined) await job();
      } catch (error) {
        this.lose(/** @type {Error} */ (error).message);
      }
    });
  }
}

module.exports = { ContextState };
