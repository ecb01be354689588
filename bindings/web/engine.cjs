// Brings up the WebAssembly when it is first needed, and again if that or its worker has failed.
"use strict";

const { Connection } = require("./connection.cjs");
const { startRuntime } = require("./runtime.cjs");

/** What a browser and Node.js do differently.
 * @typedef {object} Host
 * @property {import("./runtime.cjs").CreateRuntime} createRuntime
 * @property {(relaxed: boolean) => WebAssembly.Module | Promise<WebAssembly.Module>} compile
 * @property {() => Promise<ConstructorParameters<typeof Connection>[0]>} prepareWorker
 * @property {number} cpus
 * @property {boolean} sharesMemory whether memory can be sent to other threads
 * @property {(path: string) => import("./loading.cjs").Files} [filesAt]
 * @property {() => string} [pageUrl]
 */

/** Enough for the shapes of any graph: 256 MiB. */
const LOCAL_PAGES = 4096;

/** Whether the engine takes a module with one function, (v128) => v128, that has this opcode of
 * SIMD's after its `operands`. @param {number} operands @param {number[]} opcode */
function hasInstruction(operands, opcode) {
  const body = [0, ...Array(operands).fill([0x20, 0]).flat(), 0xfd, ...opcode, 0x0b];
  const start = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, 1, 6, 1, 0x60, 1, 0x7b, 1, 0x7b, 3, 2, 1, 0];
  const code = [0x0a, body.length + 2, 1, body.length, ...body];
  return WebAssembly.validate(new Uint8Array([...start, ...code]));
}
const hasSimd = () => typeof WebAssembly === "object" && hasInstruction(1, [0x4d]); // v128.not
const hasRelaxedSimd = () => hasInstruction(3, [0x85, 0x02]); // f32x4.relaxed_madd

class Engine {
  /** The running worker's. @type {Connection | undefined} */
  connection;
  memoryLimit = 0;
  #host;
  /** @type {WebAssembly.Module | undefined} */
  #compiled;
  /** @type {Promise<Connection> | undefined} */
  #starting;
  /** @type {import("./node_api.cjs").Invoke | undefined} */
  #local;

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
  }

  async #start() {
    if (!hasSimd()) throw new DOMException("weftnn needs WebAssembly SIMD", "NotSupportedError");
    // The worker starts up while the .wasm file is on its way.
    const opening = this.#host.prepareWorker().then((open) => new Connection(open));
    const compiling = async () => (this.#compiled ??= await this.#host.compile(hasRelaxedSimd()));
    const [connection, compiled] = await Promise.all([opening, compiling()]).catch((error) => {
      opening.then((unused) => unused.fail(error.message)).catch(() => {});
      throw error;
    });
    const { cpus, sharesMemory } = this.#host;
    this.connection = connection;
    await Promise.all([
      connection.start({ compiled, cpus: sharesMemory ? cpus : 1, sharesMemory }),
      connection.ask("setMemoryLimit", [this.memoryLimit]),
    ]);
    return connection;
  }

  async connect() {
    if (!this.#starting && this.connection && !this.connection.failure) return this.connection;
    return (this.#starting ??= this.#start().finally(() => (this.#starting = undefined)));
  }

  /** Calls a second instance, on this thread, which answers what cannot wait and holds no data. In
   * a browser, `connect` must have succeeded once.
   * @param {string} name @param {unknown[]} args */
  callHere(name, ...args) {
    this.#compiled ??= /** @type {WebAssembly.Module} */ (this.#host.compile(hasRelaxedSimd()));
    const { createRuntime } = this.#host;
    this.#local ??= startRuntime(createRuntime, this.#compiled, { pages: LOCAL_PAGES }).invoke;
    return this.#local(name, args);
  }
}

module.exports = { Engine };
