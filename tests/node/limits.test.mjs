// Signals, timeouts and the memory cap.
import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import test from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { InferenceSession, Tensor, loadModel, memoryInUse, setMemoryLimit } from "weftnn";
import { modelFile } from "./models.mjs";
import { DIGITS } from "./support.mjs";

const SPIN = modelFile("spin.onnx");
const REASON = new Error("enough");
const isReason = (error) => error === REASON;
const endless = { trips: BigInt64Array.of(2n ** 60n) };
const brief = { trips: BigInt64Array.of(3n) };
const count = Float32Array.of(0);

/** Each gives a function that runs the model, and adds what the interface needs to the inputs. */
const RUNNERS = {
  async model() {
    const model = await loadModel(SPIN);
    return (inputs, options) => model.run({ ...inputs, count }, options);
  },
  async state() {
    const state = (await loadModel(SPIN)).tie({ next: "count" });
    return (inputs, options) => state.run(inputs, options);
  },
  async session() {
    const session = await InferenceSession.create(SPIN);
    return ({ trips }, options) =>
      session.run({ trips: new Tensor(trips, []), count: new Tensor(count) }, options);
  },
};

for (const [name, create] of Object.entries(RUNNERS)) {
  test(`a signal stops a ${name}'s run before, as and after it starts`, async () => {
    const run = await create();
    await assert.rejects(run(brief, { signal: AbortSignal.abort(REASON) }), isReason);
    for (const [inputs, wait] of [[brief], [endless, () => sleep(20)]]) {
      const controller = new AbortController();
      const pending = run(inputs, { signal: controller.signal });
      if (wait) await wait();
      controller.abort(REASON);
      await assert.rejects(pending, isReason);
    }
    const { signal } = new AbortController();
    assert.ok((await run(brief, { signal })).spun.data[0] > 0.8);
    assert.deepEqual(getEventListeners(signal, "abort"), []);
  });

  test(`a timeout stops one of a ${name}'s runs`, async () => {
    const run = await create();
    await assert.rejects(run(endless, { timeout: 0.001 }), { name: "TimeoutError" });
    assert.ok((await run({ trips: BigInt64Array.of(9999n) })).spun.data[0] > 0.7);
    for (const options of [{ timeout: -1 }, { timeout: NaN }, { timeout: "1" }, { signal: {} }]) {
      await assert.rejects(run(brief, options), TypeError);
    }
  });

  test(`a ${name}'s run that waits for its turn, or for a thread, rejects at once`, async () => {
    const [run, hog, waiting] = [await create(), new AbortController(), new AbortController()];
    const others = await Promise.all(Array.from({ length: 4 }, create));
    const hogs = others.map((other) => other(endless, { signal: hog.signal }));
    await sleep(1);
    const queued = [run, others[0]].map((each) => each(brief, { signal: waiting.signal }));
    await sleep(1);
    waiting.abort(REASON);
    await Promise.all(queued.map((each) => assert.rejects(each, isReason)));
    hog.abort();
    await Promise.all(hogs.map((each) => assert.rejects(each, { name: "AbortError" })));
    await others[0](brief);
  });
}

test("a state advances by exactly the runs that resolve, whenever the abort comes", async () => {
  const state = (await loadModel(SPIN)).tie({ next: "count" });
  await state.run(brief);
  let resolved = 1;
  for (let k = 0; k < 200; k++) {
    const controller = new AbortController();
    const trips = BigInt64Array.of(BigInt(k * 50));
    const pending = state.run({ trips }, { signal: controller.signal });
    setImmediate(() => controller.abort(REASON));
    await pending.then(
      () => resolved++,
      (error) => assert.equal(error, REASON),
    );
  }
  assert.deepEqual([...(await state.read("count")).data], [resolved]);
});

test("a signal ends a load", async () => {
  for (const load of [loadModel, InferenceSession.create]) {
    await assert.rejects(load(DIGITS, { signal: AbortSignal.abort(REASON) }), isReason);
    const controller = new AbortController();
    const pending = load(DIGITS, { signal: controller.signal });
    controller.abort(REASON);
    await assert.rejects(pending, isReason);
    assert.ok(await load(DIGITS, { signal: new AbortController().signal }));
  }
});

test("a signal stops a load that has begun", async () => {
  // More loads than the pool has threads, so the last can run only if the others have stopped.
  for (let round = 0; round < 3; round++) {
    for (const load of [loadModel, InferenceSession.create]) {
      const pending = load(modelFile("slow_to_load.onnx"), { signal: AbortSignal.timeout(50) });
      await assert.rejects(pending, { name: "TimeoutError" });
    }
  }
  assert.ok(await loadModel(DIGITS));
});

test("a worker can be terminated during a run that has limits", async () => {
  const code = `const { parentPort, workerData } = require("node:worker_threads");
    require("weftnn").loadModel(workerData.path).then((model) => {
      model.run(workerData.inputs, { timeout: 100, signal: new AbortController().signal });
      setImmediate(() => parentPort.postMessage("running"));
    });`;
  const workerData = { path: SPIN, inputs: { ...endless, count } };
  const worker = new Worker(code, { eval: true, workerData });
  assert.deepEqual(await once(worker, "message"), ["running"]);
  await worker.terminate();
});

test("the memory cap fails the run that would pass it, and no other", async (t) => {
  const model = await loadModel(modelFile("fill.onnx"));
  const fill = (size) => model.run({ size: BigInt64Array.of(size) });
  t.after(() => setMemoryLimit(0));
  setMemoryLimit(memoryInUse() + 2 ** 20);
  await assert.rejects(fill(2n ** 22n), { name: "UnknownError", message: /memory/ });
  assert.equal((await fill(8n)).y.data.length, 8);
  setMemoryLimit(0);
  await fill(2n ** 22n);
  assert.ok(memoryInUse() >= 2 ** 24);
  for (const limit of [-1, 0.5, NaN, "1", undefined]) {
    assert.throws(() => setMemoryLimit(limit), TypeError);
  }
});
