// Loading a model file and running it, without WebNN's contexts and tensors.
"use strict";

const { fileURLToPath } = require("node:url");
const addon = require("./addon.cjs");
const data = require("./data.cjs");
const idl = require("./idl.cjs");
const { Timeline } = require("./timeline.cjs");

/** @typedef {import("../types/index.cjs").ModelPort} ModelPort */

const loadOptions = idl.closedDictionary(["device", "threads", "dims"]);
const runOptions = idl.closedDictionary([]);
const inputFields = idl.closedDictionary(["data", "shape", "dataType"]);

/** The port's shape, with its one dynamic size, if any, worked out from the element count.
 * @param {ModelPort} port @param {number} count */
function inferShape({ name, dataType, shape }, count) {
  const fixed = shape?.filter((size) => typeof size === "number") ?? [];
  if (!shape || shape.length - fixed.length > 1) {
    throw new TypeError(`input '${name}' has several dynamic sizes: give it as {data, shape}`);
  }
  const step = fixed.reduce((product, size) => product * size, 1);
  const packed = dataType === "int4" || dataType === "uint4";
  // No length implies a size beside a 0, and a last byte may hold one 4-bit element or two.
  if (shape.length > fixed.length && (step === 0 || (packed && step === 1))) {
    throw new TypeError(
      `input '${name}' has a size that its length cannot tell: give it as {data, shape}`,
    );
  }
  const rest = packed ? Math.floor((2 * count) / step) : Math.ceil(count / step);
  return shape.map((size) => (typeof size === "number" ? size : rest));
}

/** Copies an input, so that the caller may change it at once.
 * @param {readonly ModelPort[]} ports @param {number} index @param {any} given
 * @returns {addon.Input} */
function copyInput(ports, index, given) {
  const port = ports[index];
  const { name, dataType } = port;
  const what = `input '${name}'`;
  const isDescribed = idl.isObject(given) && !ArrayBuffer.isView(given) && !Array.isArray(given);
  if (isDescribed) inputFields(given, what);
  idl.optional(idl.enumeration([dataType]))(given?.dataType, `${what}: dataType`);
  const array = given?.data ?? given;
  if (!data.holds(array, dataType)) {
    throw idl.mismatch(array, what, `${data.ARRAYS[dataType].name}, for ${dataType}`);
  }
  const shape =
    idl.optional(data.shape)(given.shape, `${what}: shape`) ?? inferShape(port, array.length);
  return { index, name, dataType, shape, bytes: data.bytesOf(array, dataType, what).slice() };
}

/** @param {ModelPort[]} ports */
function freezePorts(ports) {
  for (const port of ports) Object.freeze(Object.freeze(port).shape);
  return Object.freeze(ports);
}

/** @param {addon.Output} output */
function wrapOutput({ dataType, shape, buffer }) {
  return { dataType, shape, data: new data.ARRAYS[dataType](buffer) };
}

/** The index of the port with this name, which must be among `indices`.
 * @param {readonly ModelPort[]} ports @param {number[]} indices @param {unknown} name
 * @param {string} what */
function findPort(ports, indices, name, what) {
  const names = indices.map((index) => ports[index].name);
  return indices[names.indexOf(idl.enumeration(names)(name, what))];
}

/** An execution, whose calls take their turns. A model runs on one that has no ties. */
class State {
  #model;
  #handle;
  #tied;
  #inputs;
  #outputs;
  #timeline = new Timeline();
  #destroyed = false;
  #bytesCopied = 0;

  /** @param {addon.LoadedModel} model @param {unknown} pairs */
  constructor(model, pairs) {
    const inputs = [...model.inputs.keys()];
    const outputs = [...model.outputs.keys()];
    const ties = idl
      .record(idl.text)(pairs, "pairs")
      .map(([output, input]) => [
        findPort(model.outputs, outputs, output, "an output's name"),
        findPort(model.inputs, inputs, input, "an input's name"),
      ]);
    this.#model = model;
    this.#handle = addon.createExecution(model.handle, ties);
    this.#tied = ties.map(([, input]) => input);
    this.#inputs = inputs.filter((index) => !this.#tied.includes(index));
    this.#outputs = outputs.filter((index) => !ties.some(([output]) => output === index));
  }

  get bytesCopied() {
    return this.#bytesCopied;
  }

  /** @template T @param {() => T | Promise<T>} job */
  #enqueue(job) {
    if (this.#destroyed) throw idl.invalidState("the model or its state is destroyed");
    return this.#timeline.enqueue(job);
  }

  /** @param {unknown} inputs @param {unknown} [options] */
  async run(inputs, options) {
    runOptions(options, "run");
    const { inputs: ports, outputs } = this.#model;
    const given = new Map(idl.record((value) => value)(inputs, "inputs"));
    for (const name of given.keys()) findPort(ports, this.#inputs, name, "an input's name");
    const copies = this.#inputs.map((k) => copyInput(ports, k, given.get(ports[k].name)));
    const results = await this.#enqueue(async () => {
      const arrays = await addon.runModel(this.#handle, copies, this.#outputs);
      this.#bytesCopied = addon.stateBytesCopied(this.#handle);
      return arrays;
    });
    return Object.fromEntries(
      results.map((result, k) => [outputs[this.#outputs[k]].name, wrapOutput(result)]),
    );
  }

  /** @param {unknown} name */
  #findTied(name) {
    return findPort(this.#model.inputs, this.#tied, name, "a tied input's name");
  }

  /** @param {unknown} name */
  async read(name) {
    const index = this.#findTied(name);
    return wrapOutput(await this.#enqueue(() => addon.readState(this.#handle, index)));
  }

  /** @param {unknown} name @param {unknown} value */
  async write(name, value) {
    const copy = copyInput(this.#model.inputs, this.#findTied(name), value);
    await this.#enqueue(() => addon.writeState(this.#handle, copy));
  }

  async reset() {
    await this.#enqueue(() => addon.resetState(this.#handle));
  }

  destroy() {
    this.#destroyed = true;
    this.#timeline.enqueue(() => addon.destroy(this.#handle));
  }
}

class Model {
  #loaded;
  #untied;
  #destroyed = false;

  /** @param {addon.LoadedModel} loaded */
  constructor(loaded) {
    this.#loaded = loaded;
    this.#untied = new State(loaded, {});
    this.inputs = freezePorts(loaded.inputs);
    this.outputs = freezePorts(loaded.outputs);
    this.metadata = Object.fromEntries(loaded.metadata);
    Object.freeze(this);
  }

  /** @param {unknown} inputs @param {unknown} [options] */
  run(inputs, options) {
    return this.#untied.run(inputs, options);
  }

  /** @param {unknown} pairs */
  tie(pairs) {
    if (this.#destroyed) throw idl.invalidState("the model is destroyed");
    return new State(this.#loaded, pairs);
  }

  destroy() {
    this.#destroyed = true;
    this.#untied.destroy();
    addon.destroy(this.#loaded.handle);
  }
}

/** @param {unknown} source @param {unknown} options */
async function loadModel(source, options = {}) {
  const { device, dims = {}, threads = 0 } = loadOptions(options, "loadModel");
  const path = source instanceof URL ? fileURLToPath(source) : source;
  const loaded = await addon.loadModel(
    typeof path === "string" ? path : data.bytesOf(source, "uint8", "the model").slice(),
    idl.optional(idl.text)(device, "device"),
    idl.long(threads, "threads"),
    idl.record(idl.unsignedLong)(dims, "dims"),
  );
  return new Model(loaded);
}

module.exports = { loadModel };
