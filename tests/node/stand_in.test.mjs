// Where weftnn/onnxruntime goes beyond onnxruntime-node, or refuses what that would take.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import test from "node:test";
import * as weftnn from "weftnn";
import ort, { InferenceSession, Tensor } from "weftnn/onnxruntime";
import { WRITES_FILES, modelFile } from "./models.mjs";

const SCALE = modelFile("default.onnx");
const one = (value) => new Tensor("float32", [value]);

test("import, require and the package's main entry give the same objects", () => {
  assert.equal(createRequire(import.meta.url)("weftnn/onnxruntime"), ort);
  for (const [name, value] of Object.entries(ort)) assert.equal(weftnn[name], value);
  const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url)));
  assert.equal(ort.env.versions.weftnn, version);
});

test("an input that has a default may be fed", async () => {
  const session = await InferenceSession.create(SCALE);
  const runs = [{ scale: one(5) }, {}, { scale: one(7) }].map((rest) =>
    session.run({ x: one(3), ...rest }),
  );
  const released = session.release();
  assert.deepEqual(
    (await Promise.all(runs)).map(({ y }) => y.data[0]),
    [15, 6, 21],
  );
  await released;
  await session.release();
  assert.throws(() => session.endProfiling(), /the session is released/);
});

test("dimensions can be fixed, and a name that the model lacks is ignored", async () => {
  const freeDimensionOverrides = { batch: 2, absent: 1 };
  const session = await InferenceSession.create(modelFile("pair.onnx"), { freeDimensionOverrides });
  assert.deepEqual(session.inputMetadata[0].shape, [2, 2]);
  const [y, x] = [1, 2].map((rows) => new Tensor(new Float32Array(2 * rows), [rows, 2]));
  assert.deepEqual((await session.run({ x, y })).sum.dims, [2, 2]);
  await assert.rejects(session.run({ x: y, y }), /'x'/);
});

test("large inputs that grow, shrink and overlap are each read as they were given", async () => {
  const session = await InferenceSession.create(modelFile("pair.onnx"));
  const check = async (rows) => {
    const [x, y] = [1, 2].map(
      (k) => new Tensor(new Float32Array(2 * rows).fill(k * rows), [rows, 2]),
    );
    const pending = session.run({ x, y }, ["sum"]);
    x.data.fill(0);
    assert.deepEqual(new Set((await pending).sum.data), new Set([3 * rows]));
  };
  for (const rows of [5001, 5002, 9000, 1, 40000, 3000, 3001]) await check(rows);
  await Promise.all([3002, 3003, 3004, 3005, 3006, 3007].map(check));
});

test("sequences, maps and optionals pass", async () => {
  const session = await InferenceSession.create(modelFile("kinds.onnx"));
  assert.deepEqual(session.inputMetadata[1], { name: "list", isTensor: false });
  const inputs = {
    text: new Tensor(["a"]),
    list: [one(1), one(2)],
    byName: new Map([["k", 1]]),
    byNumber: new Map([[4n, "v"]]),
  };
  const { b, c, d, e, rows } = await session.run(inputs);
  assert.deepEqual([b, c, d, e], [inputs.list, null, inputs.byName, inputs.byNumber]);
  assert.equal(rows[1].get("no"), 4);
  const [maybe, a] = [new Tensor("float32", [1, 2]), new Tensor([""])];
  assert.deepEqual(await session.run({ ...inputs, maybe }, { a, c: null }), { a, c: maybe });
  assert.deepEqual(a.data, ["a"]);
  await assert.rejects(session.run(inputs, { b: one(0) }), /is no tensor/);
});

test("external data may be a path, a buffer or a Blob, and outranks the file", async () => {
  const path = modelFile("external.onnx");
  const { buffer } = new Float32Array(512).fill(3);
  const x = new Tensor(new Float32Array(512).fill(1), [1, 512]);
  for (const [model, data, last] of [
    [readFileSync(path), modelFile("w.bin"), 511],
    [readFileSync(path), new Blob([buffer]), 3],
    [path, buffer, 3],
  ]) {
    const session = await InferenceSession.create(model, {
      externalData: [{ path: "w.bin", data }],
    });
    assert.equal((await session.run({ x })).y.data[511], last);
  }
  const externalData = [{ path: "w.bin", data: new Uint8Array(8) }];
  await assert.rejects(InferenceSession.create(readFileSync(path), { externalData }), /w\.bin|'w'/);
});

test("the optimised model and the trace are written", WRITES_FILES, async () => {
  const optimizedModelFilePath = modelFile("optimized.onnx");
  const options = {
    optimizedModelFilePath,
    enableProfiling: true,
    profileFilePrefix: modelFile("own"),
  };
  assert.ok(existsSync((await InferenceSession.create(SCALE, options)).endProfiling()));
  const session = await InferenceSession.create(optimizedModelFilePath);
  assert.equal((await session.run({ x: one(3) })).y.data[0], 6);
  assert.equal(session.endProfiling(), "");
});

