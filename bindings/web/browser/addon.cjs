// The WebAssembly addon in a browser. bundle.mjs supplies the modules whose names begin "built:".
"use strict";

const { files } = require("built:files");
const { Download } = require("../../node/lib/download.cjs");
const { createAddon } = require("../addon.cjs");

/** @param {URL} url */
async function compile(url) {
  const bytes = await new Download(url).read();
  try {
    return await WebAssembly.compile(bytes);
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    throw new DOMException(`cannot compile ${url}: ${message}`, "OperationError");
  }
}

/** A worker's script must come from the page's origin, so one from elsewhere runs as a copy.
 * @param {URL} url */
async function localScript(url) {
  if (url.origin === location.origin) return url;
  const script = new Blob([await new Download(url).read()], { type: "text/javascript" });
  return URL.createObjectURL(script);
}

/** @type {import("../engine.cjs").Host} */
const host = {
  createRuntime: require("built:runtime"),
  compile: (relaxed) => compile(relaxed ? files.relaxed : files.plain),
  async prepareWorker() {
    const script = await localScript(files.worker);
    return (receive, fail) => {
      const worker = new Worker(script);
      worker.onmessage = ({ data }) => receive(data);
      worker.onerror = (event) => {
        event.preventDefault();
        fail(event.message ?? `cannot load ${files.worker}`);
      };
      return {
        post: (message, transfer) => worker.postMessage(message, transfer),
        terminate: () => worker.terminate(),
      };
    };
  },
  cpus: globalThis.navigator?.hardwareConcurrency ?? 1,
  sharesMemory: Boolean(globalThis.crossOriginIsolated),
  pageUrl: () => globalThis.document?.baseURI ?? location.href,
};

module.exports = createAddon(host, require("built:tables"));
