// Loading a model file and running it, without WebNN's contexts and tensors.
"use strict";

const addon = require("./addon.cjs");
const idl = require("./idl.cjs");
const { Limits, copySource, findDownload, load } = require("./jobs.cjs");
const { Timeline } = require("./timeline.cjs");
const { copyInput, wrapArray, wrapValue } = require("./values.cjs");

/** @typedef {import("../types/index.cjs").ModelPort} ModelPort */

const loadOptions = idl.closedDictionary([
  "device",
  "threads",
  "dims",
  "plainSums",
  "cache",
  "signal",
  "onProgress",
]);
const runOptions = idl.closedDictionary(["signal", "timeout"]);

/** @param {ModelPort[]} ports */
function freezePorts(ports) {
  for (const port of ports) Object.freeze(Object.freeze(port).shape);
  return Object.freeze(ports);
}

/** The index of the port with this name, which must be among `indices`.
 * @param {readonly ModelPort[]} ports @param {number[]} indices @param {unknown} name
 * @param {string} what */
function findPort(ports, indices, name, what) {
  const names = indices.map((index) => ports[index].name);
  return indices[names.indexOf(idl.enumeration(names)(name, what))];
}

/** Calls that take their turns on an execution with ties. A model's own runs have no `pairs`, and
 * borrow an execution from its session. */
class State {
  #model;
  #handle;
  #borrows;
  #tied;
  #inputs;
  #outputs;
  #timeline = new Timeline();
  #destroyed = false;
  #bytesCopied = 0;

  /** @param {addon.LoadedModel} model @param {addon.Entries<string>} [pairs] */
  constructor(model, pairs) {
    const inputs = [...model.inputs.keys()];
    const outputs = [...model.outputs.keys()];
    const ties = (pairs ?? []).map(([output, input]) => [
      findPort(model.outputs, outputs, output, "an output's name"),
      findPort(model.inputs, inputs, input, "an input's name"),
    ]);
    this.#model = model;
    this.#borrows = !pairs;
    this.#handle = pairs ? addon.createState(model.handle, ties) : model.handle;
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
    const limits = new Limits(runOptions(options, "run"));
    const { inputs: ports, outputs } = this.#model;
    const given = new Map(idl.record((value) => value)(inputs, "inputs"));
    for (const name of given.keys()) findPort(ports, this.#inputs, name, "an input's name");
    const copies = this.#inputs.map((k) => copyInput(ports, k, given.get(ports[k].name)));
    const results = await limits.watch(() => this.#enqueue(() => this.#runNow(copies, limits)));
    return Object.fromEntries(
      results.map((result, k) => [outputs[this.#outputs[k]].name, wrapValue(result)]),
    );
  }

  /** @param {addon.Input[]} inputs @param {Limits} limits */
  async #runNow(inputs, limits) {
    /** @type {addon.Run} */
    const run = [inputs, this.#outputs, limits.seconds, limits.ticket];
    if (this.#borrows) return limits.start(() => addon.runSession(this.#handle, ...run));
    const results = await limits.start(() => addon.runState(this.#handle, ...run), true);
    this.#bytesCopied = addon.stateBytesCopied(this.#handle);
    return results;
  }

  /** @param {unknown} name */
  #findTied(name) {
    return findPort(this.#model.inputs, this.#tied, name, "a tied input's name");
  }

  /** @param {unknown} name */
  async read(name) {
    const index = this.#findTied(name);
    return wrapArray(await this.#enqueue(() => addon.readState(this.#handle, index)));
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
    this.#untied = new State(loaded);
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
    return new State(this.#loaded, idl.record(idl.text)(pairs, "pairs"));
  }

  destroy() {
    this.#destroyed = true;
    this.#untied.destroy();
  }
}

/** @param {unknown} source @param {unknown} options */
async function loadModel(source, options = {}) {
  const given = loadOptions(options, "loadModel");
  const { device, dims = {}, threads = 0, plainSums, cache, signal } = given;
  const settings = {
    device: idl.optional(idl.text)(device, "device"),
    threads: idl.long(threads, "threads"),
    dims: idl.record(idl.unsignedLong)(dims, "dims"),
    allowTf32: false,
    plainSums: Boolean(plainSums),
    cache: idl.optional(idl.text)(cache, "cache"),
  };
  return new Model(await load(findDownload(source, given) ?? copySource(source), settings, signal));
}

/** @param {unknown} bytes */
function setMemoryLimit(bytes) {
  if (typeof bytes !== "number" || !Number.isInteger(bytes))
    throw idl.mismatch(bytes, "the limit", "a count of bytes");
  addon.setMemoryLimit(idl.unsignedLongLong(bytes, "the limit"));
}

const memoryInUse = () => addon.memoryInUse();

module.exports = { loadModel, memoryInUse, setMemoryLimit };
