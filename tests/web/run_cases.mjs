// Runs the models in a list that test_web.py wrote, and writes their outputs in its place. A
// tensor's `data` is its bytes in base64, or its strings. Usage: node run_cases.mjs FILE
import { readFileSync, writeFileSync } from "node:fs";
import { loadModel } from "weftnn";
import { ARRAYS } from "../../bindings/node/lib/data.cjs";

const decode = ({ dataType }, data) =>
  Array.isArray(data)
    ? data
    : new ARRAYS[dataType](Uint8Array.from(Buffer.from(data, "base64")).buffer);
const encode = (data) => (Array.isArray(data) ? data : Buffer.from(data.buffer).toString("base64"));

async function runCase({ path, inputs }) {
  const model = await loadModel(path);
  const feeds = model.inputs.map((port, k) => [
    port.name,
    { shape: inputs[k].shape, data: decode(port, inputs[k].data) },
  ]);
  const outputs = await model.run(Object.fromEntries(feeds)).finally(() => model.destroy());
  const tensors = model.outputs.map(({ name }) => outputs[name]);
  return tensors.map(({ shape, data }) => ({ shape, data: encode(data) }));
}

const results = [];
for (const item of JSON.parse(readFileSync(process.argv[2], "utf8"))) {
  results.push(await runCase(item).catch((error) => error.message));
}
writeFileSync(process.argv[2], JSON.stringify(results));
