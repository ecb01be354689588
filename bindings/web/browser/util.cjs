// What ../../node/lib uses of node:util and node:url. These tests hold across realms, as Node's do.
"use strict";

/** Calls a built-in getter on `value`. Gives undefined if that is not of its class.
 * @param {object} prototype @param {PropertyKey} key @param {unknown} value */
function builtIn(prototype, key, value) {
  try {
    return Reflect.get(prototype, key, value);
  } catch {
    return undefined;
  }
}

// A page that is not isolated has no SharedArrayBuffer class, but can get such a buffer.
const isShared = (/** @type {unknown} */ value) =>
  Object.prototype.toString.call(value) === "[object SharedArrayBuffer]";

/** @type {Record<string, (value: unknown) => boolean>} */
const types = {
  isAnyArrayBuffer: (value) =>
    !ArrayBuffer.isView(value) &&
    (builtIn(ArrayBuffer.prototype, "byteLength", value) !== undefined || isShared(value)),
  isTypedArray: (value) => builtIn(Int8Array.prototype, Symbol.toStringTag, value) !== undefined,
  isMap: (value) => builtIn(Map.prototype, "size", value) !== undefined,
};

/** @param {unknown} value @param {{maxStringLength: number}} options */
function inspect(value, { maxStringLength }) {
  if (typeof value === "string") return `'${value.slice(0, maxStringLength)}'`;
  if (typeof value === "bigint") return `${value}n`;
  if (Object(value) !== value) return String(value);
  return `[${Object.prototype.toString.call(value).slice("[object ".length)}`;
}

module.exports = { inspect, types };
