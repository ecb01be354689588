// ONNX Runtime's Tensor, for data in the CPU's memory.
"use strict";

const { ARRAYS, holds } = require("../../node/lib/data.cjs");
const idl = require("../../node/lib/idl.cjs");

/** @typedef {import("../../node/types/index.cjs").DataType} DataType */

const numericTypes = /** @type {DataType[]} */ (Object.keys(ARRAYS));
const tensorType = idl.enumeration([...numericTypes, /** @type {const} */ ("string")]);

/** It is looked up late, since a program may install a polyfill. @returns {any} */
const float16Array = () => Reflect.get(globalThis, "Float16Array");

/** @param {any} data */
function inferType(data) {
  if (Array.isArray(data) && typeof data[0] === "string") return "string";
  if (Array.isArray(data) && typeof data[0] === "boolean") return "bool";
  if (data instanceof Uint8ClampedArray) return "uint8";
  const name = data?.[Symbol.toStringTag];
  const type = numericTypes.find(
    (each) => name?.toLowerCase() === `${each}array`.replace(/^u?int64/, "big$&"),
  );
  if (type) return type;
  throw idl.mismatch(
    data,
    "the data of a tensor with no type",
    "a typed array, strings or booleans",
  );
}

/** @param {DataType | "string"} type @param {any} data */
function toElements(type, data) {
  const what = `the data of a ${type} tensor`;
  if (type === "string") {
    if (Array.isArray(data)) return data;
    throw idl.mismatch(data, what, "an array of strings");
  }
  const Halves = type === "float16" && float16Array();
  if (Halves && data instanceof Halves) return data;
  if (holds(data, type))
    return Halves ? new Halves(data.buffer, data.byteOffset, data.length) : data;
  const TypedArray = Halves || ARRAYS[type];
  // These arrays hold bit patterns, which numbers would be mistaken for.
  const encoded = !Halves && ["float16", "bfloat16", "int4", "uint4"].includes(type);
  if (
    (Array.isArray(data) && !encoded) ||
    (type === "uint8" && data instanceof Uint8ClampedArray)
  ) {
    return TypedArray.from(data, type.endsWith("int64") ? BigInt : undefined);
  }
  throw idl.mismatch(data, what, TypedArray.name);
}

/** @param {unknown} dims */
function countElements(dims) {
  if (!Array.isArray(dims) || !dims.every(Number.isSafeInteger)) {
    throw idl.mismatch(dims, "a tensor's dims", "an array of integers");
  }
  if (dims.some((size) => size < 0))
    throw new RangeError(`the dims [${dims}] have a negative size`);
  return dims.reduce((count, size) => count * size, 1);
}

/** Each copy of onnxruntime-common has a class of its own, so a tensor is known by its members.
 * @param {any} value @returns {value is Tensor} */
const isTensor = (value) =>
  idl.isObject(value) &&
  typeof value.type === "string" &&
  Array.isArray(value.dims) &&
  "data" in value;

/** Its own fields are those of ONNX Runtime's, which programs read from a tensor, from its JSON,
 * and from its copy in a worker. */
class Tensor {
  /** @type {any} */
  cpuData;
  dataLocation = "cpu";

  /** @param {any[]} args The type, which may be left out, the data and the dims. */
  constructor(...args) {
    if (args[0]?.location !== undefined) {
      const { location, type, data, dims } = args[0];
      this.dataLocation = idl.enumeration(["cpu-pinned"])(location, "a tensor's location");
      args = [type, data, dims];
    }
    const [type, data, dims] = typeof args[0] === "string" ? args : [inferType(args[0]), ...args];
    this.type = tensorType(type, "a tensor's type");
    this.cpuData = toElements(this.type, data);
    /** @type {readonly number[]} */
    this.dims = dims === undefined ? [this.data.length] : dims;
    this.size = countElements(this.dims);
    const length = this.type.endsWith("int4") ? Math.ceil(this.size / 2) : this.size;
    if (this.data.length !== length) {
      throw new TypeError(
        `the data has a length of ${this.data.length}, expected ${length} for the dims [${this.dims}]`,
      );
    }
  }

  get location() {
    return this.dataLocation;
  }

  get data() {
    if (this.dataLocation === "none") throw idl.invalidState("the tensor is disposed");
    return this.cpuData;
  }

  /** @param {string} type @param {unknown} data @param {unknown} [dims] */
  static fromPinnedBuffer(type, data, dims) {
    return new Tensor({ location: "cpu-pinned", type, data, dims });
  }

  /** Holds for onnxruntime-common's tensors too, which libraries mix with these.
   * @param {any} value */
  static [Symbol.hasInstance](value) {
    const isCommon = this === Tensor && isTensor(value) && "dataLocation" in value;
    return isCommon || Function.prototype[Symbol.hasInstance].call(this, value);
  }

  /** @param {unknown} dims */
  reshape(dims) {
    return new Tensor(this.type, this.data, dims);
  }

  async getData() {
    return this.data;
  }

  dispose() {
    this.dataLocation = "none";
    this.cpuData = undefined;
  }
}

/** A tensor's own memory, with 16-bit floats as their bits.
 * @param {unknown} tensor @param {string} what */
function elementsOf(tensor, what) {
  if (!isTensor(tensor)) throw idl.mismatch(tensor, what, "a Tensor");
  const { location = "cpu" } = tensor;
  if (location === "none") throw idl.invalidState(`${what} is disposed`);
  idl.enumeration(["cpu", "cpu-pinned"])(location, `the location of ${what}`);
  const { data } = tensor;
  const isHalves = data?.[Symbol.toStringTag] === "Float16Array" && tensor.type === "float16";
  return isHalves ? new Uint16Array(data.buffer, data.byteOffset, data.length) : data;
}

module.exports = { Tensor, elementsOf, isTensor };
