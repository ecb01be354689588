// The functions of ../node/lib/addon.d.cts, on WebAssembly. A handle is an object with a `remote`.
"use strict";

const { builderFunctions } = require("./builders.cjs");
const { cancelledTickets } = require("./connection.cjs");
const { contextFunctions } = require("./contexts.cjs");
const { Engine } = require("./engine.cjs");
const { loadingFunctions } = require("./loading.cjs");

/** @typedef {{remote: import("./connection.cjs").Remote, bytesCopied?: number}} Handle */
/** @typedef {import("../node/lib/addon.cjs").Run} Run */

/** @param {string} name */
const request =
  (name) =>
  (/** @type {Handle} */ { remote }, /** @type {unknown[]} */ ...args) =>
    remote.connection.ask(name, [remote, ...args]);

/** @param {string} name @param {Handle} handle @param {Run} run */
const run = (name, { remote }, [inputs, outputs, seconds, ticket]) =>
  remote.connection.ask(name, [remote, inputs, outputs, seconds], { ticket });

/** `tables` has the answers that are needed at import, before any WebAssembly is fetched.
 * @param {import("./engine.cjs").Host} host @param {string} tables as JSON */
function createAddon(host, tables) {
  const engine = new Engine(host);
  /** @param {string} name */
  const stored = (name) => () => JSON.parse(tables)[name];
  return {
    engine: "wasm",
    pageUrl: host.pageUrl,
    operators: stored("operators"),
    supportLimits: stored("supportLimits"),
    version: stored("version"),
    providers: stored("providers"),
    chooseProvider: engine.callHere.bind(engine, "chooseProvider"),
    endTrace: () => "",
    ...contextFunctions(engine),
    ...builderFunctions(engine),
    ...loadingFunctions(engine, host),

    /** @param {Handle} handle */
    destroy: ({ remote }) => remote.connection.tell("destroy", [remote]),
    /** @param {object} ticket */
    cancel(ticket) {
      cancelledTickets.add(ticket);
      engine.connection?.cancel(ticket);
    },
    memoryInUse: () => engine.connection?.memoryInUse ?? 0,
    /** @param {number} bytes */
    setMemoryLimit(bytes) {
      engine.memoryLimit = Math.min(bytes, 2 ** 32 - 1);
      engine.connection?.tell("setMemoryLimit", [engine.memoryLimit]);
    },

    /** @param {Handle} session @param {Run} args */
    runSession: (session, ...args) => run("runSession", session, args),
    /** @param {Handle} session @param {number[][]} ties */
    createState({ remote: session }, ties) {
      const remote = session.connection.remote();
      session.connection.tell("createState", [session, ties], { makes: [remote] });
      return { remote };
    },
    /** @param {Handle} state @param {Run} args */
    async runState(state, ...args) {
      const { outputs, bytesCopied } = await run("runState", state, args);
      state.bytesCopied = bytesCopied;
      return outputs;
    },
    /** @param {Handle} state */
    stateBytesCopied: (state) => state.bytesCopied,
    readState: request("readState"),
    writeState: request("writeState"),
    resetState: request("resetState"),
  };
}

module.exports = { createAddon };
