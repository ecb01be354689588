// The Web Platform Tests' cases, from the folder that WEFT_TEST_DATA names.
import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import "weftnn/global";
import { SUITES, checkCases } from "./wpt_cases.mjs";

const data = process.env.WEFT_TEST_DATA;

for (const [suite, count] of Object.entries(SUITES)) {
  test(`all ${count} ${suite} cases pass`, { skip: !data }, async () => {
    const folder = join(data, "wpt-webnn", suite);
    const read = (file) => JSON.parse(readFileSync(join(folder, file), "utf8"));
    const { passed, failures } = await checkCases(readdirSync(folder), read);
    assert.deepEqual(failures, []);
    assert.equal(passed, count);
  });
}
