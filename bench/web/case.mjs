// In a page: a model's stored inputs and outputs, as bench/in_browser.py writes them.

/** @typedef {{name: string, dataType: string, shape: number[], data: any}} Tensor */

/** @type {Record<string, any>} */
const ARRAYS = {
  float32: Float32Array,
  int64: BigInt64Array,
  int32: Int32Array,
  uint8: Uint8Array,
};

/** @param {string} folder a URL
 * @returns {Promise<{input: Tensor[], output: Tensor[], dims: object, tolerance: number}>} */
export async function readCase(folder) {
  const found = await (await fetch(`${folder}/case.json`)).json();
  for (const stem of ["input", "output"]) {
    for (const [k, tensor] of found[stem].entries()) {
      const bytes = await (await fetch(`${folder}/${stem}_${k}.bin`)).arrayBuffer();
      tensor.data = new ARRAYS[tensor.dataType](bytes);
    }
  }
  return found;
}

/** Throws unless each output is within `tolerance` of its largest expected magnitude.
 * @param {{output: Tensor[], tolerance: number}} expected
 * @param {Record<string, {data: any}>} outputs */
export function checkOutputs({ output, tolerance }, outputs) {
  for (const { name, data } of output) {
    let [largest, error] = [0, 0];
    for (let i = 0; i < data.length; i++) {
      largest = Math.max(largest, Math.abs(Number(data[i])));
      error = Math.max(error, Math.abs(Number(data[i]) - Number(outputs[name].data[i])));
    }
    if (!(error <= tolerance * largest)) throw new Error(`${name} is off by ${error / largest}`);
  }
}
