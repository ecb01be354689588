// Chromium, and servers on this machine for the pages that it opens.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after } from "node:test";
import { chromium } from "playwright-core";
import { ROOT, fileServer, listen } from "../../examples/web/serve.mjs";

export { ROOT };

const folders = {
  tests: join(ROOT, "tests"),
  bench: join(ROOT, "bench"),
  models: process.env.WEFT_NODE_MODELS,
  data: process.env.WEFT_TEST_DATA,
};
const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const cleanUps = [];
after(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

export async function launch(...args) {
  const launched = await chromium.launch({ executablePath, args });
  cleanUps.push(() => launched.close());
  return launched;
}
const usual = await launch();

/** `intercept` may answer a request itself, and then gives true. */
export async function serve({ isolated = true, intercept, ...more } = {}) {
  const files = fileServer({ ...folders, ...more }, isolated);
  const { server, origin } = await listen((request, response) => {
    if (!intercept?.(request.url, response)) files(request, response);
  });
  cleanUps.push(() => server.close().closeAllConnections());
  return origin;
}

/** Opens a page for the test `t`, which fails if the page has an uncaught error. */
export async function open(t, url, { browser = usual, before, ...options } = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  t.after(() => page.close().then(() => assert.deepEqual(faults, [])));
  if (before) await page.addInitScript(before);
  await page.goto(url);
  return page;
}

/** An empty page that can import "weftnn", with support.mjs's exports as globals. */
export async function openEmpty(t, serverOptions, options) {
  const page = await open(t, `${await serve(serverOptions)}/tests/web/empty.html`, options);
  await page.evaluate(async () => void Object.assign(window, await import("./support.mjs")));
  return page;
}

/** For `before`: as an engine that refuses any module with relaxed SIMD. */
export function withoutRelaxedSimd() {
  const { validate } = WebAssembly;
  WebAssembly.validate = (bytes) => !`${bytes}`.includes("253,133,2") && validate(bytes);
}
