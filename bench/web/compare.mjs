// Opens a fresh page for each engine, model and thread count in turn, and prints a table.
// Usage, by bench/in_browser.py: node compare.mjs CASES PEER THREADS ROUNDS SECONDS MODEL...
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { ROOT, fileServer, listen } from "../../examples/web/serve.mjs";

const [cases, peerFolder, threadCounts, rounds, seconds, ...models] = process.argv.slice(2);
const ENGINES = ["weftnn", "onnxruntime-web"];
const peer = join(peerFolder, "node_modules/onnxruntime-web/dist");
const { server, origin } = await listen(fileServer({ cases, peer, web: join(ROOT, "bench/web") }));
const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });

/** @param {number[]} values */
const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];
/** @param {number[]} values */
const geometricMean = (values) => values.reduce((a, b) => a * b) ** (1 / values.length);
/** @param {(string | number)[]} cells */
const printRow = (...cells) => console.log(`| ${cells.join(" | ")} |`);

/** A new page has a cache and a process of its own.
 * @param {Parameters<typeof import("./page.mjs").measure>[0]} job
 * @returns {ReturnType<typeof import("./page.mjs").measure>} */
async function measure(job) {
  const page = await browser.newPage();
  await page.goto(`${origin}/web/`);
  const call = `import("/web/page.mjs").then(({ measure }) => measure(${JSON.stringify(job)}))`;
  return page.evaluate(call).finally(() => page.close());
}

console.log(`Chromium ${browser.version()}. Medians in milliseconds; files come from localhost.\n`);
printRow(
  "Model",
  "Threads",
  ...["Run", "First result"].flatMap((what) => [
    ...ENGINES.map((engine) => `${what}: ${engine}`),
    "Ratio",
  ]),
);
printRow(...Array(8).fill("---"));
for (const threads of threadCounts.split(",").map(Number)) {
  /** @type {number[][]} */
  const ratios = [[], []];
  for (const model of models) {
    /** For each engine, the times of its runs and of its first results. @type {number[][][]} */
    const found = ENGINES.map(() => [[], []]);
    for (let round = 0; round < Number(rounds); round++) {
      for (const [k, engine] of ENGINES.entries()) {
        const job = { engine, folder: `/cases/${model}`, threads, seconds: Number(seconds) };
        const { first, times } = await measure(job);
        found[k][0].push(...times);
        found[k][1].push(first);
      }
    }
    const cells = ratios.flatMap((list, k) => {
      const [ours, theirs] = found.map((times) => median(times[k]));
      list.push(theirs / ours);
      return [ours.toFixed(1), theirs.toFixed(1), `${(theirs / ours).toFixed(2)}x`];
    });
    printRow(model, threads, ...cells);
  }
  printRow(
    "Geometric mean",
    threads,
    ...ratios.flatMap((list) => ["", "", `${geometricMean(list).toFixed(2)}x`]),
  );
}
await browser.close();
server.close();
