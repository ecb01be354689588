import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { loadModel } from "weftnn";
import { DIGITS } from "./support.mjs";

const blank = new Float32Array(256);
const stroke = blank.map((_, i) => i % 16 === 7 || i % 16 === 8);

test("a model describes itself, and named dimensions can be fixed", async () => {
  const model = await loadModel(DIGITS);
  const picture = { name: "picture", dataType: "float32", shape: ["batch", 1, 16, 16] };
  assert.deepEqual(model.inputs, [picture]);
  assert.equal(model.metadata.producer_name, "pytorch");
  const fixed = await loadModel(readFileSync(DIGITS), { dims: { batch: 3 }, threads: 1 });
  assert.deepEqual(fixed.outputs[0].shape, [3, 10]);
});

test("runs that overlap each get their own inputs, shapes and results", async () => {
  const model = await loadModel(DIGITS);
  const reused = stroke.slice();
  const runs = [model.run({ picture: { data: new Float32Array(512), shape: [2, 1, 16, 16] } })];
  runs.push(model.run({ picture: reused }), model.run({ picture: reused.fill(0) }));
  model.destroy();
  const [two, one, none] = (await Promise.all(runs)).map((outputs) => outputs.probabilities);
  assert.deepEqual(
    [two.shape, one.shape],
    [
      [2, 10],
      [1, 10],
    ],
  );
  assert.equal(one.data.indexOf(Math.max(...one.data)), 1);
  none.data.forEach((value, i) => assert.ok(Math.abs(value - two.data[i + 10]) < 1e-5));
  await assert.rejects(model.run({ picture: blank }), { name: "InvalidStateError" });
});

test("bad files and inputs are errors that say why", async () => {
  await assert.rejects(loadModel("absent.onnx"), { name: "NotFoundError", message: /absent.onnx/ });
  await assert.rejects(loadModel(readFileSync(DIGITS).subarray(0, 999)), { name: "DataError" });
  await assert.rejects(loadModel(7), TypeError);
  const model = await loadModel(DIGITS);
  for (const [inputs, message] of [
    [{}, /'picture' is undefined/],
    [{ image: blank }, /'image', expected one of picture/],
    [{ picture: new Int32Array(256) }, /expected Float32Array/],
    [{ picture: new Float32Array(255) }, /1020 bytes, expected 1024/],
    [{ picture: { data: blank, shape: [1, 1, 8, 32] } }, /picture/],
  ]) {
    await assert.rejects(model.run(inputs), { name: "TypeError", message });
  }
  assert.equal((await model.run({ picture: blank })).probabilities.data.length, 10);
});
