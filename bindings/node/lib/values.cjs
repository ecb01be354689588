// A model's inputs and outputs of every kind, to and from the addon's lists of arrays.
"use strict";

const { isMap } = require("node:util").types;
const data = require("./data.cjs");
const idl = require("./idl.cjs");

/** @typedef {import("../types/index.cjs").ModelPort} ModelPort */
/** @typedef {import("./addon.cjs").Input} Input */
/** @typedef {import("./addon.cjs").InputArray} InputArray */
/** @typedef {import("./addon.cjs").Output} Output */
/** @typedef {import("./addon.cjs").OutputValue} OutputValue */

/** In the order of the C API's weft_value_kind. */
const KINDS = ["tensor", "sequence", "map", "mapSequence", "none"];
/** @param {Uint8Array} bytes @returns {Uint8Array} */
const freshCopy = (bytes) => bytes.slice();
const inputFields = idl.closedDictionary(["data", "shape", "dataType"]);

/** The port's shape, with its one dynamic size, if any, worked out from the element count.
 * @param {Pick<ModelPort, "dataType" | "shape">} port @param {number} count @param {string} what */
function inferShape({ dataType, shape }, count, what) {
  const fixed = shape?.filter((size) => typeof size === "number") ?? [];
  if (!shape || shape.length - fixed.length > 1) {
    throw new TypeError(`${what} has several dynamic sizes: give it as {data, shape}`);
  }
  const step = fixed.reduce((product, size) => product * size, 1);
  const packed = dataType === "int4" || dataType === "uint4";
  // No length implies a size beside a 0, and a last byte may hold one 4-bit element or two.
  if (shape.length > fixed.length && (step === 0 || (packed && step === 1))) {
    throw new TypeError(`${what} has a size that its length cannot tell: give it as {data, shape}`);
  }
  const rest = packed ? Math.floor((2 * count) / step) : Math.ceil(count / step);
  return shape.map((size) => (typeof size === "number" ? size : rest));
}

/** @param {unknown} list @param {string} what @returns {string[]} */
function copyStrings(list, what) {
  if (!Array.isArray(list)) throw idl.mismatch(list, what, "an array of strings");
  return Array.from(list, (item, k) => {
    if (typeof item !== "string") throw idl.mismatch(item, `${what}: element ${k}`, "a string");
    if (!/\p{Surrogate}/u.test(item)) return item;
    throw new TypeError(`${what}: string ${k} has half a surrogate pair, which UTF-8 cannot hold`);
  });
}

/** @param {Pick<ModelPort, "dataType" | "shape">} port @param {any} given @param {string} what
 * @returns {InputArray} */
function copyTensor(port, given, what, copy = freshCopy) {
  const { dataType } = port;
  const isDescribed = idl.isObject(given) && !ArrayBuffer.isView(given) && !Array.isArray(given);
  if (isDescribed) inputFields(given, what);
  idl.optional(idl.enumeration([dataType]))(given?.dataType, `${what}: dataType`);
  const array = given?.data ?? given;
  if (dataType !== "string" && !data.holds(array, dataType)) {
    throw idl.mismatch(array, what, `${data.ARRAYS[dataType].name}, for ${dataType}`);
  }
  const elements =
    dataType === "string" ? copyStrings(array, what) : copy(data.bytesOf(array, dataType, what));
  const shape =
    idl.optional(data.shape)(given.shape, `${what}: shape`) ?? inferShape(port, array.length, what);
  return { what, dataType, shape, elements };
}

/** A map's keys or values. An object's keys are all strings, so those may spell integers.
 * @param {ModelPort["dataType"]} dataType @param {unknown[]} items @param {string} what */
function copyColumn(dataType, items, what) {
  /** @param {any} item */
  const toElement = (item) => {
    if (dataType !== "int64" && typeof item === "number") return item;
    const isInteger = dataType === "int64" && /^-?\d+$/.test(String(item));
    if (isInteger && BigInt.asIntN(64, BigInt(item)) === BigInt(item)) return BigInt(item);
    throw idl.mismatch(item, `one of ${what}`, `a number of type ${dataType}`);
  };
  /** @type {any} */
  const TypedArray = dataType === "string" ? undefined : data.ARRAYS[dataType];
  const array = TypedArray ? TypedArray.from(items, toElement) : items;
  return copyTensor({ dataType, shape: [items.length] }, array, what);
}

/** @param {ModelPort} port @param {any} given @param {string} what */
function copyArrays({ kind, dataType, keyType, shape }, given, what, copy = freshCopy) {
  if (kind === "sequence") {
    if (!Array.isArray(given)) throw idl.mismatch(given, what, "an array of tensors");
    return Array.from(given, (item, k) =>
      copyTensor({ dataType, shape }, item, `item ${k} of ${what}`),
    );
  }
  if (!keyType) return [copyTensor({ dataType, shape }, given, what, copy)];
  if (!idl.isObject(given) || Array.isArray(given) || ArrayBuffer.isView(given)) {
    throw idl.mismatch(given, what, "a Map or an object");
  }
  const map = isMap(given) ? given : new Map(Object.entries(given));
  return [
    copyColumn(keyType, [...map.keys()], `the keys of ${what}`),
    copyColumn(dataType, [...map.values()], `the values of ${what}`),
  ];
}

/** Copies an input, so that the caller may change it at once.
 * @param {readonly ModelPort[]} ports @param {number} index @param {any} given @returns {Input} */
function copyInput(ports, index, given, copy = freshCopy) {
  const port = ports[index];
  const absent = port.optional && (given === undefined || given === null);
  const kind = KINDS.indexOf(absent ? "none" : (port.kind ?? "tensor"));
  return {
    index,
    kind,
    arrays: absent ? [] : copyArrays(port, given, `input '${port.name}'`, copy),
  };
}

/** @param {Output} output */
function wrapArray({ dataType, shape, elements }) {
  /** @type {any} */
  const array =
    dataType === "string"
      ? elements
      : new data.ARRAYS[dataType](/** @type {ArrayBuffer} */ (elements));
  return { dataType, shape, data: array };
}

/** @param {OutputValue} output */
function wrapValue({ kind, arrays }) {
  const tensors = arrays.map(wrapArray);
  if (KINDS[kind] === "sequence") return tensors;
  if (tensors.length < 2) return tensors[0] ?? null;
  const [{ data: keys }, values] = tensors;
  const list = Array.from(keys);
  /** @param {unknown} _ @param {number} row */
  const toMap = (_, row) =>
    new Map(list.map((key, k) => [key, values.data[row * list.length + k]]));
  return KINDS[kind] === "map" ? toMap(null, 0) : Array.from({ length: values.shape[0] }, toMap);
}

module.exports = { copyInput, wrapArray, wrapValue };