test("a provider that is missing gives way to the next, with a warning", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  await InferenceSession.create(SCALE, {
    executionProviders: [{ name: "webgpu", preferredLayout: "NHWC" }, "cpu"],
  });
  assert.match(warn.mock.calls[0].arguments[0], /runs on "cpu".*webgpu/);
});

test("options that would change results and are not honoured are refused", async () => {
  const refused = { name: "NotSupportedError" };
  for (const options of [
    { preferredOutputLocation: { y: "gpu-buffer" } },
    { extra: { session: { load_model_format: "ORT" } } },
  ]) {
    await assert.rejects(InferenceSession.create(SCALE, options), refused);
  }
  const [session, x] = [await InferenceSession.create(SCALE), one(1)];
  await assert.rejects(session.run({ x }, { activeLoraAdapters: [{}] }), refused);
  await assert.rejects(session.run({ x }, { terminate: true }), { name: "AbortError" });
  const extra = {};
  await assert.rejects(
    session.run({ x }, { extra: Object.assign(extra, { extra }) }),
    /holds itself/,
  );
});

test("a tensor that was changed, disposed or detached is an error, or is not read again", async () => {
  const session = await InferenceSession.create(SCALE);
  const detach = ({ data }) => structuredClone(data.buffer, { transfer: [data.buffer] });
  for (const [spoil, message] of [
    [(x) => x.dispose(), /disposed/],
    [(x) => (x.dataLocation = "gpu-buffer"), /gpu-buffer/],
    [(x) => (x.cpuData = new Float32Array(0)), /0 bytes, expected 4|expected Float32Array\(1\)/],
    [(x) => (x.cpuData = new Int32Array(1)), /expected Float32Array/],
    [detach, /detached|expected Float32Array\(1\)/],
  ]) {
    const spoilt = one(1);
    spoil(spoilt);
    await assert.rejects(session.run({ x: spoilt }), message);
    await assert.rejects(session.run({ x: one(1) }, { y: spoilt }), message);
  }
  const x = one(4);
  const pending = session.run({ x });
  detach(x);
  assert.equal((await pending).y.data[0], 8);
  await assert.rejects(session.run({ x: one(1) }, { z: one(0) }), /'z', expected one of y/);
});

test("float16 is a Float16Array where there is one", async (t) => {
  if (!globalThis.Float16Array) {
    globalThis.Float16Array = class extends Uint16Array {
      get [Symbol.toStringTag]() {
        return "Float16Array";
      }
    };
    t.after(() => delete globalThis.Float16Array);
  }
  const session = await InferenceSession.create(modelFile("types.onnx"));
  const inputs = Object.fromEntries(
    session.inputMetadata.map(({ name, type }) => [name, new Tensor(type, [], [0])]),
  );
  inputs.float16_in = new Tensor("float16", Uint16Array.of(0x3c00));
  assert.equal(new Tensor(inputs.float16_in.data).type, "float16");
  const { float16_out: halves } = await session.run(inputs, ["float16_out"]);
  assert.ok(halves.data instanceof globalThis.Float16Array);
  assert.deepEqual([...new Uint16Array(halves.data.buffer)], [0x3c00]);
});

test("each way to ask for plain sums gives one result, which is not the default's", async () => {
  const file = modelFile("convolution.onnx");
  const shape = [1, 32, 20, 20];
  const data = new Float32Array(32 * 20 * 20).map((_, i) => Math.sin(i * i));
  const load = async (options) => await weftnn.loadModel(file, options);
  const plain = (await (await load({ plainSums: true })).run({ x: data })).y.data;
  assert.notDeepEqual((await (await load({})).run({ x: data })).y.data, plain);

  const session = await InferenceSession.create(file, { extra: { weftnn: { plain_sums: "1" } } });
  assert.deepEqual((await session.run({ x: new Tensor(data, shape) })).y.data, plain);

  const { filter } = await (await load({})).run({ x: data });
  const context = await weftnn.ml.createContext({ accelerated: false, plainSums: true });
  const b = new weftnn.MLGraphBuilder(context);
  const type = { dataType: "float32", shape };
  const weights = b.constant({ ...type, shape: filter.shape }, filter.data);
  const y = b.conv2d(b.input("x", type), weights, { padding: [1, 1, 1, 1] });
  const input = await context.createTensor({ ...type, writable: true });
  const output = await context.createTensor({ ...type, readable: true });
  context.writeTensor(input, data);
  context.dispatch(await b.build({ y }), { x: input }, { y: output });
  assert.deepEqual(new Float32Array(await context.readTensor(output)), plain);
});
