// Runs the Web Platform Tests' cases on navigator.ml, in Node.js or in a page.
/* global MLGraphBuilder */
import { decode, distance, elements, encode } from "./wpt_values.mjs";

/** How many cases each has. */
export const SUITES = { conformance: 2059, validation: 2792, int4: 14 };

let context, limits;

function revive(op, name, value, operands) {
  if (name === "options") {
    const entries = Object.entries(value);
    return Object.fromEntries(entries.map(([key, item]) => [key, revive(op, key, item, operands)]));
  }
  if (name in limits[op]) {
    return Array.isArray(value) ? value.map((item) => operands[item]) : operands[value];
  }
  return typeof value === "string" && /^-?\d+$/.test(value) ? BigInt(value) : value;
}

function declare(builder, inputs) {
  const declared = Object.entries(inputs).map(([name, input]) => [
    name,
    input.constant ? builder.constant(input, encode(input)) : builder.input(name, input),
  ]);
  return Object.fromEntries(declared);
}

function apply(builder, { name, arguments: given, outputs }, operands) {
  const values = given.flatMap(Object.entries).map((entry) => revive(name, ...entry, operands));
  const results = [builder[name](...values)].flat();
  [outputs].flat().forEach((output, index) => (operands[output] = results[index]));
}

function compare(expected, buffer, { metric, value }) {
  const { dataType, data: exact } = expected;
  const found = decode(dataType, buffer);
  const items = elements(expected);
  items.forEach((item, i) => {
    if (found[i] === item) return;
    const apart = distance(
      metric,
      dataType,
      found[i],
      item,
      Array.isArray(exact) ? exact[i] : exact,
    );
    if (!(apart <= value)) throw new Error(`element ${i} is ${found[i]}, expected ${item}`);
  });
}

async function compute(graph, { inputs, operators, expectedOutputs, tolerance }) {
  const [feeds, results] = [{}, {}];
  const calls = JSON.stringify(
    operators.map((operator) => operator.arguments),
    (_, value) => (value?.constructor === Object ? Object.values(value) : value),
  );
  for (const [name, input] of Object.entries(inputs)) {
    if (input.constant || !calls.includes(JSON.stringify(name))) continue;
    feeds[name] = await context.createTensor({ ...input, writable: true });
    context.writeTensor(feeds[name], encode(input));
  }
  for (const [name, output] of Object.entries(expectedOutputs)) {
    results[name] = await context.createTensor({ ...output, readable: true });
  }
  context.dispatch(graph, feeds, results);
  for (const [name, output] of Object.entries(expectedOutputs)) {
    compare(output, await context.readTensor(results[name]), tolerance);
  }
  for (const used of [graph, ...Object.values(feeds), ...Object.values(results)]) used.destroy();
}

async function check(item) {
  const builder = new MLGraphBuilder(context);
  const operands = declare(builder, item.inputs);
  const applyAll = () => item.operators.forEach((operator) => apply(builder, operator, operands));
  try {
    applyAll();
  } catch (error) {
    if (item.throws && error instanceof TypeError) return;
    throw error;
  }
  if (item.throws) throw new Error("it did not throw");
  const outputs = {};
  for (const [name, { dataType, shape }] of Object.entries(item.expectedOutputs)) {
    outputs[name] = operands[name];
    const found = `${outputs[name].dataType} [${outputs[name].shape}]`;
    if (found !== `${dataType} [${shape}]`) throw new Error(`${name} is ${found}`);
  }
  if (item.tolerance) await compute(await builder.build(outputs), item);
}

/** `read` gives a file's JSON. */
export async function checkCases(files, read) {
  context = await navigator.ml.createContext({ accelerated: false });
  limits = context.opSupportLimits();
  const failures = [];
  let passed = 0;
  for (const file of files) {
    for (const item of (await read(file)).cases) {
      await check(item).then(
        () => passed++,
        (error) => failures.push(`${file}: ${item.name}: ${error.message}`),
      );
    }
  }
  return { passed, failures };
}
