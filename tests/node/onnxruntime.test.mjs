// What onnxruntime-node does. WEFT_ORT_PACKAGE may name the real package, which must pass too.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import test from "node:test";
import { WRITES_FILES, modelFile } from "./models.mjs";

const { InferenceSession, Tensor, env, listSupportedBackends } = createRequire(import.meta.url)(
  process.env.WEFT_ORT_PACKAGE ?? "weftnn/onnxruntime",
);
const PAIR = modelFile("pair.onnx");
const floats = (...data) => new Tensor("float32", data, [data.length / 2, 2]);
const feeds = { x: floats(1, 2, 3, 4), y: floats(10, 20) };
const plain = (outputs) =>
  Object.fromEntries(Object.entries(outputs).map(([name, { data }]) => [name, [...data]]));
const BOTH = { sum: [11, 22, 13, 24], minus: [-1, -2, -3, -4] };

test("the engine is the one that was asked for", async () => {
  const error = await InferenceSession.create(Uint8Array.of(8)).catch((reason) => reason);
  const isReal = /protobuf parsing failed/i.test(error.message);
  assert.equal(isReal, process.env.WEFT_EXPECT_ENGINE === "onnxruntime", error.message);
});

test("a session loads from a path, bytes or part of a buffer", async () => {
  const file = readFileSync(PAIR);
  const padded = Uint8Array.of(9, 9, 9, ...file, 9);
  for (const source of [
    [PAIR],
    [file, { executionProviders: [{ name: "cpu", useArena: false }], intraOpNumThreads: 1 }],
    [padded.subarray(3, -1), { graphOptimizationLevel: "disabled", logSeverityLevel: 3 }],
    [Uint8Array.from(file).buffer, { extra: { session: { disable_prepacking: "1" } } }],
    [padded.buffer, 3, file.length, {}],
    [padded.slice(0, -1).buffer, 3],
  ]) {
    const session = await InferenceSession.create(...source);
    assert.deepEqual(plain(await session.run(feeds)), BOTH);
    await session.release();
    await assert.rejects(session.run(feeds));
  }
});

test("a session describes its inputs and outputs", async () => {
  const session = await InferenceSession.create(PAIR);
  assert.deepEqual(
    [session.inputNames, session.outputNames],
    [
      ["x", "y"],
      ["sum", "minus"],
    ],
  );
  assert.deepEqual(session.inputMetadata, [
    { name: "x", isTensor: true, type: "float32", shape: ["batch", 2] },
    { name: "y", isTensor: true, type: "float32", shape: ["", 2] },
  ]);
  assert.deepEqual(session.outputMetadata[1].shape, ["batch", 2]);
  const withDefault = await InferenceSession.create(modelFile("default.onnx"));
  assert.deepEqual(withDefault.inputNames, ["x"]);
  assert.deepEqual(plain(await withDefault.run({ x: new Tensor("float32", [3]) })), { y: [6] });
});

test("fetches are names, or tensors to fill", async () => {
  const session = await InferenceSession.create(PAIR);
  assert.deepEqual(plain(await session.run(feeds, ["minus"], {})), { minus: BOTH.minus });
  assert.deepEqual(plain(await session.run(feeds, { sum: null })), { sum: BOTH.sum });
  assert.deepEqual(plain(await session.run({ ...feeds, spare: feeds.x }, { tag: "a" })), BOTH);
  const memory = new Float32Array(6);
  const sum = new Tensor("float32", memory.subarray(1, 5), [2, 2]);
  assert.deepEqual(plain(await session.run(feeds, { sum, minus: null })), BOTH);
  assert.deepEqual([...memory], [0, ...BOTH.sum, 0]);
  await assert.rejects(session.run(feeds, { sum: floats(0, 0) }));
});

test("runs that overlap get their own results", async () => {
  const session = await InferenceSession.create(PAIR);
  const batches = Array.from({ length: 24 }, (_, k) => Array(2 * k + 2).fill(k + 1));
  const results = await Promise.all(batches.map((x) => session.run({ ...feeds, x: floats(...x) })));
  assert.deepEqual(
    results.map(({ minus }) => [...minus.data].map((value) => -value)),
    batches,
  );
});

test("every type goes in and comes out, empty too", async () => {
  const session = await InferenceSession.create(modelFile("types.onnx"));
  const special = {
    string: ["", "é", "𝄞"],
    bool: [true, false, true],
    float16: Uint16Array.of(0x3c00, 0, 0xc000),
  };
  for (const length of [3, 0]) {
    const inputs = {};
    for (const { name, type } of session.inputMetadata) {
      inputs[name] = new Tensor(type, (special[type] ?? [1, 0, 127]).slice(0, length));
    }
    const outputs = await session.run(inputs);
    assert.equal(Object.keys(outputs).length, 13);
    for (const { type, data } of Object.values(inputs)) {
      const found = outputs[`${type}_out`];
      assert.ok(found instanceof Tensor);
      assert.deepEqual(
        [found.type, found.dims, found.size, found.location],
        [type, [length], length, "cpu"],
      );
      assert.deepEqual(found.data, data);
    }
  }
});

