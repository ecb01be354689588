// Makes the scripts that go beside the .wasm files. Usage: node bundle.mjs BUILD_FOLDER
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
// @ts-ignore: only `tools/setup web` installs it.
import { build } from "esbuild";
import { startRuntime } from "../../bindings/web/runtime.cjs";

const folder = resolve(process.argv[2]);
const runtime = join(folder, "weftnn.cjs");
const tables = join(folder, "weftnn-tables.json");
/** @param {string} name */
const source = (name) =>
  fileURLToPath(new URL(`../../bindings/web/browser/${name}`, import.meta.url));

function writeTables() {
  const compiled = new WebAssembly.Module(readFileSync(join(folder, "weftnn.wasm")));
  const { invoke } = startRuntime(createRequire(import.meta.url)(runtime), compiled, {});
  const names = ["operators", "supportLimits", "version", "providers"];
  writeFileSync(tables, JSON.stringify(Object.fromEntries(names.map((k) => [k, invoke(k, [])]))));
}

/** What a browser gets for each module of these names. @type {Record<string, string>} */
const REPLACED = {
  "built:files": source("files.mjs"),
  "built:runtime": runtime,
  "built:tables": tables,
  "node:url": source("util.cjs"),
  "node:util": source("util.cjs"),
  [source("../../node/lib/addon.cjs")]: source("addon.cjs"),
};

/** `sharesIndex` has a module import weftnn.mjs, so that a page has one engine.
 * @param {string} entry @param {string} output @param {Record<string, any>} options */
function bundle(entry, output, options, sharesIndex = false) {
  /** @param {{path: string, resolveDir: string}} wanted */
  const replace = ({ path, resolveDir }) => {
    if (sharesIndex && path === "./index.mjs") return { path: "./weftnn.mjs", external: true };
    const found = REPLACED[path] ?? REPLACED[resolve(resolveDir, path)];
    return found ? { path: found } : undefined;
  };
  return build({
    entryPoints: [source(entry)],
    outfile: join(folder, output),
    bundle: true,
    // Class names are part of WebNN.
    minifySyntax: true,
    minifyWhitespace: true,
    keepNames: true,
    target: "es2022",
    loader: { ".json": "text" },
    plugins: [
      {
        name: "replace",
        setup: (/** @type {any} */ steps) => steps.onResolve({ filter: /./ }, replace),
      },
    ],
    external: ["fs", "os", "path", "crypto", "util", "worker_threads", "perf_hooks"],
    ...options,
    // Emscripten's runtime then drops its branches for Node.js.
    define: { process: "undefined", ...options.define },
  });
}

writeTables();
await Promise.all([
  bundle("worker.cjs", "weftnn-worker.js", { format: "iife" }),
  bundle("index.mjs", "weftnn.mjs", { format: "esm" }),
  bundle("global.mjs", "weftnn-global.mjs", { format: "esm" }, true),
  bundle("global.mjs", "weftnn.js", {
    format: "iife",
    globalName: "weftnn",
    define: { "import.meta.url": "document.currentScript.src" },
  }),
]);
