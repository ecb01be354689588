// The outputs of the model here are its inputs.
import assert from "node:assert/strict";
import test from "node:test";
import { loadModel } from "weftnn";
import { modelFile } from "./models.mjs";

const model = await loadModel(modelFile("kinds.onnx"));
const words = ["", "naïve 🙂", "zero\0byte"];
const inputs = { text: words, list: [], byName: {}, byNumber: new Map() };
const floats = (...items) => ({
  dataType: "float32",
  shape: [items.length],
  data: new Float32Array(items),
});

test("ports tell their kinds", () => {
  assert.deepEqual(model.inputs, [
    { name: "text", dataType: "string", shape: ["n"] },
    { name: "list", dataType: "float32", shape: ["?"], kind: "sequence" },
    { name: "maybe", dataType: "float32", shape: [2], optional: true },
    { name: "byName", dataType: "float32", shape: [], kind: "map", keyType: "string" },
    { name: "byNumber", dataType: "string", shape: [], kind: "map", keyType: "int64" },
  ]);
});

test("values of every kind go in and come out", async () => {
  const full = await model.run({
    text: words,
    list: [new Float32Array([1, 2]), floats(3)],
    maybe: new Float32Array([4, 5]),
    byName: { b: 1, a: 0.5 },
    byNumber: new Map([
      [2n ** 62n, "x"],
      [-1, "é"],
    ]),
  });
  assert.deepEqual(full.a, { dataType: "string", shape: [3], data: words });
  assert.deepEqual([full.b, full.c], [[floats(1, 2), floats(3)], floats(4, 5)]);
  assert.deepEqual(
    [...full.d],
    [
      ["a", 0.5],
      ["b", 1],
    ],
  );
  assert.deepEqual(
    [...full.e],
    [
      [-1n, "é"],
      [2n ** 62n, "x"],
    ],
  );
  assert.deepEqual(full.rows, [
    new Map([
      ["no", 2],
      ["yes", 1],
    ]),
    new Map([
      ["no", 4],
      ["yes", 3],
    ]),
  ]);
  const { b, c, d } = await model.run(inputs);
  assert.deepEqual([b, c, d], [[], null, new Map()]);
});

test("a bad value is refused by the input's name", async () => {
  for (const [change, message] of [
    [{ text: [1] }, /input 'text': element 0/],
    [{ text: ["\ud800"] }, /input 'text': string 0 has half a surrogate pair/],
    [{ text: { data: ["a"], shape: [2] } }, /input 'text' has 1 strings, expected 2/],
    [{ list: new Float32Array(1) }, /input 'list'.*an array of tensors/],
    [{ list: [new Int32Array(1)] }, /item 0 of input 'list'/],
    [{ byName: { a: "1" } }, /values of input 'byName'/],
    [{ byNumber: { x: "1" } }, /keys of input 'byNumber'/],
    [
      {
        byNumber: new Map([
          [1, "a"],
          [1n, "b"],
        ]),
      },
      /input 'byNumber': keys 0 and 1 are the same/,
    ],
  ]) {
    await assert.rejects(model.run({ ...inputs, ...change }), { name: "TypeError", message });
  }
});
