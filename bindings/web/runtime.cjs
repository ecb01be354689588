// Starts one instance of the engine.
"use strict";

const { connectAddon } = require("./node_api.cjs");

/** In pages of 64 KiB. The first is INITIAL_MEMORY of wasm.cmake. */
const [FIRST_PAGES, MOST_PAGES] = [256, 65536];

/** The part of Emscripten's file system that is used.
 * @typedef {{mkdirTree(path: string): void, unlink(path: string): void,
 *   createDataFile(path: string, name: null, data: Uint8Array, read: true, write: false, own: true): void,
 *   lookupPath(path: string): {node: {contents: Uint8Array | null}}}} FileSystem */
/** @typedef {(settings: object) => import("./node_api.cjs").Runtime &
 *   {FS: FileSystem} & Record<`_weft_stop_${string}`, Function>} CreateRuntime */

/** Shared memory needs no cross-origin isolation until it is sent to another thread. Its address
 * range is reserved at once, which a phone may refuse.
 * @param {number} maximum @returns {WebAssembly.Memory} */
function createMemory(maximum) {
  try {
    return new WebAssembly.Memory({ initial: FIRST_PAGES, maximum, shared: true });
  } catch (error) {
    if (maximum <= FIRST_PAGES) throw error;
    return createMemory(maximum / 2);
  }
}

/** @param {CreateRuntime} createRuntime @param {WebAssembly.Module} compiled
 * @param {{cpus?: number, pages?: number, threadScript?: string}} options */
function startRuntime(createRuntime, compiled, { cpus = 1, pages = MOST_PAGES, threadScript }) {
  const memory = createMemory(pages);
  /** @type {ReturnType<CreateRuntime>} */
  let runtime;
  const invoke = connectAddon(memory, (nodeApi) => {
    // Emscripten loses an instance that it receives before its factory has returned.
    let instantiate = () => {};
    /** @param {WebAssembly.Imports} imports @param {Function} receive */
    const instantiateWasm = (imports, receive) => {
      instantiate = () => receive(new WebAssembly.Instance(compiled, imports), compiled);
    };
    const settings = { instantiateWasm, wasmMemory: memory, mainScriptUrlOrBlob: threadScript };
    runtime = createRuntime({ ...settings, cpus, nodeApi });
    instantiate();
    return runtime;
  });
  // @ts-expect-error: connectAddon has called back by now.
  return { invoke, memory, runtime };
}

module.exports = { startRuntime };
