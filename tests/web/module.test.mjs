// A module that `weftnn convert` wrote, on navigator.ml in Chromium. test_web.py writes it.
import test from "node:test";
import { openEmpty } from "./browser.mjs";

async function runModule(folder) {
  await import("weftnn/global");
  const { checkOutputs, readCase } = await import("/bench/web/case.mjs");
  const stored = await readCase(folder);
  const context = await navigator.ml.createContext();
  const { build } = await import(`${folder}/net.mjs`);
  const graph = await build(new MLGraphBuilder(context), { dims: stored.dims });
  const [inputs, outputs, results] = [{}, {}, {}];
  for (const { name, dataType, shape, data } of stored.input) {
    inputs[name] = await context.createTensor({ dataType, shape, writable: true });
    context.writeTensor(inputs[name], data);
  }
  for (const { name, dataType, shape } of stored.output) {
    outputs[name] = await context.createTensor({ dataType, shape, readable: true });
  }
  context.dispatch(graph, inputs, outputs);
  for (const { name, data } of stored.output) {
    results[name] = { data: new data.constructor(await context.readTensor(outputs[name])) };
  }
  checkOutputs(stored, results);
}

test("the module gives the model's stored outputs", async (t) => {
  const page = await openEmpty(t, { isolated: false });
  await page.evaluate(runModule, "/models/module");
});
