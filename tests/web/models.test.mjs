// The benchmark's models in Chromium, on each .wasm file. test_web.py writes them.
import assert from "node:assert/strict";
import test from "node:test";
import { openEmpty, withoutRelaxedSimd } from "./browser.mjs";

async function runModel(folder) {
  const { loadModel } = await import("weftnn");
  const { checkOutputs, readCase } = await import("/bench/web/case.mjs");
  const stored = await readCase(folder);
  const feeds = Object.fromEntries(stored.input.map(({ name, ...tensor }) => [name, tensor]));
  const results = [];
  for (const threads of [1, 3]) {
    const model = await loadModel(`${folder}/model.onnx`, { threads });
    for (let run = 0; run < 3; run++) {
      const outputs = await model.run(feeds);
      checkOutputs(stored, outputs);
      results.push(
        Object.values(outputs)
          .map(({ data }) => data)
          .join(),
      );
    }
    model.destroy();
  }
  return new Set(results).size;
}

for (const name of ["mobilenet_v2", "minilm_int8", "mobilenet_v2_qdq"]) {
  for (const before of [undefined, withoutRelaxedSimd]) {
    test(`${name} is right, and the same on any threads (${before?.name ?? "relaxed"})`, async (t) => {
      const page = await openEmpty(t, {}, { before });
      assert.equal(await page.evaluate(runModel, `/models/${name}`), 1);
    });
  }
}
