// Serves the demo page on this machine. Usage: node serve.mjs [PORT]
import { createReadStream, statSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join, normalize } from "node:path";
import { pipeline } from "node:stream";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** @type {Record<string, string>} */
const TYPES = {
  ".css": "text/css",
  ".html": "text/html",
  ".js": "text/javascript",
  ".mjs": "text/javascript",
  ".wasm": "application/wasm",
};

/** These let a page share memory between threads. */
const ISOLATION = {
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};

/** A server that gives `/NAME/...` from `folders[NAME]`, and the repository's examples and build.
 * @param {Record<string, string>} folders @returns {import("node:http").RequestListener} */
export const fileServer =
  (folders = {}, isolated = true) =>
  (request, response) => {
    const all = new Map(["examples", "build-wasm"].map((name) => [name, join(ROOT, name)]));
    for (const [name, folder] of Object.entries(folders)) all.set(name, folder);
    try {
      const path = decodeURIComponent(`${request.url}`.split("?")[0]).replace(/\/$/, "/index.html");
      const [, name, ...rest] = normalize(path).split(/[/\\]/);
      const file = join(/** @type {string} */ (all.get(name)), ...rest);
      const type = TYPES[extname(file)] ?? "application/octet-stream";
      const headers = { "content-type": type, "content-length": statSync(file).size };
      response.writeHead(200, { ...headers, ...(isolated && ISOLATION) });
      pipeline(createReadStream(file), response, () => {});
    } catch {
      response.writeHead(404).end();
    }
  };

/** Gives the server and its origin. @param {import("node:http").RequestListener} listener */
export async function listen(listener, port = 0) {
  const server = createServer(listener);
  await new Promise((resolve) => server.listen(port, "127.0.0.1", () => resolve(undefined)));
  const address = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { server, origin: `http://127.0.0.1:${address.port}` };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { origin } = await listen(fileServer(), Number(process.argv[2] ?? 8000));
  console.log(`The demo is at ${origin}/examples/web/`);
}
