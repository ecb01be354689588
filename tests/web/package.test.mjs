// The package in Chromium: providing WebNN, loading, threads and failures.
/* global DIGITS, addOne, classify, failureOf, weftnn */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { gzipSync } from "node:zlib";
import { ROOT, launch, openEmpty, serve } from "./browser.mjs";

const digits = readFileSync(`${ROOT}/examples/digits/model.onnx`);

const provide = async () => {
  await import("weftnn/global");
  return [await addOne(), navigator.ml === (await import("weftnn")).ml];
};
const loadDigits = async () => classify(await (await import("weftnn")).loadModel(DIGITS));
const failureOfLoad = async (url) => failureOf((await import("weftnn")).loadModel(url));

test("a browser without WebNN gets it, and fetches no engine until it is used", async (t) => {
  const fetched = [];
  const page = await openEmpty(t, { intercept: (url) => void fetched.push(url) });
  assert.equal(await page.evaluate(() => "ml" in navigator), false);
  await page.evaluate(async () => void (await import("weftnn/global")));
  const names = () => [typeof MLGraphBuilder.prototype.conv2d, MLContext.name, `${navigator.ml}`];
  assert.deepEqual(await page.evaluate(names), ["function", "MLContext", "[object ML]"]);
  assert.ok(!fetched.some((url) => /wasm$|worker/.test(url)));
  assert.deepEqual(await page.evaluate(provide), [[2, 3], true]);
});

test("WebNN that makes no contexts is replaced", async (t) => {
  const before = () => (navigator.ml = { createContext: () => Promise.reject(new Error("none")) });
  assert.deepEqual(await (await openEmpty(t, {}, { before })).evaluate(provide), [[2, 3], true]);
});

test("WebNN works in Chromium with the flag for its own", async (t) => {
  const browser = await launch("--enable-features=WebMachineLearningNeuralNetwork");
  const page = await openEmpty(t, {}, { browser });
  assert.equal(await page.evaluate(() => "ml" in navigator), true);
  assert.deepEqual((await page.evaluate(provide))[0], [2, 3]);
});

test("WebNN that works is left alone", async (t) => {
  const found = await (
    await openEmpty(t)
  ).evaluate(async () => {
    const own = (navigator.ml = Object.create({ createContext: async (options) => ({ options }) }));
    await import("weftnn/global");
    const context = await navigator.ml.createContext("given");
    return [navigator.ml === own, context, Reflect.ownKeys(own), "MLGraphBuilder" in window];
  });
  assert.deepEqual(found, [true, { options: "given" }, [], false]);
});

for (const elsewhere of [false, true]) {
  test(`a plain script works from ${elsewhere ? "another" : "the same"} origin`, async (t) => {
    const intercept = (_, response) => void response.setHeader("access-control-allow-origin", "*");
    const page = await openEmpty(t);
    await page.evaluate(
      (src) =>
        new Promise((onload) => {
          const properties = { src, onload: () => onload(), crossOrigin: "anonymous" };
          document.head.append(Object.assign(document.createElement("script"), properties));
        }),
      `${elsewhere ? await serve({ intercept }) : ""}/build-wasm/weftnn.js`,
    );
    const use = async () => [
      await addOne(),
      await classify(await weftnn.loadModel(DIGITS, { threads: 2 })),
      weftnn.engine,
    ];
    assert.deepEqual(await page.evaluate(use), [[2, 3], 1, "wasm"]);
  });
}

test("a model loads from bytes, a blob's URL and a URL with external data", async (t) => {
  const found = await (
    await openEmpty(t)
  ).evaluate(async () => {
    const { loadModel } = await import("weftnn");
    const bytes = await (await fetch(DIGITS)).arrayBuffer();
    const files = new Set();
    const onProgress = ({ url }) => files.add(url.split("/").pop());
    const external = await loadModel(new URL("/models/external.onnx", location), { onProgress });
    const { y } = await external.run({ x: new Float32Array(512).fill(2) });
    return [
      await classify(await loadModel(bytes)),
      bytes.byteLength > 0,
      await classify(await loadModel(URL.createObjectURL(new Blob([bytes])))),
      y.data[511],
      [...files],
    ];
  });
  assert.deepEqual(found, [1, true, 1, 1022, ["external.onnx", "w.bin"]]);
});

