// The Web Platform Tests' cases in Chromium, on each .wasm file.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import test from "node:test";
import { SUITES } from "../node/wpt_cases.mjs";
import { openEmpty, withoutRelaxedSimd } from "./browser.mjs";

const WAYS = {
  "relaxed SIMD and threads": { isolated: true, file: "weftnn-relaxed.wasm" },
  "neither of them": { isolated: false, file: "weftnn.wasm", before: withoutRelaxedSimd },
};

for (const [way, { isolated, file, before }] of Object.entries(WAYS)) {
  for (const [suite, count] of Object.entries(SUITES)) {
    test(`all ${count} ${suite} cases pass with ${way}`, async (t) => {
      const fetched = [];
      const intercept = (url) => void (url.endsWith(".wasm") && fetched.push(url));
      const page = await openEmpty(t, { isolated, intercept }, { before });
      const files = readdirSync(`${process.env.WEFT_TEST_DATA}/wpt-webnn/${suite}`);
      const found = await page.evaluate(
        async ([folder, names]) => {
          await import("weftnn/global");
          const { checkCases } = await import("/tests/node/wpt_cases.mjs");
          return checkCases(names, async (name) => (await fetch(`${folder}/${name}`)).json());
        },
        [`/data/wpt-webnn/${suite}`, files],
      );
      assert.deepEqual(found, { passed: count, failures: [] });
      assert.deepEqual(fetched, [`/build-wasm/${file}`]);
    });
  }
}
