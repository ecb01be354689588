// The WebAssembly addon in Node.js.
"use strict";

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { Worker } = require("node:worker_threads");
const { createAddon } = require("../addon.cjs");

const built = path.join(__dirname, "../../../build-wasm");

/** @param {string} file @param {string} folder */
const isUnder = (file, folder) => file.startsWith(path.join(folder, path.sep));

/** As the native engine does, this follows no link out of the model's folder.
 * @param {string} given @returns {import("../loading.cjs").Files} */
function filesAt(given) {
  if (given.includes("\0")) throw new TypeError("a path contains the character U+0000");
  const model = path.resolve(given);
  /** @param {string} name */
  async function resolveBeside(name) {
    const folder = path.dirname(model);
    const [file, own, linked] = await Promise.all(
      [path.join(folder, name), folder, model].map((entry) => fs.promises.realpath(entry)),
    );
    if (isUnder(file, own) || isUnder(file, path.dirname(linked))) return file;
    throw new DOMException(`'${name}' leads outside the model's folder`, "DataError");
  }
  return {
    path: model.replaceAll(path.sep, "/").replace(/^\/?/, "/"),
    async read(name) {
      try {
        const file = name === undefined ? model : await resolveBeside(name);
        if (!(await fs.promises.stat(file)).isFile()) throw new Error("it is not a file");
        const bytes = await fs.promises.readFile(file);
        return bytes.length === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes);
      } catch (error) {
        if (error instanceof DOMException) throw error;
        const { message } = /** @type {Error} */ (error);
        const kind = error instanceof RangeError ? "UnknownError" : "NotFoundError";
        throw new DOMException(`cannot open '${name ?? given}': ${message}`, kind);
      }
    },
  };
}

/** @type {import("../engine.cjs").Host} */
const host = {
  createRuntime(settings) {
    // Emscripten sets a global Worker, which this thread's instance has no use for.
    const before = Object.getOwnPropertyDescriptor(globalThis, "Worker");
    const runtime = require(path.join(built, "weftnn.cjs"))(settings);
    if (before) Object.defineProperty(globalThis, "Worker", before);
    else Reflect.deleteProperty(globalThis, "Worker");
    return runtime;
  },
  compile: (relaxed) =>
    new WebAssembly.Module(
      fs.readFileSync(path.join(built, relaxed ? "weftnn-relaxed.wasm" : "weftnn.wasm")),
    ),
  prepareWorker: async () => (receive, fail) => {
    // Options such as --eval and --input-type are for the main script only.
    const worker = new Worker(path.join(__dirname, "worker.cjs"), { execArgv: [] });
    worker.on("message", receive).on("error", (error) => fail(error.message));
    return {
      post: (message, transfer) => worker.postMessage(message, transfer),
      terminate: () => worker.terminate(),
      setBusy: (busy) => (busy ? worker.ref() : worker.unref()),
    };
  },
  cpus: os.availableParallelism(),
  sharesMemory: true,
  filesAt,
};

module.exports = createAddon(host, fs.readFileSync(path.join(built, "weftnn-tables.json"), "utf8"));
