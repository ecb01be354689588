"use strict";

/** Runs jobs one at a time, in the order given. */
class Timeline {
  #pending = 0;
  /** @type {Promise<unknown>} */
  #last = Promise.resolve();

  get idle() {
    return this.#pending === 0;
  }

  /** Starts `job` at once if nothing is pending.
   * @template T @param {() => T | Promise<T>} job @returns {Promise<T>} */
  enqueue(job) {
    const previous = this.idle ? undefined : this.#last;
    const run = async () => {
      try {
        if (previous) await previous;
        return await job();
      } finally {
        this.#pending--;
      }
    };
    this.#pending++;
    const result = run();
    this.#last = result.then(ignore, ignore);
    return result;
  }
}

function ignore() {}

module.exports = { Timeline };
