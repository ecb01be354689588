// Loading a model file and running it, without WebNN's contexts and tensors.
"use strict";

const { fileURLToPath } = require("node:url");
const addon = require("./addon.cjs");
const data = require("./data.cjs");
const idl = require("./idl.cjs");
const { Timeline } = require("./timeline.cjs");

/** @typedef {import("../types/index.cjs").ModelPort} ModelPort */

/** The port's shape, with its one dynamic size, if any, worked out from the element count.
 * @param {ModelPort} port @param {number} count */
function inferShape({ name, shape }, count) {
  const fixed = shape?.filter((size) => typeof size === "number") ?? [];
  if (!shape || shape.length - fixed.length > 1) {
    throw new TypeError(`input '${name}' has several dynamic sizes: give it as {data, shape}`);
  }
  const rest = Math.ceil(count / fixed.reduce((product, size) => product * size, 1));
  return shape.map((size) => (typeof size === "number" ? size : rest));
}

/** Copies an input, so that the caller may change it at once.
 * @param {ModelPort} port @param {any} given @returns {addon.Input} */
function copyInput(port, given) {
  const { name, dataType } = port;
  const what = `input '${name}'`;
  const array = given?.data ?? given;
  if (!data.holds(array, dataType)) {
    throw idl.mismatch(array, what, `${data.ARRAYS[dataType].name}, for ${dataType}`);
  }
  const shape =
    idl.optional(data.shape)(given.shape, `${what}: shape`) ?? inferShape(port, array.length);
  return { name, dataType, shape, bytes: data.bytesOf(array, dataType, what).slice() };
}

/** @param {ModelPort[]} ports */
function freezePorts(ports) {
  for (const port of ports) Object.freeze(Object.freeze(port).shape);
  return Object.freeze(ports);
}

class Model {
  #handle;
  #timeline = new Timeline();
  #destroyed = false;

  /** @param {addon.LoadedModel} loaded */
  constructor({ handle, inputs, outputs, metadata }) {
    this.#handle = handle;
    this.inputs = freezePorts(inputs);
    this.outputs = freezePorts(outputs);
    this.metadata = Object.fromEntries(metadata);
    Object.freeze(this);
  }

  /** @param {unknown} inputs */
  async run(inputs) {
    const given = new Map(idl.record((value) => value)(inputs, "inputs"));
    const inputName = idl.enumeration(this.inputs.map((port) => port.name));
    for (const name of given.keys()) inputName(name, "an input's name");
    const copies = this.inputs.map((port) => copyInput(port, given.get(port.name)));
    if (this.#destroyed) throw idl.invalidState("the model is destroyed");
    const results = await this.#timeline.enqueue(() =>
      addon.runModel(this.#handle, copies, this.outputs.length),
    );
    return Object.fromEntries(
      results.map(({ dataType, shape, buffer }, index) => [
        this.outputs[index].name,
        { dataType, shape, data: new data.ARRAYS[dataType](buffer) },
      ]),
    );
  }

  destroy() {
    this.#destroyed = true;
    this.#timeline.enqueue(() => addon.destroy(this.#handle));
  }
}

/** @param {unknown} source @param {unknown} options */
async function loadModel(source, options = {}) {
  const { device, dims = {}, threads = 0 } = idl.dictionary(options, "options");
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
