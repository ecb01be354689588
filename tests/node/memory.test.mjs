// Run with --max-semi-space-size=1, or the growth of V8's young generation looks like a leak.
import assert from "node:assert/strict";
import test from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { InferenceSession, Tensor, loadModel } from "weftnn";
import { DIGITS, PAIR, setUp } from "./support.mjs";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");
const CALLS = 100_000;

async function residentAfter(count, step) {
  for (let i = 1; i <= count; i++) {
    await step();
    // Collecting often keeps garbage from hiding a leak, or passing for one.
    if (i % 1000 === 0) await nextTurn(collect());
  }
  return process.memoryUsage.rss();
}

async function assertFlat(t, step) {
  const before = await residentAfter(5000, step);
  const growth = (await residentAfter(CALLS, step)) - before;
  t.diagnostic(`resident memory changed by ${growth >> 10} KiB over ${CALLS} calls`);
  assert.ok(growth < 4 << 20);
}

test("memory is flat over dispatches into tensors that are left to the collector", async (t) => {
  const { context, graph, x } = await setUp();
  await assertFlat(t, async () => {
    const y = await context.createTensor({ ...PAIR, readable: true });
    context.writeTensor(x, new Float32Array(2));
    context.dispatch(graph, { x }, { y });
    await context.readTensor(y);
  });
});

test("memory is flat over a model's runs", async (t) => {
  const model = await loadModel(DIGITS, { threads: 1 });
  await assertFlat(t, () => model.run({ picture: new Float32Array(256) }));
});

test("memory is flat over a session's runs that watch one signal", async (t) => {
  const session = await InferenceSession.create(DIGITS, { intraOpNumThreads: 1 });
  const picture = new Tensor(new Float32Array(256), [1, 1, 16, 16]);
  const { signal } = new AbortController();
  await assertFlat(t, () => session.run({ picture }, { signal }));
});
