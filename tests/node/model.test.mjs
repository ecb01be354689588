import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import test from "node:test";
import { engine, loadModel } from "weftnn";
import { WRITES_FILES } from "./models.mjs";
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

test("a cached model gives the same results", WRITES_FILES, async (t) => {
  const cache = mkdtempSync(join(tmpdir(), "weftnn-"));
  t.after(() => rmSync(cache, { recursive: true }));
  const run = async (options) => await (await loadModel(DIGITS, options)).run({ picture: stroke });
  const expected = await run({});
  assert.deepEqual(await run({ cache }), expected);
  assert.equal(readdirSync(cache).filter((name) => name.endsWith("-entry")).length, 1);
  assert.deepEqual(await run({ cache }), expected);
});

test("a misspelt option is refused, and the nearest is named", async () => {
  const refusal = (message) => ({ name: "TypeError", message });
  await assert.rejects(loadModel(DIGITS, { thread: 1 }), refusal(/'thread'.*nearest is 'threads'/));
  const model = await loadModel(DIGITS);
  const picture = { data: blank, shpae: [1, 1, 16, 16] };
  await assert.rejects(model.run({ picture }), refusal(/'shpae'.*nearest is 'shape'/));
  await assert.rejects(
    model.run({ picture: blank }, { timeOut: 1 }),
    refusal(/nearest is 'timeout'/),
  );
  const { probabilities } = await model.run({ picture: { data: blank, dataType: "float32" } });
  assert.deepEqual(probabilities.shape, [1, 10]);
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

test("a 4-bit input's dynamic size counts elements, not bytes", async () => {
  const load = (sizes) => {
    const text = `webnn_graph "g" v2 {
      inputs { x: u4[${sizes}]; scale: f32[1, 1]; zero: u4[1, 1]; }
      nodes { y = dequantizeLinear(x, scale, zero); }
      outputs { y; }
    }`;
    return loadModel(new TextEncoder().encode(text));
  };
  const inputs = { x: Uint8Array.of(0x21, 3), scale: Float32Array.of(1), zero: Uint8Array.of(0) };
  const { y } = await (await load('dyn("n", 9), 3')).run(inputs);
  assert.deepEqual(
    [y.shape, [...y.data]],
    [
      [1, 3],
      [1, 2, 3],
    ],
  );
  const ambiguous = await load('dyn("n", 9), 1');
  await assert.rejects(ambiguous.run(inputs), /give it as {data, shape}/);
});

const APPEND = `webnn_graph "append" v2 {
  inputs { x: f32[2, 1]; past: f32[2, dyn("past", 99)]; }
  nodes { present = concat([past, x], axis=1); y = neg(x); }
  outputs { y; present; }
}`;

test("a tied output is the next run's input, in each state by itself", async () => {
  const model = await loadModel(new TextEncoder().encode(APPEND));
  assert.throws(() => model.tie({ absent: "past" }), /'absent', expected one of y, present/);
  const tieTwice = () => model.tie({ y: "past", present: "past" });
  if (engine === "native") assert.throws(tieTwice, /tied already/);
  else await assert.rejects(tieTwice().reset(), /tied already/);
  const [state, other] = [model.tie({ present: "past" }), model.tie({ present: "past" })];
  model.destroy();
  const append = (to, x) => to.run({ x: Float32Array.of(x, -x) });
  const kept = async (of) => [...(await of.read("past")).data];
  const [first] = await Promise.all([append(state, 1), append(other, 9), append(state, 2)]);
  assert.deepEqual(Object.keys(first), ["y"]);
  assert.equal(state.bytesCopied, 0);
  await assert.rejects(state.run({ x: new Float32Array(3) }), TypeError);
  await assert.rejects(state.run({ past: new Float32Array(2) }), /'past', expected one of x/);
  assert.deepEqual(await kept(state), [1, 2, -1, -2]);

  await other.write("past", await state.read("past"));
  await append(other, 3);
  assert.deepEqual(await kept(other), [1, 2, 3, -1, -2, -3]);
  await Promise.all([state.reset(), append(state, 4)]);
  assert.deepEqual(await kept(state), [4, -4]);
  state.destroy();
  await assert.rejects(state.reset(), { name: "InvalidStateError" });
});
