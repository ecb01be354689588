// The packed package through Vite, with no configuration. test_web.py installs it in a project.
import assert from "node:assert/strict";
import { copyFileSync, writeFileSync } from "node:fs";
import test from "node:test";
import { build, createServer } from "../../tools/web/node_modules/vite/dist/node/index.js";
import { ROOT, open, serve } from "./browser.mjs";

const root = process.env.WEFT_WEB_PROJECT;
copyFileSync(`${ROOT}/tests/web/support.mjs`, `${root}/support.mjs`);
copyFileSync(`${ROOT}/examples/digits/model.onnx`, `${root}/model.onnx`);
writeFileSync(
  `${root}/index.html`,
  `<!doctype html>
  <script type="module">
    import "weftnn/global";
    import { loadModel, ml } from "weftnn";
    import { addOne, classify } from "./support.mjs";
    const digit = loadModel(new URL("model.onnx", import.meta.url), { threads: 2 }).then(classify);
    window.result = Promise.all([addOne(), digit, navigator.ml === ml]);
  </script>`,
);

async function check(t, url) {
  const page = await open(t, url);
  await page.waitForFunction(() => "result" in window, null, { timeout: 0 });
  assert.deepEqual(await page.evaluate(() => window.result), [[2, 3], 1, true]);
}

test("a production build runs", async (t) => {
  await build({ root, base: "./", logLevel: "warn" });
  await check(t, `${await serve({ site: `${root}/dist` })}/site/`);
});

test("the development server runs it", async (t) => {
  const server = await createServer({ root, logLevel: "warn", server: { host: "127.0.0.1" } });
  t.after(() => server.close());
  await server.listen();
  await check(t, server.resolvedUrls.local[0]);
});
