// Memory for the copies of a run's inputs, which the next run uses again. Fresh memory for a
// decoder's cache on every token costs page faults and garbage collections.
"use strict";

/** Smaller inputs are cheap to allocate. */
const SMALLEST = 16384;
const ALIGNMENT = 64;

/** Serves one run at a time. */
class Staging {
  #memory = new Uint8Array(0);
  #needed = 0;

  /** @param {Uint8Array} bytes */
  copy = (bytes) => {
    if (bytes.length < SMALLEST) return bytes.slice();
    const start = this.#needed;
    this.#needed += Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT;
    if (this.#needed > this.#memory.length) return bytes.slice();
    this.#memory.set(bytes, start);
    return this.#memory.subarray(start, start + bytes.length);
  };

  /** Ends the life of the copies, and makes room for as much again and for a cache's growth. */
  reset() {
    const { length } = this.#memory;
    if (this.#needed > length || this.#needed < length / 4) {
      this.#memory = new Uint8Array(Math.min(Math.ceil(1.5 * this.#needed), 2 ** 31));
    }
    this.#needed = 0;
  }
}

module.exports = { Staging };
