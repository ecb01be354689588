// The addon's builder functions. WebNN's builder answers at once, so each call is made twice: on
// this thread for its errors and shapes, and in the worker for the graph.
"use strict";

/** @typedef {import("./connection.cjs").Remote} Remote */
/** @typedef {import("./node_api.cjs").External} External */
/** @typedef {import("../node/lib/addon.cjs").Operand} Operand */
/** @typedef {import("./contexts.cjs").Tensor} Tensor */
/** @typedef {{remote: Remote, local: External}} Builder */

/** A larger constant is only an input on this thread. */
const SMALL_BYTES = 64;

/** An operand's id on this thread, by the id that the caller has. @type {WeakMap<object, bigint>} */
const localIds = new WeakMap();

/** @param {any} value @returns {unknown} */
const toLocal = (value) =>
  Array.isArray(value) ? value.map(toLocal) : (localIds.get(value) ?? value);

/** @param {string} dataType @param {number[]} shape */
function byteLength(dataType, shape) {
  const bits = shape.reduce((a, b) => a * b, Number(dataType.replace(/\D+/, "")));
  return Math.ceil(bits / 8);
}

/** @param {import("./engine.cjs").Engine} engine */
function builderFunctions(engine) {
  /** @type {External | undefined} */
  let localContext;
  let standIns = 0;
  const collected = new FinalizationRegistry((/** @type {External} */ local) => local.release());

  /** Repeats in the worker a call that gave `operands` here.
   * @param {Operand[]} operands @param {string} name @param {Builder} builder
   * @param {unknown[]} args @param {ArrayBufferLike[]} [transfer] */
  function repeat(operands, name, { remote }, args, transfer) {
    const makes = operands.map(() => remote.connection.remote());
    remote.connection.tell(name, [remote, ...args], { makes, transfer });
    operands.forEach(({ id }, k) => localIds.set(makes[k], id));
    return operands.map((operand, k) => ({ ...operand, id: makes[k] }));
  }

  /** @param {string} name @param {Builder} builder @param {unknown[]} args */
  const callBoth = (name, builder, args) =>
    repeat(
      [engine.callHere(name, builder.local, ...args.map(toLocal))].flat(),
      name,
      builder,
      args,
    );

  /** No name that a caller gives in earnest begins with this control character.
   * @param {Builder} builder @param {string} dataType @param {readonly number[]} shape */
  const standIn = ({ local }, dataType, shape) =>
    engine.callHere("input", local, dataType, shape, `\x01constant ${++standIns}`);

  return {
    /** @param {import("./contexts.cjs").Context} context @returns {Builder} */
    createBuilder(context) {
      localContext ??= engine.callHere("createContext", 0, false, undefined, 1, false).handle;
      const { connection } = context.remote;
      const remote = connection.remote();
      const builder = { remote, local: engine.callHere("createBuilder", localContext) };
      collected.register(builder, builder.local, builder);
      connection.tell("createBuilder", [context.remote], { makes: [remote] });
      return builder;
    },
    /** @param {Builder} builder @param {unknown[]} args */
    input: (builder, ...args) => callBoth("input", builder, args)[0],
    /** @param {Builder} builder @param {unknown[]} args */
    scalar: (builder, ...args) => callBoth("scalar", builder, args)[0],
    /** @param {Builder} builder @param {unknown[]} args */
    apply: (builder, ...args) => callBoth("apply", builder, args),

    /** @param {Builder} builder @param {string} dataType @param {number[]} shape
     * @param {Uint8Array} bytes */
    constant(builder, dataType, shape, bytes) {
      const operand =
        bytes.length > SMALL_BYTES && bytes.length === byteLength(dataType, shape)
          ? standIn(builder, dataType, shape)
          : engine.callHere("constant", builder.local, dataType, shape, bytes);
      const copy = bytes.slice();
      return repeat([operand], "constant", builder, [dataType, shape, copy], [copy.buffer])[0];
    },

    /** @param {Builder} builder @param {Tensor} tensor */
    constantTensor(builder, { remote, dataType, shape, constant }) {
      if (!constant) throw new TypeError("the tensor is not a constant");
      return repeat([standIn(builder, dataType, shape)], "constantTensor", builder, [remote])[0];
    },

    /** @param {Builder} builder @param {[string, Remote][]} outputs
     * @returns {Promise<import("./contexts.cjs").Graph>} */
    async build(builder, outputs) {
      const { connection } = builder.remote;
      const remote = connection.remote();
      if (outputs.some(([, id]) => id.connection !== connection)) {
        throw new TypeError("an output belongs to another builder");
      }
      const ports = await connection.ask("build", [builder.remote, outputs], { makes: [remote] });
      connection.forget(builder.remote);
      collected.unregister(builder);
      builder.local.release();
      return { ...ports, remote };
    },
  };
}

module.exports = { builderFunctions };
