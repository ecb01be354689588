// Data types, descriptors and the buffers that hold their data.
"use strict";

const { isAnyArrayBuffer, isTypedArray } = require("node:util").types;
const addon = require("./addon.cjs");
const idl = require("./idl.cjs");

/** @typedef {import("../types/index.cjs").DataType} DataType */

/** The array that holds each type. A 16-bit float is held as its bits. */
const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int4: Uint8Array,
  uint4: Uint8Array,
  bool: Uint8Array,
  float64: Float64Array,
  int16: Int16Array,
  uint16: Uint16Array,
  bfloat16: Uint16Array,
};

const dataType = idl.enumeration(addon.supportLimits().input.dataTypes);
const shape = idl.sequence(idl.unsignedLong);

/** Converts an MLOperandDescriptor. @param {unknown} value */
function descriptor(value) {
  const given = idl.dictionary(value, "descriptor");
  return { dataType: dataType(given.dataType, "dataType"), shape: shape(given.shape, "shape") };
}

/** Whether `value` is a typed array for `type`, from any realm.
 * @param {unknown} value @param {DataType} type @returns {value is NodeJS.TypedArray} */
function holds(value, type) {
  /** @type {string} */
  const name = isTypedArray(value) ? value[Symbol.toStringTag] : "";
  return name === ARRAYS[type].name || (type === "float16" && name === "Float16Array");
}

/** A view of the bytes of a buffer source, which must suit `type`.
 * @param {unknown} source @param {DataType} type @param {string} what */
function bytesOf(source, type, what) {
  if (isAnyArrayBuffer(source)) return new Uint8Array(source);
  if (holds(source, type) || holds(source, "uint8")) {
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  }
  const arrays = new Set([ARRAYS[type].name, "Uint8Array"]);
  throw idl.mismatch(source, what, `${[...arrays].join(", ")} or ArrayBuffer`);
}

module.exports = { ARRAYS, bytesOf, dataType, descriptor, holds, shape };
