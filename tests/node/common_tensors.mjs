// Usage: common_tensors.mjs, in a project that has onnxruntime-common and weftnn under the name
// onnxruntime-node. Checks that the tensors of both copies of onnxruntime-common mix with ours.
import assert from "node:assert/strict";
import { createRequire } from "node:module";
import * as imported from "onnxruntime-common";
import ort from "onnxruntime-node";

const session = await ort.InferenceSession.create(`${process.env.WEFT_NODE_MODELS}/default.onnx`);
for (const { Tensor } of [imported, createRequire(import.meta.url)("onnxruntime-common")]) {
  const [x, y] = [new Tensor("float32", [3]), new Tensor("float32", [0])];
  assert.ok(x instanceof ort.Tensor);
  assert.equal((await session.run({ x }, { y })).y, y);
  assert.deepEqual([...y.data], [6]);
  x.dispose();
  await assert.rejects(session.run({ x }), /input 'x' is disposed/);
}