test("a .webnn graph finds its weights under any of their names", async (t) => {
  const page = await openEmpty(t);
  const run = async (url) => {
    const model = await (await import("weftnn")).loadModel(url);
    return [...(await model.run({ x: Float32Array.of(1, 2) })).y.data];
  };
  for (const name of ["raw", "a+b%20&%20100%25"]) {
    assert.deepEqual(await page.evaluate(run, `/models/${name}.webnn`), [2, 6]);
  }
  const failure = await page.evaluate(failureOfLoad, "/models/alone.webnn");
  assert.match(failure, /^NotFoundError: cannot download \S+alone.safetensors: .* 404/);
});

test("progress rises to the file's size, even if it comes compressed", async (t) => {
  const intercept = (url, response) =>
    url === "/packed" &&
    response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(digits));
  const page = await openEmpty(t, { intercept });
  for (const url of ["/examples/digits/model.onnx", "/packed"]) {
    const events = await page.evaluate(async (source) => {
      const seen = [];
      await (await import("weftnn")).loadModel(source, { onProgress: (event) => seen.push(event) });
      return seen;
    }, url);
    assert.deepEqual([events.at(-1).loaded, events.at(-1).total], [digits.length, digits.length]);
    events.forEach(({ loaded, total }, k) => {
      assert.ok(loaded >= (events[k - 1]?.loaded ?? 1));
      assert.ok(total === digits.length || (total === undefined && url === "/packed"));
    });
  }
});

for (const isolated of [true, false]) {
  test(`the page goes on while a model runs, ${isolated ? "isolated" : "not isolated"}`, async (t) => {
    const found = await (
      await openEmpty(t, { isolated })
    ).evaluate(async () => {
      const model = await (await import("weftnn")).loadModel("/models/spin.onnx");
      const inputs = { trips: BigInt64Array.of(2n ** 60n), count: Float32Array.of(0) };
      const controller = new AbortController();
      const options = { signal: controller.signal, timeout: crossOriginIsolated ? 0 : 3000 };
      const endless = failureOf(model.run(inputs, options));
      setTimeout(() => controller.abort(new Error("a timer ran")), 100);
      const failure = await endless;
      const { next } = await model.run({ ...inputs, trips: BigInt64Array.of(1n) });
      return [failure, next.data[0]];
    });
    assert.deepEqual(found, ["Error: a timer ran", 1]);
  });

  test(`threads ${isolated ? "start in an isolated page" : "are not needed"}`, async (t) => {
    let thread;
    const started = new Promise((resolve) => (thread = resolve));
    const page = await openEmpty(t, { isolated });
    page.on("worker", () => page.workers().length === 3 && thread());
    const sum = await page.evaluate(async () => {
      const model = await (
        await import("weftnn")
      ).loadModel("/models/convolution.onnx", { threads: 3 });
      const { y } = await model.run({ x: new Float32Array(32 * 400).fill(1) });
      return y.data.reduce((a, b) => a + Math.abs(b));
    });
    assert.ok(sum > 0);
    if (isolated) await started;
    else assert.equal(page.workers().length, 1);
  });
}

test("a failed download rejects with its cause, and the next load works", async (t) => {
  const ANSWERS = {
    "/refused": (response) => response.writeHead(503).end(),
    "/page": (response) => response.end("<!doctype html><p>Sign in"),
    "/huge": (response) => response.writeHead(200, { "content-length": 5e9 }).write(digits),
    "/cut": (response) =>
      response.writeHead(200, { "content-length": 1e6 }).write(digits, () => response.destroy()),
    "/models/w.bin": (response) => response.writeHead(404).end(),
  };
  const intercept = (url, response) => url in ANSWERS && [ANSWERS[url](response)];
  const page = await openEmpty(t, { intercept });
  for (const [url, expected] of Object.entries({
    "/none.onnx?token=secret": /^NotFoundError: cannot download \S+none.onnx: .* 404 Not Found$/,
    "/refused": /^NetworkError: .* 503/,
    "/page": /^DataError: .*found an HTML page/,
    "/huge": /^UnknownError: .*5000000000 bytes, and the limit is 2 GiB/,
    "/cut": /^NetworkError: cannot download \S+cut: /,
    "/models/external.onnx": /^NotFoundError: cannot download \S+w.bin/,
  })) {
    assert.match(await page.evaluate(failureOfLoad, url), expected);
  }
  assert.equal(await page.evaluate(loadDigits), 1);
});

