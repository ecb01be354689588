// Loads and runs in the addon, which a signal or a timeout may end early.
"use strict";

const { fileURLToPath } = require("node:url");
const addon = require("./addon.cjs");
const data = require("./data.cjs");
const { Download } = require("./download.cjs");
const idl = require("./idl.cjs");

/** The signal and the timeout of one call. */
class Limits {
  /** @type {AbortSignal | undefined} */
  #signal;
  #changingState = false;

  /** @param {{ signal?: any, timeout?: unknown }} options */
  constructor({ signal, timeout = Infinity }) {
    if (signal !== undefined && signal !== null && !(signal instanceof AbortSignal)) {
      throw idl.mismatch(signal, "signal", "an AbortSignal");
    }
    if (typeof timeout !== "number" || !(timeout >= 0)) {
      throw idl.mismatch(timeout, "timeout", "a number of milliseconds, or 0 for no limit");
    }
    this.#signal = signal ?? undefined;
    this.seconds = timeout === Infinity ? 0 : timeout / 1000;
    this.ticket = signal ? {} : undefined;
  }

  /** Settles as `job` does, or with the signal's reason as soon as that aborts. `job` may wait for
   * its turn, and then calls `start`.
   * @template T @param {() => Promise<T>} job @returns {Promise<T>} */
  watch(job) {
    const signal = this.#signal;
    if (!signal) return job();
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const result = job();
      const abort = () => {
        addon.cancel(/** @type {addon.Ticket} */ (this.ticket));
        if (!this.#changingState) reject(signal.reason);
      };
      signal.addEventListener("abort", abort);
      result.finally(() => signal.removeEventListener("abort", abort)).then(resolve, reject);
    });
  }

  /** Makes the addon's call. One that changes state is waited for even after an abort, since its
   * caller has to know whether it took effect.
   * @template T @param {() => Promise<T>} call */
  async start(call, changesState = false) {
    // An abort that follows in the caller's own turn then always comes in time.
    if (this.#signal) await undefined;
    this.#signal?.throwIfAborted();
    this.#changingState = changesState;
    try {
      return await call();
    } catch (error) {
      this.#signal?.throwIfAborted();
      const timedOut = error instanceof DOMException && error.name === "AbortError";
      throw timedOut ? new DOMException(error.message, "TimeoutError") : error;
    }
  }
}

/** A file's path, or a copy of its bytes, which the caller may then change.
 * @param {unknown} source */
function copySource(source, what = "the model") {
  if (typeof source === "string") return source;
  return source instanceof URL
    ? fileURLToPath(source)
    : data.bytesOf(source, "uint8", what).slice();
}

/** The download that `source` names, if it does. In a page, every string is a URL.
 * @param {unknown} source @param {{signal?: AbortSignal, onProgress?: any}} options */
function findDownload(source, { signal, onProgress }) {
  if (onProgress !== undefined && typeof onProgress !== "function") {
    throw idl.mismatch(onProgress, "onProgress", "a function");
  }
  if (typeof source !== "string" && !(source instanceof URL)) return undefined;
  if (!addon.pageUrl && !/^https?:\/\//i.test(`${source}`)) return undefined;
  return new Download(new URL(source, addon.pageUrl?.()), { signal, onProgress });
}

/** @param {string | Uint8Array | Download} source
 * @param {[options: addon.LoadOptions, ticket?: addon.Ticket]} rest */
async function loadFrom(source, ...rest) {
  if (!(source instanceof Download)) return addon.loadSession(source, ...rest);
  return addon.loadDownload?.(source, ...rest) ?? addon.loadSession(await source.read(), ...rest);
}

/** A load that ends just as it is aborted is freed.
 * @param {string | Uint8Array | Download} source @param {addon.LoadOptions} options
 * @param {AbortSignal | undefined} signal */
function load(source, options, signal) {
  const limits = new Limits({ signal });
  return limits.watch(async () => {
    const loaded = await limits.start(() => loadFrom(source, options, limits.ticket));
    if (signal?.aborted) addon.destroy(loaded.handle);
    return loaded;
  });
}

module.exports = { Limits, copySource, findDownload, load };
