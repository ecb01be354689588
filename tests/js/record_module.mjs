// Runs a converted module on a builder that records its calls, and prints them as GraphJson.
// Usage: node record_module.mjs MODULE DIMS_AS_JSON
import { readFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";

// The specification's parameters between the operands and the options.
const PARAMETERS = { concat: ["axis"], reshape: ["newShape"], split: ["splits"] };

const graph = { format: "webnn-graph-json", version: 2, inputs: {}, consts: {}, nodes: [] };
let count = 0;

function call(op, ...given) {
  const options = given.pop();
  for (const name of PARAMETERS[op] ?? []) options[name] = given.pop();
  const outputs = (options.splits ?? [0]).map(() => `v${count++}`);
  graph.nodes.push({ id: outputs[0], op, inputs: given.flat(), options, outputs });
  return op === "split" ? outputs : outputs[0];
}

const methods = {
  input(name, descriptor) {
    graph.inputs[name] = descriptor;
    return name;
  },
  constant(descriptor, data) {
    graph.consts[`v${count}`] = { ...descriptor, init: { kind: "inlineBytes", bytes: [...data] } };
    return `v${count++}`;
  },
  build: async (outputs) => ({ ...graph, outputs: { y: Object.values(outputs)[0] } }),
};
const builder = new Proxy(methods, { get: (own, op) => own[op] ?? call.bind(null, op) });

const { build, weightsUrl } = await import(pathToFileURL(process.argv[2]));
const weights = weightsUrl ? await readFile(weightsUrl) : undefined;
const built = await build(builder, { weights, dims: JSON.parse(process.argv[3]) });
console.log(JSON.stringify(built, (_, x) => (x === -Infinity ? String(x) : x)));
