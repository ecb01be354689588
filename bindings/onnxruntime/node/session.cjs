// ONNX Runtime's InferenceSession.
"use strict";

const addon = require("../../node/lib/addon.cjs");
const data = require("../../node/lib/data.cjs");
const idl = require("../../node/lib/idl.cjs");
const { copySource, load } = require("../../node/lib/jobs.cjs");
const { Staging } = require("../../node/lib/staging.cjs");
const { copyInput, wrapValue } = require("../../node/lib/values.cjs");
const { loadOptions, runLimits } = require("./options.cjs");
const { Tensor, elementsOf, isTensor } = require("./tensor.cjs");

/** @typedef {import("../../node/types/index.cjs").ModelPort} ModelPort */

const CREATING = Symbol("creating");

/** @param {ModelPort} port */
function describe({ name, kind, optional, dataType, shape = [] }) {
  if (kind || optional) return { name, isTensor: false };
  return { name, isTensor: true, type: dataType, shape: [...shape] };
}

/** @param {unknown} buffer @param {number} offset @param {unknown} length */
function partOf(buffer, offset, length) {
  const bytes = data.bytesOf(buffer, "uint8", "the model");
  const size = length ?? bytes.length - offset;
  if (typeof size !== "number") throw idl.mismatch(length, "byteLength", "a number");
  if (
    ![offset, size].every(Number.isInteger) ||
    offset < 0 ||
    size <= 0 ||
    offset + size > bytes.length
  ) {
    throw new RangeError(
      `byteOffset ${offset} and byteLength ${size} are no part of a buffer of ${bytes.length} bytes`,
    );
  }
  return bytes.subarray(offset, offset + size);
}

/** A feed, in the form that `copyInput` takes. @param {ModelPort} port @param {any} feed */
function toInput({ name, kind, dataType, optional }, feed) {
  const what = `input '${name}'`;
  /** @param {any} tensor */
  const unwrap = (tensor) => {
    const elements = elementsOf(tensor, what);
    if (tensor.type !== dataType) throw idl.mismatch(tensor.type, `the type of ${what}`, dataType);
    return { data: elements, shape: tensor.dims };
  };
  if (feed === undefined && !optional) throw new TypeError(`${what} is missing in 'feeds'`);
  if (kind === "sequence" && Array.isArray(feed)) return feed.map(unwrap);
  return kind || (optional && (feed ?? null) === null) ? feed : unwrap(feed);
}

/** @param {any} value What `wrapValue` gave. @returns {unknown} */
function toOutput(value) {
  if (Array.isArray(value)) return value.map(toOutput);
  return value?.dataType ? new Tensor(value.dataType, value.data, value.shape) : value;
}

/** Copies a result into the caller's own tensor. The engine does not write there itself, since the
 * caller could detach the buffer during the run.
 * @param {Tensor} target @param {any} result @param {string} name */
function fill(target, result, name) {
  const what = `the tensor for output '${name}'`;
  const elements = elementsOf(target, what);
  const found = `${target.type} [${target.dims}]`;
  const needed = result?.dataType
    ? `${result.dataType} [${result.shape}]`
    : "null, as it is no tensor";
  if (found !== needed) throw new TypeError(`${what} is ${found}, expected ${needed}`);
  const suits =
    result.dataType === "string" ? Array.isArray(elements) : data.holds(elements, result.dataType);
  if (!suits || elements.length !== result.data.length) {
    throw idl.mismatch(
      elements,
      `the data of ${what}`,
      `${result.data.constructor.name}(${result.data.length})`,
    );
  }
  if (Array.isArray(elements)) Object.assign(elements, result.data);
  else elements.set(result.data);
  return target;
}

class InferenceSession {
  #loaded;
  #outputIndices;
  /** The runs that the addon has, aborted ones too. @type {Set<Promise<unknown>>} */
  #running = new Set();
  /** A run takes this, and the last to end leaves its own. @type {Staging | undefined} */
  #spare;
  #released = false;

  /** @param {symbol} key @param {addon.LoadedModel} loaded */
  constructor(key, loaded) {
    if (key !== CREATING) throw new TypeError("a session is made by InferenceSession.create");
    this.#loaded = loaded;
    this.inputMetadata = loaded.inputs.slice(0, loaded.inputCount).map(describe);
    this.outputMetadata = loaded.outputs.map(describe);
    this.inputNames = this.inputMetadata.map(({ name }) => name);
    this.outputNames = this.outputMetadata.map(({ name }) => name);
    this.#outputIndices = new Map(this.outputNames.map((name, index) => [name, index]));
  }

