import assert from "node:assert/strict";
import { createRequire } from "node:module";
import test from "node:test";
import { runInNewContext } from "node:vm";
import * as weftnn from "weftnn";
import "weftnn/global";
import { PAIR, setUp } from "./support.mjs";

const { MLGraphBuilder, ml } = weftnn;
const context = await ml.createContext({ accelerated: false, deviceType: "unknown keys pass" });
const builder = new MLGraphBuilder(context);
const x = builder.input("x", { dataType: "float32", shape: [2, 3] });
const typeError = (message) => ({ name: "TypeError", message });

test("import, require and the globals give the same objects", () => {
  const require = createRequire(import.meta.url);
  require("weftnn/global");
  assert.equal(require("weftnn").ml, ml);
  assert.equal(navigator.ml, ml);
  for (const name of ["ML", "MLContext", "MLGraph", "MLGraphBuilder", "MLOperand", "MLTensor"]) {
    assert.equal(globalThis[name], weftnn[name]);
    assert.throws(() => new weftnn[name](), TypeError);
  }
  assert.equal(String(x), "[object MLOperand]");
});

test("integers are truncated, and their range is enforced", () => {
  assert.deepEqual(builder.reshape(x, new Set([3.9, "2"])).shape, [3, 2]);
  for (const axis of [-1, 2 ** 32, NaN, Infinity, 1n, undefined]) {
    assert.throws(() => builder.softmax(x, axis), typeError(/softmax: axis is/));
  }
  assert.deepEqual(builder.tile(x, [2 ** 32 + 2, 1]).shape, [4, 3]);
  assert.throws(() => builder.elu(x, { alpha: NaN }), typeError(/finite/));
});

test("dictionaries ignore unknown keys, and enumerations are exact", async () => {
  assert.deepEqual(builder.reduceSum(x, { axes: undefined, colour: 1 }).shape, []);
  assert.deepEqual(builder.relu(x, null).shape, [2, 3]);
  assert.throws(() => builder.relu(x, 1), TypeError);
  assert.throws(() => builder.cast(x, "INT32"), TypeError);
  assert.throws(() => builder.input("b", { dataType: "bool", shape: [] }), TypeError);
  assert.throws(() => builder.input("b", { dataType: "int8" }), typeError(/shape/));
  await assert.rejects(ml.createContext({ powerPreference: "eco" }), typeError(/low-power/));
  await assert.rejects(ml.createContext({ device: "abacus" }), typeError(/abacus/));
});

test("errors have the engine's message, and leave the builder usable", async () => {
  assert.throws(() => builder.softmax(x, 7, { label: "scores" }), typeError(/'scores': axis is 7/));
  assert.throws(() => builder.input("a\0b", PAIR), typeError(/U\+0000/));
  const other = new MLGraphBuilder(context);
  const input = other.input("x", PAIR);
  assert.throws(() => other.relu(x), typeError(/builder/));
  await assert.rejects(other.build({}), TypeError);
  await assert.rejects(other.build({ input }), TypeError);
  const building = other.build({ y: other.relu(input) });
  assert.throws(() => other.relu(input), { name: "InvalidStateError" });
  await building;
  await assert.rejects(other.build({ input }), { name: "InvalidStateError" });
  assert.ok(Object.isFrozen(input.shape));
});

test("a BigInt keeps all 64 bits", async () => {
  for (const [dataType, Type, value, expected] of [
    ["int64", BigInt64Array, 1n - 2n ** 63n],
    ["uint64", BigUint64Array, 2n ** 64n - 2n],
    ["uint64", BigUint64Array, 2n ** 70n, 2n ** 64n - 1n],
  ]) {
    const made = await setUp({ dataType, shape: [] }, (b, a) =>
      b.add(a, b.constant(dataType, value)),
    );
    made.context.dispatch(made.graph, { x: made.x }, { y: made.y });
    assert.equal(new Type(await made.context.readTensor(made.y))[0], expected ?? value);
  }
});

test("a buffer must have the tensor's size and a fitting type", async () => {
  const type = { dataType: "float16", shape: [2] };
  const tensor = await context.createTensor({ ...type, readable: true, writable: true });
  const shared = new Uint16Array(new SharedArrayBuffer(4));
  shared.set([5, 6]);
  for (const [source, expected] of [
    [new Uint16Array([9, 1, 2]).subarray(1), [1, 2]],
    [Buffer.from([3, 0, 4, 0]), [3, 4]],
    [shared.buffer, [5, 6]],
    [runInNewContext("new Uint16Array([7, 8])"), [7, 8]],
  ]) {
    const found = new Uint16Array(2);
    context.writeTensor(tensor, source);
    assert.equal(await context.readTensor(tensor, found), undefined);
    assert.deepEqual([...found], expected);
  }
  for (const wrong of [new Float32Array(1), new Uint16Array(3), [1, 2], undefined]) {
    assert.throws(() => context.writeTensor(tensor, wrong), TypeError);
    assert.throws(() => builder.constant(type, wrong), TypeError);
    await assert.rejects(context.readTensor(tensor, wrong), TypeError);
  }
  const moved = new ArrayBuffer(4);
  const reading = context.readTensor(tensor, moved);
  structuredClone(moved, { transfer: [moved] });
  await assert.rejects(reading, TypeError);
});

test("a constant tensor feeds a builder, and nothing else", async () => {
  const tensor = await context.createConstantTensor(PAIR, new Float32Array([1, 2]));
  assert.deepEqual([tensor.constant, tensor.readable, tensor.writable], [true, false, false]);
  await assert.rejects(context.readTensor(tensor), TypeError);
  const own = new MLGraphBuilder(context);
  const negated = own.neg(own.constant(tensor));
  tensor.destroy();
  assert.throws(() => own.constant(tensor), typeError(/destroyed/));
  const y = await context.createTensor({ ...PAIR, readable: true });
  context.dispatch(await own.build({ y: negated }), {}, { y });
  assert.deepEqual([...new Float32Array(await context.readTensor(y))], [-1, -2]);
});

test("opSupportLimits uses the specification's argument names", () => {
  const limits = context.opSupportLimits();
  assert.deepEqual(Object.keys(limits.where), ["condition", "trueValue", "falseValue", "output"]);
  assert.deepEqual(Object.keys(limits.split), ["input", "outputs"]);
  const bias = { dataTypes: ["float32", "float16"], rankRange: { min: 1, max: 1 } };
  assert.deepEqual(limits.conv2d.bias, bias);
  assert.equal(Object.keys(limits).length, 95 + 5);
});

test("any arguments to any method give a result or an ordinary error", async () => {
  const made = await setUp();
  const values = [undefined, null, -1, 1, 2 ** 32 - 1, 2n, "int8", Symbol(), [], [0], [1, 2], {}];
  values.push(PAIR, x, x, x, [x], { x }, made.graph, made.x, { x: made.x }, new Float32Array(2));
  let seed = 1;
  const pick = () => values[(seed = (seed * 48271) % 2147483647) % values.length];
  for (const object of [builder, made.context]) {
    for (const name in object) {
      if (typeof object[name] !== "function" || ["build", "destroy"].includes(name)) continue;
      for (let round = 0; round < 100; round++) {
        try {
          await object[name](round % 2 ? x : pick(), ...Array.from({ length: round % 7 }, pick));
        } catch (error) {
          assert.ok(error instanceof TypeError || error instanceof DOMException, error);
        }
      }
    }
  }
});
