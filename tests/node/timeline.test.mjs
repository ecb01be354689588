import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import test from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { MLGraphBuilder } from "weftnn";
import { PAIR, setUp, setUpSlow } from "./support.mjs";

const invalidState = { name: "InvalidStateError" };
const support = JSON.stringify(new URL("support.mjs", import.meta.url));

test("writes, dispatches and reads happen in order, on the data as it was", async () => {
  const { context, graph, x, y, read } = await setUp();
  const data = new Float32Array(2);
  const reads = [];
  for (let i = 0; i < 100; i++) {
    context.writeTensor(x, data.fill(i));
    context.dispatch(graph, { x }, { y });
    context.dispatch(graph, { x: y }, { y: x });
    reads.push(read(x));
  }
  assert.deepEqual(
    await Promise.all(reads),
    reads.map((_, i) => [i + 2, i + 2]),
  );
});

test("the event loop turns while work is pending", async () => {
  const { context, graph, x, y } = await setUpSlow();
  for (let i = 0; i < 5; i++) context.dispatch(graph, { x }, { y });
  const reading = context.readTensor(y);
  assert.equal(await Promise.race([reading, nextTurn("turned")]), "turned");
  await reading;
});

test("a dispatch's errors are thrown at once", async () => {
  const { context, graph, x, y } = await setUp();
  const other = await setUp();
  const longer = await context.createTensor({ ...PAIR, shape: [3] });
  for (const [inputs, message] of [
    [{}, /'x' has no tensor/],
    [{ x, z: longer }, /'z'/],
    [{ x: y }, /also input/],
    [{ x: longer }, /shape \[3\], expected \[2\]/],
    [{ x: other.x }, /another context/],
  ]) {
    assert.throws(() => context.dispatch(graph, inputs, { y }), { name: "TypeError", message });
  }
});

test("destroying a tensor or graph spares the work already queued", async () => {
  const { context, graph, x, y, read } = await setUp();
  for (let i = 0; i < 3; i++) context.dispatch(graph, { x }, { y });
  const interrupted = assert.rejects(read(x), invalidState);
  x.destroy();
  assert.throws(() => context.dispatch(graph, { x }, { y }), TypeError);
  assert.throws(() => context.writeTensor(x, new Float32Array(2)), TypeError);
  graph.destroy();
  graph.destroy();
  assert.throws(() => context.dispatch(graph, { x }, { y }), invalidState);
  assert.deepEqual(await read(y), [1, 1]);
  await interrupted;
});

test("destroying a context rejects what is pending, and all that follows", async () => {
  const { context, graph, x, y } = await setUpSlow();
  context.dispatch(graph, { x }, { y });
  const reading = context.readTensor(y);
  context.destroy();
  await assert.rejects(reading, invalidState);
  assert.match((await context.lost).message, /destroy/);
  await assert.rejects(context.createTensor(PAIR), invalidState);
  await assert.rejects(context.readTensor(y), TypeError);
  assert.throws(() => context.dispatch(graph, { x }, { y }), invalidState);
  assert.throws(() => new MLGraphBuilder(context), invalidState);
  assert.deepEqual(x.shape, [256, 256]);
});

const BUSY = `
  const { context, graph, x, y } = await (await import(${support})).setUpSlow();
  for (let i = 0; i < 5; i++) context.dispatch(graph, { x }, { y });
  context.readTensor(y);`;

/** Runs module code in a process of its own, and gives its exit status and error output. */
function runScript(code) {
  const args = ["--input-type=module", "--eval", code];
  const { status, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  return [status, stderr];
}

const workerUrl = (code) => `data:text/javascript,${encodeURIComponent(code)}`;

test("the process exits cleanly with work pending", () => {
  assert.deepEqual(runScript(BUSY), [0, ""]);
  assert.deepEqual(runScript(`${BUSY} process.exit(7);`), [7, ""]);
});

test("workers compute side by side", async () => {
  const answers = [1, 2, 3].map(async (n) => {
    const code = `
      import { parentPort } from "node:worker_threads";
      const { context, graph, x, y, read } = await (await import(${support})).setUp();
      context.writeTensor(x, new Float32Array([${n}, 0]));
      context.dispatch(graph, { x }, { y });
      parentPort.postMessage(await read(y));`;
    const [[sum]] = await once(new Worker(new URL(workerUrl(code))), "message");
    return sum;
  });
  assert.deepEqual(await Promise.all(answers), [2, 3, 4]);
});

test("the only worker that uses the addon can be terminated with work pending", () => {
  const busy = `import { parentPort } from "node:worker_threads"; ${BUSY} parentPort.postMessage(0);`;
  const code = `
    import { once } from "node:events";
    import { Worker } from "node:worker_threads";
    for (let i = 0; i < 3; i++) {
      const worker = new Worker(new URL(${JSON.stringify(workerUrl(busy))}));
      await once(worker, "message");
      await worker.terminate();
    }`;
  assert.deepEqual(runScript(code), [0, ""]);
});
