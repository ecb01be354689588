// Web IDL's conversions of JavaScript values. `what` names the value in an error.
"use strict";

const { inspect } = require("node:util");

/** @template T @typedef {(value: any, what: string) => T} Converter */

/** @param {unknown} value @param {string} what @param {string} expected */
function mismatch(value, what, expected) {
  const found = inspect(value, { depth: -1, maxArrayLength: 4, maxStringLength: 64 });
  return new TypeError(`${what} is ${found}, expected ${expected}`);
}

/** @param {unknown} value */
const isObject = (value) => Object(value) === value;

/** @param {any} value */
const isIterable = (value) => isObject(value) && typeof value[Symbol.iterator] === "function";

/** @type {Converter<string>} */
const text = (value) => `${value}`;

/** @type {Converter<number>} */
function real(value, what) {
  const number = typeof value === "bigint" ? NaN : +value;
  if (!Number.isFinite(number)) throw mismatch(value, what, "a finite number");
  return number;
}

/** @type {Converter<number>} */
function float(value, what) {
  const number = Math.fround(real(value, what));
  if (!Number.isFinite(number)) throw mismatch(value, what, "a number that float32 can hold");
  return number;
}

/** An integer with [EnforceRange].
 * @param {number} low @param {number} high @returns {Converter<number>} */
const integer = (low, high) => (value, what) => {
  const number = Math.trunc(real(value, what));
  if (number < low || number > high) throw mismatch(value, what, `${low} to ${high}`);
  return number + 0; // which makes -0 into 0
};
const long = integer(-(2 ** 31), 2 ** 31 - 1);
const unsignedLong = integer(0, 2 ** 32 - 1);
const unsignedLongLong = integer(0, Number.MAX_SAFE_INTEGER);

/** An MLNumber. A BigInt of more than 64 bits saturates in a cast just as its double does.
 * @type {Converter<number | bigint>} */
function number(value) {
  const numeric = /** @type {number | bigint} */ (-(-value)); // ToNumeric
  return numeric >= -(2n ** 63n) && numeric < 2n ** 64n ? numeric : Number(numeric);
}

/** @template {string} T @param {readonly T[]} choices @returns {Converter<T>} */
const enumeration = (choices) => (value, what) => {
  const choice = /** @type {T} */ (`${value}`);
  if (!choices.includes(choice)) throw mismatch(value, what, `one of ${choices.join(", ")}`);
  return choice;
};

/** @template T @param {Converter<T>} convert @returns {Converter<T[]>} */
const sequence = (convert) => (value, what) => {
  if (!isIterable(value)) throw mismatch(value, what, "a sequence");
  return Array.from(value, (item, index) => convert(item, `${what}[${index}]`));
};

/** @template T @param {Converter<T>} convert @returns {Converter<[string, T][]>} */
const record = (convert) => (value, what) => {
  if (!isObject(value)) throw mismatch(value, what, "an object");
  return Object.entries(value).map(([name, item]) => [name, convert(item, `${what}.${name}`)]);
};

/** @type {Converter<Record<string, any>>} */
function dictionary(value, what) {
  if (value === undefined || value === null) return {};
  if (!isObject(value)) throw mismatch(value, what, "an object");
  return value;
}

/** How many letters have to be added, dropped or changed. @param {string} a @param {string} b */
function editDistance(a, b) {
  let row = Array.from({ length: b.length + 1 }, (_, k) => k);
  for (const letter of a) {
    const above = row;
    row = [above[0] + 1];
    for (let k = 0; k < b.length; k++) {
      row.push(Math.min(above[k] + Number(letter !== b[k]), above[k + 1] + 1, row[k] + 1));
    }
  }
  return row[b.length];
}

/** A dictionary that, unlike WebNN's, refuses a key it does not know.
 * @param {string[]} keys @returns {Converter<Record<string, any>>} */
const closedDictionary = (keys) => (value, what) => {
  const members = dictionary(value, what);
  const unknown = Object.keys(members).find((key) => !keys.includes(key));
  if (unknown === undefined) return members;
  const [nearest] = [...keys].sort((a, b) => editDistance(unknown, a) - editDistance(unknown, b));
  throw new TypeError(`${what} has no option '${unknown}'; the nearest is '${nearest}'`);
};

/** @template T @param {Converter<T>} convert @returns {Converter<T | undefined>} */
const optional = (convert) => (value, what) =>
  value === undefined ? undefined : convert(value, what);

/** Keeps the hidden state of an interface's objects, and so tells them from imitations.
 * @template State */
class Interface {
  /** @type {WeakMap<object, State>} */
  #states = new WeakMap();
  #class;

  /** @param {Function} type */
  constructor(type) {
    this.#class = type;
    for (const name of Object.getOwnPropertyNames(type.prototype)) {
      Object.defineProperty(type.prototype, name, { enumerable: name !== "constructor" });
    }
    const tag = { value: type.name, configurable: true };
    Object.defineProperty(type.prototype, Symbol.toStringTag, tag);
  }

  /** @param {State} state @param {any} object */
  create(state, object = Object.create(this.#class.prototype)) {
    this.#states.set(object, state);
    return object;
  }

  /** @param {any} value @returns {State} */
  state = (value, what = "this") => {
    const state = this.#states.get(value);
    if (!state) throw mismatch(value, what, `an instance of ${this.#class.name}`);
    return state;
  };
}

function illegalConstructor() {
  throw new TypeError("Illegal constructor");
}

/** @param {string} message */
const invalidState = (message) => new DOMException(message, "InvalidStateError");

module.exports = {
  Interface,
  closedDictionary,
  dictionary,
  enumeration,
  float,
  illegalConstructor,
  invalidState,
  isIterable,
  isObject,
  long,
  mismatch,
  number,
  optional,
  real,
  record,
  sequence,
  text,
  unsignedLong,
  unsignedLongLong,
};
