// The worker's side of connection.cjs. It holds every tensor, graph and model, and does all the work.
"use strict";

const { External } = require("./node_api.cjs");
const { startRuntime } = require("./runtime.cjs");

/** @typedef {import("./connection.cjs").Request} Request */
/** @typedef {import("./connection.cjs").Reply} Reply */
/** @typedef {import("./connection.cjs").Start} Start */

/** Kept in place of a value that could not be made, so that whatever needs it fails too. */
class Failure {
  /** @param {unknown} error */
  constructor(error) {
    this.error = error;
  }
}

/** @param {import("./runtime.cjs").FileSystem} system @param {string} path @param {Uint8Array} bytes */
function createFile(system, path, bytes) {
  try {
    system.mkdirTree(path.slice(0, path.lastIndexOf("/") + 1));
    system.createDataFile(path, null, bytes, true, false, true);
  } catch {
    throw new DOMException(`'${path}' cannot be the name of a file`, "DataError");
  }
}

/** The requests that are more than one call of the addon.
 * @param {ReturnType<startRuntime>} engine @returns {Record<string, (...args: any[]) => unknown>} */
const compounds = ({ invoke, runtime: { FS: system } }) => ({
  keepBytes: (bytes) => ({ handle: bytes }),
  build(builder, outputs) {
    const handle = invoke("build", [builder, outputs]);
    return { handle, ...invoke("describeGraph", [handle]) };
  },
  readTensor(context, tensor, size) {
    const bytes = new Uint8Array(size);
    invoke("readTensor", [context, tensor, bytes], bytes);
    return bytes.buffer;
  },
  runState: (...args) => ({
    outputs: invoke("runState", args),
    bytesCopied: invoke("stateBytesCopied", [args[0]]),
  }),
  /** @param {[string, Uint8Array][]} given the model's own file first @param {unknown} options */
  loadFiles(given, options) {
    const made = [];
    try {
      for (const [path, bytes] of given) {
        createFile(system, path, bytes);
        made.push(path);
      }
      return invoke("loadSession", [given[0][0], options]);
    } finally {
      for (const path of made) {
        system.lookupPath(path).node.contents = null; // A model keeps it open, but has a copy.
        system.unlink(path);
      }
    }
  },
});

/** A weft_stop that another thread can turn on, by storing 1 in `word`; see stop_handle.h.
 * @param {ReturnType<startRuntime>} engine */
function createStop({ runtime, memory }) {
  const out = runtime._malloc(4);
  runtime._weft_stop_create(out);
  const [address] = new Uint32Array(memory.buffer, out, 1);
  runtime._free(out);
  return { address, word: new Int32Array(memory.buffer, address, 1) };
}

/** @param {any} value @returns {ArrayBuffer[]} */
function buffersIn(value) {
  if (value instanceof ArrayBuffer) return [value];
  if (ArrayBuffer.isView(value)) return [];
  return Object(value) === value ? Object.values(value).flatMap(buffersIn) : [];
}

/** Gives the handler of the worker's messages.
 * @param {import("./runtime.cjs").CreateRuntime} createRuntime
 * @param {(reply: Reply, transfer: ArrayBuffer[]) => void} post @param {string} [threadScript] */
function serve(createRuntime, post, threadScript) {
  /** By key. @type {Map<number, unknown>} */
  const kept = new Map();
  /** @type {ReturnType<startRuntime>} */
  let engine;
  /** @type {ReturnType<compounds>} */
  let special;
  /** @type {ReturnType<createStop>} */
  let stop;

  /** Puts the kept values in place of their keys. @param {any} value @returns {unknown} */
  function revive(value) {
    if (Array.isArray(value)) return value.map(revive);
    if (value?.remoteKey === undefined) return value;
    const found = kept.get(value.remoteKey);
    if (found instanceof Failure) throw found.error;
    return found;
  }

  /** @param {number} key */
  function forget(key) {
    const value = kept.get(key);
    kept.delete(key);
    if (value instanceof External) value.release();
  }

  /** Keeps what the result has for `keys`: a handle, or operands. Gives the rest.
   * @param {Request} request */
  function perform({ name, args, keys }) {
    if (name === "forget") return /** @type {number[]} */ (args).forEach(forget);
    const given = args.map(revive);
    const result = special[name] ? special[name](...given) : engine.invoke(name, given);
    if (keys.length === 0) return result;
    [result].flat().forEach((item, k) => kept.set(keys[k], item.handle ?? item.id ?? item));
    return result.handle && { ...result, handle: undefined };
  }

  return (/** @type {Start | Request} */ message) => {
    if ("compiled" in message) {
      engine = startRuntime(createRuntime, message.compiled, { cpus: message.cpus, threadScript });
      stop = createStop(engine);
      special = { ...compounds(engine), shareStop: () => stop.word };
      return;
    }
    /** @type {Omit<Reply, "memoryInUse">} */
    let reply;
    if (message.stoppable) engine.runtime._weft_stop_watch(stop.address);
    try {
      reply = { value: perform(message) };
    } catch (error) {
      // After a trap or an overflow of the stack, the engine's state cannot be trusted.
      if (!(error instanceof TypeError || error instanceof DOMException)) throw error;
      for (const key of message.keys) kept.set(key, new Failure(error));
      reply = { error: { name: error.name, message: error.message } };
    }
    engine.runtime._weft_stop_unwatch(stop.address);
    post({ ...reply, memoryInUse: engine.invoke("memoryInUse", []) }, buffersIn(reply.value));
  };
}

module.exports = { serve };