  /** @param {unknown} model @param {any[]} rest The options, after an offset and a length if any. */
  static async create(model, ...rest) {
    const isPart = typeof rest[0] === "number";
    const source = copySource(isPart ? partOf(model, rest[0], rest[1]) : model);
    const options = idl.dictionary(rest[isPart ? 2 : 0], "options");
    const settings = await loadOptions(options, typeof source === "string");
    return new InferenceSession(CREATING, await load(source, settings, options.signal));
  }

  /** Whether the second argument of `run` is its fetches, or else its options. @param {any} value */
  #isFetches(value) {
    if (Array.isArray(value) || isTensor(value)) return true;
    return Object.entries(idl.dictionary(value, "the fetches or options")).some(
      ([name, item]) => isTensor(item) || (item === null && this.#outputIndices.has(name)),
    );
  }

  /** @param {any} fetches @returns {{ name: string, index: number, target: Tensor | null }[]} */
  #readFetches(fetches) {
    if (isTensor(fetches) || (Array.isArray(fetches) && fetches.length === 0)) {
      throw idl.mismatch(
        fetches,
        "'fetches'",
        "the names of some outputs, or an object with them as keys",
      );
    }
    const targets = Array.isArray(fetches)
      ? new Map(fetches.map((name) => [name, null]))
      : Object.entries(fetches);
    return Array.from(targets, ([name, target]) => {
      if (typeof name !== "string") throw idl.mismatch(name, "an item of 'fetches'", "a name");
      const index = this.#outputIndices.get(name);
      if (index === undefined) {
        throw new RangeError(
          `'fetches' has '${name}', expected one of ${this.outputNames.join(", ")}`,
        );
      }
      if (target) elementsOf(target, `the tensor for output '${name}'`);
      return { name, index, target };
    });
  }

  /** As in onnxruntime-node, a feed that is no input is ignored. @param {any} feeds
   * @param {Staging} staging */
  #copyFeeds(feeds, staging) {
    if (!idl.isObject(feeds) || Array.isArray(feeds) || isTensor(feeds)) {
      throw idl.mismatch(feeds, "'feeds'", "an object with a Tensor for each input's name");
    }
    const { inputs, inputCount } = this.#loaded;
    return inputs.flatMap((port, index) => {
      const feed = feeds[port.name];
      return index >= inputCount && feed === undefined
        ? []
        : [copyInput(inputs, index, toInput(port, feed), staging.copy)];
    });
  }

  get #handle() {
    if (this.#released) throw idl.invalidState("the session is released");
    return this.#loaded.handle;
  }

  /** @param {unknown} feeds @param {unknown[]} rest The fetches, if any, and the options. */
  async run(feeds, ...rest) {
    const hasFetches = this.#isFetches(rest[0]);
    const fetches = this.#readFetches(hasFetches ? rest[0] : this.outputNames);
    const limits = runLimits(
      idl.dictionary(hasFetches ? rest[1] : (rest[1] ?? rest[0]), "options"),
    );
    const staging = this.#spare ?? new Staging();
    this.#spare = undefined;
    const inputs = this.#copyFeeds(feeds, staging);
    const outputs = fetches.map(({ index }) => index);
    const handle = this.#handle;
    const results = await limits.watch(() => {
      const run = limits.start(() =>
        addon.runSession(handle, inputs, outputs, limits.seconds, limits.ticket),
      );
      this.#running.add(run);
      return run.finally(() => {
        this.#running.delete(run);
        staging.reset();
        this.#spare = staging;
      });
    });
    return Object.fromEntries(
      fetches.map(({ name, target }, k) => {
        const result = wrapValue(results[k]);
        return [name, target ? fill(target, result, name) : toOutput(result)];
      }),
    );
  }

  /** As in onnxruntime-node, profiling starts with the load or never. */
  startProfiling() {}

  endProfiling() {
    return addon.endTrace(this.#handle);
  }

  async release() {
    this.#released = true;
    await Promise.allSettled(this.#running);
    this.#spare = undefined;
    addon.destroy(this.#loaded.handle);
  }
}

module.exports = { InferenceSession };