for (const [file, status, expected] of [
  [".wasm", 404, /cannot download \S+\.wasm: the server answered 404/],
  [".wasm", 200, /cannot compile \S+\.wasm: /],
  ["worker.js", 404, /cannot load \S+weftnn-worker.js/],
]) {
  test(`an answer of ${status} without the ${file} file rejects, until it is there`, async (t) => {
    let missing = true;
    const intercept = (url, response) =>
      missing && url.endsWith(file) && response.writeHead(status).end("<html>");
    const page = await openEmpty(t, { intercept });
    assert.match(await page.evaluate(failureOfLoad, "/examples/digits/model.onnx"), expected);
    const create = async () => failureOf((await import("weftnn")).ml.createContext());
    assert.match(await page.evaluate(create), expected);
    missing = false;
    assert.equal(await page.evaluate(loadDigits), 1);
    assert.deepEqual(await page.evaluate(provide), [[2, 3], true]);
  });
}

test("sizes that 32 bits cannot hold are refused, and do not wrap", async (t) => {
  const page = await openEmpty(t);
  const failures = await page.evaluate(async () => {
    const { loadModel, ml } = await import("weftnn");
    const fill = await loadModel("/models/fill.onnx");
    const sizes = [2n ** 29n, 2n ** 30n, 2n ** 30n + 4n, 2n ** 32n + 4n, 2n ** 40n];
    const context = await ml.createContext();
    // A thread's scratch for this product is a little over 4 GiB.
    const data = new Uint8Array(2 ** 25);
    const deep = { a: { data, shape: [1, data.length] }, b: { data, shape: [data.length, 1] } };
    const attempts = [
      loadModel("/models/deep.onnx").then((model) => model.run(deep)),
      ...sizes.map((size) => fill.run({ size: BigInt64Array.of(size) })),
      context.createTensor({ dataType: "float32", shape: [2 ** 30 + 1] }),
      loadModel("/models/huge.onnx").then((model) => model.run({ x: Float32Array.of(1) })),
    ];
    return Promise.all(attempts.map(failureOf));
  });
  for (const failure of failures) assert.match(failure, /^UnknownError: .*out of memory/);
  assert.equal(await page.evaluate(loadDigits), 1);
});

test("models and tensors work at addresses above 2 GiB", async (t) => {
  const found = await (
    await openEmpty(t)
  ).evaluate(async () => {
    const { loadModel, ml } = await import("weftnn");
    const context = await ml.createContext();
    const tensor = (size) =>
      context.createTensor({ dataType: "uint8", shape: [size], readable: true, writable: true });
    window.ballast = await Promise.all([tensor(2 ** 30), tensor(2 ** 30)]);
    // Each block below is larger than any gap that the ballast leaves.
    const size = 2 ** 24;
    const high = await tensor(size);
    context.writeTensor(high, new Uint8Array(size).fill(7));
    const model = await loadModel("/models/large.onnx");
    const { y } = await model.run({ x: new Float32Array(size / 4).fill(2) });
    return [new Uint8Array(await context.readTensor(high)).at(-1), y.data[1], y.data.at(-1)];
  });
  assert.deepEqual(found, [7, 2, 2 ** 23 - 2]);
});

test("what the build leaves out is refused by name", async (t) => {
  const failure = await (
    await openEmpty(t)
  ).evaluate(async () => failureOf((await import("weftnn")).loadModel(DIGITS, { device: "cuda" })));
  assert.match(failure, /^NotSupportedError: device cuda is unavailable: .* leaves it out/);
});

test("a worker that fails loses its contexts, and another takes its place", async (t) => {
  const page = await openEmpty(t);
  await page.evaluate(async () => {
    const { loadModel, ml } = await import("weftnn");
    Object.assign(window, { model: await loadModel(DIGITS), context: await ml.createContext() });
  });
  const trapNext = () =>
    (self.onmessage = () => {
      throw new WebAssembly.RuntimeError("unreachable");
    });
  await page.workers()[0].evaluate(trapNext);
  const failure = await page.evaluate(() => failureOf(classify(window.model)));
  assert.match(failure, /^OperationError: weftnn's worker failed: .*unreachable/);
  const lost = async () => (await window.context.lost).message;
  assert.match(await page.evaluate(lost), /worker failed/);
  assert.equal(await page.evaluate(loadDigits), 1);
});
