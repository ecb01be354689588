// MLTensor and MLGraph, the objects that a context owns.
"use strict";

const addon = require("./addon.cjs");
const idl = require("./idl.cjs");

/** @typedef {import("./context_state.cjs").ContextState} ContextState */
/** @typedef {{context: ContextState, handle: addon.Handle, destroyed?: boolean}} Resource */
/** @typedef {Resource & {
 *   dataType: import("../types/index.cjs").MLOperandDataType, shape: readonly number[],
 *   byteLength: number, readable: boolean, writable: boolean, constant: boolean
 * }} TensorState */

/** Work that is already queued still needs the resource, so the engine is told after it.
 * @param {Resource} resource */
function destroy(resource) {
  resource.destroyed = true;
  const { timeline } = resource.context;
  if (timeline.idle) addon.destroy(resource.handle);
  else timeline.enqueue(() => addon.destroy(resource.handle));
}

class MLTensor {
  constructor() {
    idl.illegalConstructor();
  }
  get dataType() {
    return tensors.state(this).dataType;
  }
  get shape() {
    return tensors.state(this).shape;
  }
  get readable() {
    return tensors.state(this).readable;
  }
  get writable() {
    return tensors.state(this).writable;
  }
  get constant() {
    return tensors.state(this).constant;
  }
  destroy() {
    destroy(tensors.state(this));
  }
}

class MLGraph {
  constructor() {
    idl.illegalConstructor();
  }
  destroy() {
    destroy(graphs.state(this));
  }
}

/** @type {idl.Interface<TensorState>} */
const tensors = new idl.Interface(MLTensor);
/** @type {idl.Interface<Resource>} */
const graphs = new idl.Interface(MLGraph);

/** The state of a tensor that `context` may use.
 * @param {ContextState} context @param {unknown} value @param {string} what */
function liveTensor(context, value, what) {
  const tensor = tensors.state(value, what);
  if (tensor.context !== context) throw new TypeError(`${what} belongs to another context`);
  if (tensor.destroyed || context.reason !== undefined) throw new TypeError(`${what} is destroyed`);
  return tensor;
}

module.exports = { MLGraph, MLTensor, graphs, liveTensor, tensors };
