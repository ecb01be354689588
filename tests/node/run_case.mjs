// Runs a model on the inputs in a JSON file, and prints its float32 outputs as JSON.
// Usage: node run_case.mjs model|module|onnxruntime-web MODEL INPUTS.json [CLIENT_FOLDER]
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { setFlagsFromString } from "node:v8";
import { MLContext, MLGraphBuilder, loadModel, ml } from "weftnn";
import "weftnn/global";
import { elements } from "./wpt_values.mjs";

const [way, path, inputsPath, clientFolder] = process.argv.slice(2);
const { inputs, dims } = JSON.parse(readFileSync(inputsPath, "utf8"));
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

async function runModel() {
  const feeds = mapValues(inputs, (input) => ({ shape: input.shape, data: elements(input) }));
  const outputs = await (await loadModel(path)).run(feeds);
  return { outputs: mapValues(outputs, ({ data }) => [...data]) };
}

async function runModule() {
  const { define, weightsUrl } = await import(pathToFileURL(path));
  const context = await ml.createContext();
  const builder = new MLGraphBuilder(context);
  const operands = await define(builder, { dims, weights: readFileSync(weightsUrl) });
  const graph = await builder.build(operands);
  const [feeds, results, outputs] = [{}, {}, {}];
  for (const [name, input] of Object.entries(inputs)) {
    feeds[name] = await context.createTensor({ ...input, writable: true });
    context.writeTensor(feeds[name], elements(input));
  }
  for (const [name, { dataType, shape }] of Object.entries(operands)) {
    results[name] = await context.createTensor({ dataType, shape, readable: true });
  }
  context.dispatch(graph, feeds, results);
  for (const name in results) {
    outputs[name] = [...new Float32Array(await context.readTensor(results[name]))];
  }
  return { outputs };
}

/** Also gives the outputs of a run in which `dispatch` does nothing. */
async function runClient() {
  // Optimising the client's WebAssembly would take longer than the test.
  setFlagsFromString("--liftoff-only");
  globalThis.GPUDevice = class {};
  const entry = createRequire(join(clientFolder, "/")).resolve("onnxruntime-web/all");
  const ort = await import(pathToFileURL(join(entry, "../ort.all.bundle.min.mjs")));
  ort.env.wasm.numThreads = 1;
  const options = { executionProviders: ["webnn"], freeDimensionOverrides: dims };
  const feeds = mapValues(inputs, (x) => new ort.Tensor(x.dataType, elements(x), x.shape));
  const run = async () => {
    const session = await ort.InferenceSession.create(readFileSync(path), options);
    const outputs = mapValues(await session.run(feeds), ({ data }) => [...data]);
    await session.release();
    return outputs;
  };
  const { dispatch } = MLContext.prototype;
  MLContext.prototype.dispatch = () => {};
  const withoutDispatch = await run();
  let dispatches = 0;
  MLContext.prototype.dispatch = function (...given) {
    dispatches++;
    dispatch.apply(this, given);
  };
  return { withoutDispatch, outputs: await run(), dispatches };
}

const ways = { model: runModel, module: runModule, "onnxruntime-web": runClient };
console.log(JSON.stringify(await ways[way]()));
