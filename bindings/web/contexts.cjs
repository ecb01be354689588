// The addon's functions for contexts and tensors, as requests to the worker.
"use strict";

/** @typedef {import("./connection.cjs").Remote} Remote */
/** @typedef {{name: string, dataType: string, shape: number[]}} Port */
/** @typedef {{remote: Remote, lost?: string}} Context */
/** @typedef {{remote: Remote, dataType: string, shape: number[], constant: boolean}} Tensor */
/** @typedef {{remote: Remote, inputs: Port[], outputs: Port[]}} Graph */
/** @typedef {[string, Tensor][]} NamedTensors */
/** @typedef {[context: Context, graph: Graph, inputs: NamedTensors, outputs: NamedTensors]} Dispatch */

/** What is wrong with giving `tensor` to `port`, if anything. @param {Tensor} tensor @param {Port} port */
function findMisfit({ constant, dataType, shape }, port) {
  if (constant) return "the tensor is a constant";
  const expected = port.dataType === "bool" ? "uint8" : port.dataType;
  if (dataType !== expected) return `the tensor has type ${dataType}, expected ${expected}`;
  if (`${shape}` === `${port.shape}`) return undefined;
  return `the tensor has shape [${shape.join(", ")}], expected [${port.shape.join(", ")}]`;
}

/** WebNN's dispatch throws at once, so this cannot wait for the engine's own check.
 * @param {Dispatch} dispatch */
function checkDispatch(...[, graph, inputs, outputs]) {
  /** @type {Map<Tensor, string>} */
  const used = new Map();
  /** @param {string} role @param {Port[]} ports @param {NamedTensors} given */
  const check = (role, ports, given) => {
    const unfilled = new Map(ports.map((port) => [port.name, port]));
    for (const [name, tensor] of given) {
      const port = unfilled.get(name);
      if (!port) {
        const names = ports.map((known) => `'${known.name}'`).join(", ");
        throw new TypeError(`there is no ${role} '${name}'; the graph has ${names || "none"}`);
      }
      const other = used.get(tensor);
      const fault = other ? `the tensor is also ${other}` : findMisfit(tensor, port);
      if (fault) throw new TypeError(`${role} '${name}': ${fault}`);
      used.set(tensor, `${role} '${name}'`);
      unfilled.delete(name);
    }
    for (const name of unfilled.keys()) throw new TypeError(`${role} '${name}' has no tensor`);
  };
  check("input", graph.inputs, inputs);
  check("output", graph.outputs, outputs);
}

/** @param {Context} context @param {Tensor} tensor @param {Uint8Array} copy */
const writeTensor = ({ remote }, tensor, copy) =>
  remote.connection.ask("writeTensor", [remote, tensor.remote, copy], { transfer: [copy.buffer] });

/** @param {import("./engine.cjs").Engine} engine */
const contextFunctions = (engine) => ({
  /** @param {unknown[]} args */
  async createContext(...args) {
    const connection = await engine.connect();
    const remote = connection.remote();
    const { device } = await connection.ask("createContext", args, { makes: [remote] });
    return { device, handle: { remote }, failed: connection.failed };
  },

  /** @param {Context} context */
  contextLost: ({ remote, lost }) => lost ?? remote.connection.failure?.message,

  /** @param {Context} context @param {string} dataType @param {number[]} shape
   * @param {(boolean | Uint8Array)[]} use */
  async createTensor(context, dataType, shape, ...use) {
    const { connection } = context.remote;
    const remote = connection.remote();
    const copy = typeof use[0] === "object" ? use[0].slice() : undefined;
    const { byteLength } = await connection.ask(
      "createTensor",
      [context.remote, dataType, shape, ...(copy ? [copy] : use)],
      { makes: [remote], transfer: copy ? [copy.buffer] : [] },
    );
    return { byteLength, handle: { remote, dataType, shape, constant: Boolean(copy) } };
  },

  writeTensor,

  /** @param {Context} context @param {Tensor} tensor @param {Uint8Array} bytes */
  writeTensorNow(context, tensor, bytes) {
    writeTensor(context, tensor, bytes.slice()).catch((error) => (context.lost ??= error.message));
  },

  /** @param {Context} context @param {Tensor} tensor @param {Uint8Array} bytes */
  async readTensor({ remote }, tensor, bytes) {
    const args = [remote, tensor.remote, bytes.length];
    bytes.set(new Uint8Array(await remote.connection.ask("readTensor", args)));
  },

  checkDispatch,

  /** @param {Dispatch} dispatch */
  dispatch(...[{ remote }, graph, ...named]) {
    const keys = named.map((list) => list.map(([name, tensor]) => [name, tensor.remote]));
    return remote.connection.ask("dispatch", [remote, graph.remote, ...keys]);
  },
});

module.exports = { contextFunctions };
