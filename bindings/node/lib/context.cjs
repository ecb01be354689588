// ML and MLContext.
"use strict";

const addon = require("./addon.cjs");
const { ContextState } = require("./context_state.cjs");
const data = require("./data.cjs");
const idl = require("./idl.cjs");
const { graphs, liveTensor, tensors } = require("./resources.cjs");

/** In the order of weft_power_preference. */
const POWER_PREFERENCES = ["default", "high-performance", "low-power"];

class ML {
  constructor() {
    idl.illegalConstructor();
  }

  /** @param {unknown} options */
  async createContext(options = {}) {
    entryPoints.state(this);
    if (Object.prototype.toString.call(options) === "[object GPUDevice]") {
      throw new DOMException("a context cannot be made from a GPUDevice", "NotSupportedError");
    }
    const given = idl.dictionary(options, "options");
    const { accelerated = true, device, powerPreference = "default", threads = 0 } = given;
    const power = idl.enumeration(POWER_PREFERENCES)(powerPreference, "powerPreference");
    const created = await addon.createContext(
      POWER_PREFERENCES.indexOf(power),
      Boolean(accelerated),
      idl.optional(idl.text)(device, "device"),
      idl.long(threads, "threads"),
      Boolean(given.plainSums),
    );
    return contexts.create(new ContextState(created));
  }
}

/** A view of `source`, which must be the tensor's size.
 * @param {import("./resources.cjs").TensorState} tensor
 * @param {unknown} source @param {string} what */
function bytesFor(tensor, source, what) {
  const bytes = data.bytesOf(source, tensor.dataType, what);
  if (bytes.length === tensor.byteLength) return bytes;
  throw new TypeError(`${what} has ${bytes.length} bytes, expected ${tensor.byteLength}`);
}

/** @param {ContextState} context @param {ReturnType<data.descriptor>} descriptor
 * @param {[readable: boolean, writable: boolean] | [constantData: Uint8Array]} use */
async function createTensor(context, { dataType, shape }, ...use) {
  context.check();
  return tensors.create({
    ...(await addon.createTensor(context.handle, dataType, shape, ...use)),
    context,
    dataType,
    shape: Object.freeze(shape),
    readable: use[0] === true,
    writable: use[1] === true,
    constant: use.length === 1,
  });
}

class MLContext {
  constructor() {
    idl.illegalConstructor();
  }

  get accelerated() {
    return contexts.state(this).device !== "cpu";
  }

  get lost() {
    return contexts.state(this).lost;
  }

  /** @param {unknown} descriptor */
  async createTensor(descriptor) {
    const converted = data.descriptor(descriptor);
    const { readable, writable } = idl.dictionary(descriptor, "descriptor");
    return createTensor(contexts.state(this), converted, Boolean(readable), Boolean(writable));
  }

  /** @param {unknown} descriptor @param {unknown} inputData */
  async createConstantTensor(descriptor, inputData) {
    const converted = data.descriptor(descriptor);
    const bytes = data.bytesOf(inputData, converted.dataType, "inputData");
    return createTensor(contexts.state(this), converted, bytes);
  }

  /** @param {unknown} tensor @param {unknown} inputData */
  writeTensor(tensor, inputData) {
    const context = contexts.state(this);
    const target = liveTensor(context, tensor, "the tensor");
    if (!target.writable) throw new TypeError("the tensor is not writable");
    const bytes = bytesFor(target, inputData, "inputData");
    if (context.timeline.idle) {
      // The caller's data must be copied before returning, and it may as well go straight there.
      addon.writeTensorNow(context.handle, target.handle, bytes);
    } else {
      const copy = bytes.slice();
      context.submit(() => addon.writeTensor(context.handle, target.handle, copy));
    }
  }

  /** @param {unknown} tensor @param {unknown[]} rest */
  async readTensor(tensor, ...rest) {
    const context = contexts.state(this);
    const source = liveTensor(context, tensor, "the tensor");
    if (!source.readable) throw new TypeError("the tensor is not readable");
    if (rest.length > 0) bytesFor(source, rest[0], "outputData");
    const bytes = await context.enqueue(async () => {
      const copy = new Uint8Array(source.byteLength);
      await addon.readTensor(context.handle, source.handle, copy);
      return copy;
    });
    if (source.destroyed) throw idl.invalidState("the tensor was destroyed while it was read");
    if (rest.length === 0) return bytes.buffer;
    // The buffer is checked again, since it may have been detached or resized meanwhile.
    bytesFor(source, rest[0], "outputData").set(bytes);
  }

  /** @param {unknown} graph @param {unknown} inputs @param {unknown} outputs */
  dispatch(graph, inputs, outputs) {
    const context = contexts.state(this);
    const built = graphs.state(graph, "graph");
    if (built.context !== context) throw new TypeError("the graph belongs to another context");
    context.check();
    if (built.destroyed) throw idl.invalidState("the graph is destroyed");
    const named = idl.record((tensor, what) => liveTensor(context, tensor, what).handle);
    /** @type {addon.Dispatch} */
    const job = [context.handle, built.handle, named(inputs, "inputs"), named(outputs, "outputs")];
    addon.checkDispatch(...job);
    context.submit(() => addon.dispatch(...job));
  }

  opSupportLimits() {
    contexts.state(this);
    const operators = addon.operators().map(({ name, parameters, results }) => {
      const operands = [...parameters, ...results].filter((operand) => operand.limits);
      return [name, Object.fromEntries(operands.map((operand) => [operand.name, operand.limits]))];
    });
    return { ...addon.supportLimits(), ...Object.fromEntries(operators) };
  }

  destroy() {
    contexts.state(this).lose("destroy() was called");
  }
}

/** @type {idl.Interface<object>} */
const entryPoints = new idl.Interface(ML);
/** @type {idl.Interface<ContextState>} */
const contexts = new idl.Interface(MLContext);
const ml = entryPoints.create({});

module.exports = { ML, MLContext, contexts, ml };
