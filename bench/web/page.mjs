// In a fresh page: times one engine on one model.
import { checkOutputs, readCase } from "./case.mjs";

/** Each fetches its engine and the model, and gives a function that runs it.
 * @type {Record<string, (url: string, threads: number, inputs: import("./case.mjs").Tensor[]) =>
 *   Promise<() => Promise<any>>>} */
const ENGINES = {
  async weftnn(url, threads, inputs) {
    const { loadModel } = await import(`${"/build-wasm/weftnn.mjs"}`);
    const model = await loadModel(url, { threads });
    const feeds = Object.fromEntries(inputs.map(({ name, ...tensor }) => [name, tensor]));
    return () => model.run(feeds);
  },
  // Its smallest build, and on the main thread, which is its default and its fastest way.
  async "onnxruntime-web"(url, threads, inputs) {
    const ort = await import(`${"/peer/ort.wasm.min.mjs"}`);
    ort.env.wasm.numThreads = threads;
    const session = await ort.InferenceSession.create(url);
    const feeds = inputs.map((x) => [x.name, new ort.Tensor(x.dataType, x.data, x.shape)]);
    return () => session.run(Object.fromEntries(feeds));
  },
};

/** Runs before these are over have not had the optimising compiler's code. */
const WARM_UP = { runs: 3, ms: 1000 };

/** Gives milliseconds: from nothing to the first result, and for each later run.
 * @param {{engine: string, folder: string, threads: number, seconds: number}} job */
export async function measure({ engine, folder, threads, seconds }) {
  const stored = await readCase(folder);
  const start = performance.now();
  const run = await ENGINES[engine](`${folder}/model.onnx`, threads, stored.input);
  const outputs = await run();
  const first = performance.now() - start;
  checkOutputs(stored, outputs);

  /** @param {number} runs @param {number} ms */
  async function repeat(runs, ms) {
    const times = [];
    for (const end = performance.now() + ms; times.length < runs || performance.now() < end;) {
      const before = performance.now();
      await run();
      times.push(performance.now() - before);
    }
    return times;
  }
  await repeat(WARM_UP.runs, WARM_UP.ms);
  const times = await repeat(3, 1000 * seconds);
  checkOutputs(stored, await run());
  return { first, times };
}