test("external data lies beside the model, or is given", async () => {
  const [path, data] = [modelFile("external.onnx"), readFileSync(modelFile("w.bin"))];
  const x = new Tensor(new Float32Array(512).fill(2), [1, 512]);
  for (const source of [
    [path],
    [readFileSync(path), { externalData: [{ path: "w.bin", data }] }],
  ]) {
    const { y } = await (await InferenceSession.create(...source)).run({ x });
    assert.equal(y.data[511], 1022);
  }
});

test("profiling writes a Chrome trace", WRITES_FILES, async () => {
  const options = { enableProfiling: true, profileFilePrefix: modelFile(`trace${process.pid}`) };
  const session = await InferenceSession.create(PAIR, options);
  await session.run(feeds);
  session.endProfiling();
  const name = readdirSync(modelFile("")).find((each) => each.startsWith(`trace${process.pid}`));
  assert.ok(JSON.parse(readFileSync(modelFile(name))).some(({ cat }) => cat === "Node"));
});

test("misuse rejects with the class of error that it should", async () => {
  const session = await InferenceSession.create(PAIR);
  const { buffer } = new Uint8Array(8);
  for (const [misuse, type] of [
    [() => InferenceSession.create(7), TypeError],
    [() => InferenceSession.create(PAIR, "cpu"), TypeError],
    [() => InferenceSession.create(buffer, 8), RangeError],
    [() => InferenceSession.create(buffer, 4, 5), RangeError],
    [() => InferenceSession.create(buffer, 0, "4"), TypeError],
    [() => InferenceSession.create("absent.onnx"), /absent.onnx/],
    [
      () => InferenceSession.create(PAIR, { executionProviders: ["abacus"] }),
      /no available backend/,
    ],
    [
      () => InferenceSession.create(PAIR, { graphOptimizationLevel: "most" }),
      /graphOptimizationLevel/,
    ],
    [() => InferenceSession.create(PAIR, { intraOpNumThreads: 0.5 }), /intraOpNumThreads/],
    [() => session.run(), TypeError],
    [() => session.run(feeds.x), TypeError],
    [() => session.run({ x: feeds.x }), /input 'y' is missing/],
    [() => session.run({ ...feeds, y: new Float32Array(2) }), Error],
    [() => session.run({ ...feeds, y: new Tensor("int32", [1, 2], [1, 2]) }), /int32/],
    [() => session.run({ ...feeds, y: floats(1, 2, 3, 4, 5, 6) }), Error],
    [() => session.run(feeds, []), TypeError],
    [() => session.run(feeds, [1]), TypeError],
    [() => session.run(feeds, feeds.x), TypeError],
    [() => session.run(feeds, ["product"]), RangeError],
    [() => session.run(feeds, ["sum"], 1), TypeError],
  ]) {
    await assert.rejects(misuse, type, `${misuse}`);
  }
  assert.deepEqual(plain(await session.run(feeds)), BOTH);
});

test("a tensor's type is given or inferred, and its data is checked", async () => {
  for (const [data, type] of [
    [new Float64Array(1), "float64"],
    [new BigUint64Array(1), "uint64"],
    [new BigInt64Array(1), "int64"],
    [new Uint16Array(1), "uint16"],
    [new Uint8ClampedArray(1), "uint8"],
    [["a"], "string"],
    [[true], "bool"],
  ]) {
    assert.equal(new Tensor(data).type, type);
  }
  assert.deepEqual(new Tensor("int64", [1, 2n]).data, BigInt64Array.of(1n, 2n));
  assert.equal(new Tensor("int4", new Uint8Array(2), [3]).size, 3);
  assert.equal(new Tensor("float32", [5], []).size, 1);
  const tensor = floats(1, 2);
  assert.equal(await tensor.reshape([2, 1]).getData(), tensor.data);
  const fields = { cpuData: tensor.data, dataLocation: "cpu", type: "float32", size: 2 };
  assert.deepEqual({ ...tensor }, { ...fields, dims: [1, 2] });
  tensor.dispose();
  assert.equal(tensor.cpuData, undefined);
  assert.equal(tensor.location, "none");
  assert.throws(() => tensor.data, /disposed/);
  assert.throws(() => new Tensor([1, 2]), TypeError);
  assert.throws(() => new Tensor("real", [1]), TypeError);
  assert.throws(() => new Tensor("int4", [1, 2]), TypeError);
  assert.throws(() => new Tensor("float32", new Int32Array(1)), TypeError);
  assert.throws(() => new Tensor("float32", [1], [-1]), RangeError);
  assert.throws(() => new Tensor("float32", [1], [2]), /length/);
});

test("the environment has its flags and back ends", () => {
  assert.deepEqual(listSupportedBackends()[0], { name: "cpu", bundled: true });
  assert.match(env.versions.node, /^1\.3\d\./);
  assert.throws(() => (env.logLevel = "loud"), /loud/);
  assert.equal(env.logLevel, "warning");
});
